package access_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/history/access"
)

// issue returns a certificate for name and its key, as PEM.
func issue(t *testing.T, name string) (chain, key []byte) {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}}
	chain, chainErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err = errors.Join(keyErr, chainErr, err); err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: chain}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestARenewedCertificateIsServedOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chainFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
		save := func(chain, key []byte) {
			if err := errors.Join(os.WriteFile(chainFile, chain, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		oldChain, oldKey := issue(t, "old.example")
		newChain, newKey := issue(t, "new.example")
		save(oldChain, oldKey)
		settings := conf.Empty().SetPairs("spark.ssl.enabled=true", "spark.ssl.certChain="+chainFile, "spark.ssl.privateKey="+keyFile)
		config, err := access.TLS(settings, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			chain, key []byte
			want       string
		}{
			{newChain, oldKey, "old.example"},
			{newChain, nil, "old.example"},
			{newChain, newKey, "new.example"},
		} {
			save(step.chain, step.key)
			time.Sleep(time.Minute + time.Second)
			served, err := config.GetCertificate(nil)
			if err != nil {
				t.Fatal(err)
			}
			if got := served.Leaf.DNSNames[0]; got != step.want {
				t.Errorf("the certificate is for %s, want %s", got, step.want)
			}
		}
	})
}
