package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/testkit"
)

// A serverProcess is sparklog serve, which TestMain has put on the path.
type serverProcess struct {
	t       *testing.T
	command *exec.Cmd
	url     string
	client  *http.Client
}

func startServer(t *testing.T, store string, args ...string) *serverProcess {
	t.Helper()
	return startServing(t, append([]string{"serve", "--store", store, "--conf", "spark.history.ui.port=0"}, args...)...)
}

func startServing(t *testing.T, args ...string) *serverProcess {
	t.Helper()
	p := &serverProcess{t: t, client: &http.Client{}}
	p.command = exec.Command("sparklog", args...)
	p.command.Env = []string{"GORACE=atexit_sleep_ms=0"}
	stderr, err := p.command.StderrPipe()
	testkit.Check(t, err)
	testkit.Check(t, p.command.Start())
	t.Cleanup(func() { _ = p.end(syscall.SIGKILL) })
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); said.WriteString(lines.Text()) {
		if url, ok := strings.CutPrefix(lines.Text(), "Serving at "); ok {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			p.url = url
			return p
		}
	}
	t.Fatalf("the server did not start: %s", &said)
	return nil
}

func (p *serverProcess) end(signal syscall.Signal) error {
	_ = p.command.Process.Signal(signal) // it may have ended already
	return p.command.Wait()
}

// fetch returns an empty body unless the answer is 200.
func (p *serverProcess) fetch(path string) (string, error) {
	response, err := p.client.Get(p.url + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		body = nil
	}
	return string(body), err
}

// answers returns what the server says of the sample logs, until it is killed.
func (p *serverProcess) answers() (string, error) {
	for ready := ""; ready == ""; time.Sleep(time.Millisecond) {
		var err error
		if ready, err = p.fetch("readyz"); err != nil {
			return "", err
		}
	}
	all, err := p.fetch("api/v1/applications?status=completed")
	const unfinished = "local-1798896402420"
	for _, id := range []string{"local-1798896085886", "local-1798896146689", "app-20270102132406-0000", unfinished} {
		for _, path := range []string{"/jobs", "/stages?withSummaries=true", "/allexecutors", "/sql"} {
			if id == unfinished && path == "/allexecutors" { // its driver's duration runs with the clock
				continue
			}
			var body string
			if body, err = p.fetch("api/v1/applications/" + id + path); err != nil {
				return "", err
			} else if body == "" {
				p.t.Errorf("no answer about %s%s", id, path)
			}
			all += body
		}
	}
	return all, err
}

func TestAServerKilledAtAnyMomentRestartsWithRightAnswers(t *testing.T) {
	t.Parallel()
	// Few open applications and a short interval keep the store being written.
	args := []string{"../../testdata/logs", "--conf", "spark.history.retainedApplications=1",
		"--conf", "spark.history.fs.update.interval=5ms"}
	reference, start := startServer(t, t.TempDir(), args...), time.Now()
	want, err := reference.answers()
	testkit.Check(t, err)
	span := time.Since(start)
	testkit.Check(t, reference.end(syscall.SIGTERM))

	random := rand.New(rand.NewPCG(1, 2))
	for round := range 6 {
		store := t.TempDir()
		for range 2 {
			doomed := startServer(t, store, args...)
			time.AfterFunc(time.Duration(random.Float64()*float64(span)), func() { _ = doomed.command.Process.Kill() })
			for got, err := doomed.answers(); err == nil; got, err = doomed.answers() {
				if got != want {
					t.Fatalf("round %d: the answers differ before the kill", round)
				}
			}
			_ = doomed.end(syscall.SIGKILL)
		}
		if files, _ := filepath.Glob(filepath.Join(store, "*.sparklog")); round%2 == 1 && len(files) > 0 {
			// A power cut can also leave a file without its end.
			torn := files[random.IntN(len(files))]
			info, err := os.Stat(torn)
			testkit.Check(t, err)
			testkit.Check(t, os.Truncate(torn, int64(random.Float64()*float64(info.Size()))))
		}
		survivor := startServer(t, store, args...)
		if got, err := survivor.answers(); got != want {
			t.Fatalf("round %d: the answers differ after a restart: %v\n%s", round, err, cmp.Diff(want, got))
		}
		testkit.Check(t, survivor.end(syscall.SIGTERM))
	}
}

func TestSIGTERMFinishesTheSnapshots(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	for _, want := range []string{"sparklog_history_snapshot_loads_total 0\n", "sparklog_history_snapshot_loads_total 1\n"} {
		server := startServer(t, store, "../../testdata/logs", "--conf", "spark.history.summaries.enabled=false")
		jobs, err := server.fetch("api/v1/applications/local-1798896085886/jobs")
		testkit.Check(t, err)
		if metrics, _ := server.fetch("metrics"); jobs == "" || !strings.Contains(metrics, want) {
			t.Errorf("no %q in the metrics", want)
		}
		testkit.Check(t, server.end(syscall.SIGTERM))
	}
}

func TestTheDemoRunsNoCleaner(t *testing.T) {
	t.Parallel()
	demo := startServing(t, "demo", "--dir", t.TempDir(), "--listen", "127.0.0.1:0",
		"--conf", "spark.ui.enabled=false", "--conf", "spark.history.fs.cleaner.enabled=true")
	if metrics, err := demo.fetch("metrics"); metrics == "" || strings.Contains(metrics, "cleaner_deletions") {
		t.Errorf("want metrics with none of a cleaner's; got %d bytes, %v", len(metrics), err)
	}
	testkit.Check(t, demo.end(syscall.SIGTERM))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	// httptest has a certificate for loopback, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, leaf, dir := lender.TLS.Certificates[0].PrivateKey, lender.Certificate(), t.TempDir()
	save := func(name string, data []byte, err error) string {
		testkit.Check(t, errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600)))
		return filepath.Join(dir, name)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	keyFile := save("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), err)
	chainFile := save("chain.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw}), nil)
	keyStore, err := pkcs12.Modern.Encode(key, leaf, nil, "changeit")
	storeFile := save("store.p12", keyStore, err)

	start := func(settings ...string) *serverProcess {
		args := []string{t.TempDir()}
		for _, setting := range settings {
			args = append(args, "--conf", "spark.ssl."+setting)
		}
		server := startServer(t, t.TempDir(), args...)
		server.client = &http.Client{Transport: lender.Client().Transport.(*http.Transport).Clone()}
		return server
	}
	for _, server := range []*serverProcess{
		start("enabled=true", "keyStore="+storeFile, "historyServer.keyStorePassword=changeit"),
		start("enabled=false", "historyServer.enabled=true", "historyServer.certChain="+chainFile, "historyServer.privateKey="+keyFile),
	} {
		if body, err := server.fetch("healthz"); body != "ok\n" || !strings.HasPrefix(server.url, "https://") {
			t.Errorf("%s: %q, %v", server.url, body, err)
		}
	}

	checkRedirect(t, lender.Client(), "spark.ssl.enabled=true", "spark.ssl.certChain="+chainFile, "spark.ssl.privateKey="+keyFile)

	clientKey, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	testkit.Check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	clientDER, err := x509.CreateCertificate(cryptorand.Reader, template, template, clientKey.Public(), clientKey)
	trustFile := save("trust.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: clientDER}), err)
	server := start("enabled=true", "certChain="+chainFile, "privateKey="+keyFile, "needClientAuth=true", "trustStore="+trustFile)
	if _, err := server.fetch("healthz"); err == nil {
		t.Error("a client with no certificate is served")
	}
	transport := server.client.Transport.(*http.Transport).Clone()
	transport.TLSClientConfig.Certificates = []tls.Certificate{{Certificate: [][]byte{clientDER}, PrivateKey: clientKey}}
	server.client.Transport = transport
	if body, err := server.fetch("healthz"); body != "ok\n" {
		t.Errorf("a client with a certificate gets %q, %v", body, err)
	}
}

// checkRedirect opens the ports in this process, since a server announces only that of TLS.
func checkRedirect(t *testing.T, client *http.Client, settings ...string) {
	t.Helper()
	s := &session{conf: conf.Empty().SetPairs(settings...).Set("spark.history.ui.port", "0")}
	door, err := s.listen(serveOptions{})
	testkit.Check(t, err)
	server := &http.Server{TLSConfig: door.tls, Handler: door.redirect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS != nil, " ", r.RequestURI)
	}))}
	door.serve(server)
	defer server.Close()

	const path = "history/a%2Fb/jobs/?id=1"
	plain := &serverProcess{url: fmt.Sprintf("http://%s/", door.plain.Addr()), client: client}
	if got, err := plain.fetch(path); got != "true /"+path {
		t.Errorf("the plain port leads to %q, %v", got, err)
	}
}

func TestPortsFollowSparksSettings(t *testing.T) {
	for _, c := range []struct {
		listen, setting string
		secure          bool
		want            string // the address, and the one that redirects to it
	}{
		{"", "", false, "127.0.0.1:18080 <nil>"},
		{"", "spark.history.ui.port=9000", false, "127.0.0.1:9000 <nil>"},
		{"[::1]", "", true, "[::1]:18480 [::1]:18080"},
		{"", "spark.ssl.historyServer.port=8443", true, "127.0.0.1:8443 127.0.0.1:18080"},
		{"127.0.0.1:7000", "spark.history.ui.port=9000", true, "127.0.0.1:7000 <nil>"},
	} {
		s := &session{conf: conf.Empty().SetPairs(strings.Fields(c.setting)...)}
		main, plain, err := s.addresses(c.listen, c.secure)
		if got := fmt.Sprint(main, plain); got != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
