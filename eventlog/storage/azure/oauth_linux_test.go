package azure_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Tokens travel only over TLS, and only Linux takes its roots from SSL_CERT_FILE.
func TestAServicePrincipalSignsIn(t *testing.T) {
	blobs := fakeHandler()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/tenant/v2.0/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": "%s/v2.0", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token"}`,
				"https://"+r.Host+"/tenant")
		case r.URL.Path == "/tenant/token" && r.FormValue("client_id") == "history" && r.FormValue("client_secret") == "hunter2":
			fmt.Fprint(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
		case r.Header.Get("Authorization") == "Bearer granted":
			blobs.ServeHTTP(w, r)
		default:
			refuse(w, http.StatusForbidden, "AuthorizationFailure")
		}
	}))
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	testkit.Check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("SSL_CERT_FILE", roots)

	p := place(server.URL)
	p.Conf.SetPairs(
		azure+"account.auth.type.spark.dfs.core.windows.net=OAuth",
		azure+"account.oauth.provider.type=org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider",
		azure+"account.oauth2.client.endpoint="+server.URL+"/tenant/oauth2/token",
		azure+"account.oauth2.client.id=history",
		azure+"account.oauth2.client.secret=another account's",
		azure+"account.oauth2.client.secret.spark.dfs.core.windows.net=hunter2")
	store, dir := p.Open(t)
	testkit.Check(t, remotetest.Write(t, store, dir+"/a", []byte("x")))
	remotetest.WantContent(t, store, dir+"/a", []byte("x"))
}
