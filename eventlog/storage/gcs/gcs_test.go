package gcs_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestMain(m *testing.M) { remotetest.Main(m) }

const gs = "spark.hadoop.fs.gs."

func place(endpoint string) remotetest.Place {
	return remotetest.NewPlace("gs://logs", conf.Empty().SetPairs(gs+"storage.root.url="+endpoint+"/", gs+"auth.type=UNAUTHENTICATED"))
}

func TestConformance(t *testing.T) {
	remotetest.RunObjects(t, storagetest.Traits{}, fakeServer(t), place)
}

func TestAnOpenFileIsStoredAsItGrows(t *testing.T) { remotetest.RunRewrites(t, fakeServer(t), place) }

func BenchmarkRead(b *testing.B) { remotetest.BenchmarkRead(b, place(fakeServer(b))) }

func TestAServiceAccountSignsIn(t *testing.T) {
	proxy := remotetest.NewProxy(t, fakeServer(t))
	proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/token" && r.FormValue("assertion") != "":
			send(w, reply{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600})
		case r.Header.Get("Authorization") != "Bearer granted" || r.FormValue("userProject") != "billed":
			refuse(w, http.StatusUnauthorized, "Anonymous caller")
		default:
			next.ServeHTTP(w, r)
		}
	})
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	testkit.Check(t, err)
	account, err := json.Marshal(reply{
		"type": "service_account", "client_email": "history@example.com", "token_uri": proxy.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	testkit.Check(t, err)
	file := filepath.Join(t.TempDir(), "key.json")
	testkit.Check(t, os.WriteFile(file, account, 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)

	list := func(settings ...string) error {
		c := place(proxy.URL).Conf.SetPairs(gs+"requester.pays.mode=ENABLED", gs+"project.id=billed").SetPairs(settings...)
		store, dir, err := storage.Open(t.Context(), "gs://logs/", c)
		if err != nil {
			return err
		}
		defer store.Close()
		_, err = store.List(t.Context(), dir)
		return err
	}
	testkit.Check(t, list(gs+"auth.type="))
	testkit.Check(t, list(gs+"auth.type=SERVICE_ACCOUNT_JSON_KEYFILE", gs+"auth.service.account.json.keyfile="+file))
	remotetest.WantError(t, list(), "gs://logs/", "401 Anonymous caller")
	remotetest.WantError(t, list(gs+"auth.type=", "spark.hadoop.google.cloud.auth.service.account.json.keyfile="+file+".gone"),
		"key.json.gone")
	remotetest.WantError(t, list(gs+"auth.type=MAGIC"), `fs.gs.auth.type is "MAGIC"`)
	remotetest.WantError(t, list(gs+"encryption.key=abc"), "not supported")
}
