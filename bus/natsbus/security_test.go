package natsbus_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func tempFile(t *testing.T, content []byte) string {
	return writeFile(t, filepath.Join(t.TempDir(), "file"), string(content))
}

// operatorMode returns a server's configuration, and the credentials of its one user.
func operatorMode(t *testing.T) (config, credentials string) {
	operator, user := testkit.Must(nkeys.CreateOperator()), testkit.Must(nkeys.CreateUser())
	system, account := testkit.Must(nkeys.CreateAccount()), testkit.Must(nkeys.CreateAccount())
	claims := jwt.NewAccountClaims(testkit.Must(account.PublicKey()))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	systemKey := testkit.Must(system.PublicKey())
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%s: %q, %s: %q}",
		testkit.Must(jwt.NewOperatorClaims(testkit.Must(operator.PublicKey())).Encode(operator)), systemKey,
		systemKey, testkit.Must(jwt.NewAccountClaims(systemKey).Encode(operator)), claims.Subject, testkit.Must(claims.Encode(operator)))
	token := testkit.Must(jwt.NewUserClaims(testkit.Must(user.PublicKey())).Encode(account))
	return config, tempFile(t, testkit.Must(jwt.FormatUserConfig(token, testkit.Must(user.Seed()))))
}

// selfSigned returns one certificate for the server, the client and the authority.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	signed := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(private))}))
}

func TestEachWayToProveWhoOneIs(t *testing.T) {
	t.Parallel()
	operator, credentials := operatorMode(t)
	user := testkit.Must(nkeys.CreateUser())
	cert, key := selfSigned(t)
	for name, c := range map[string]struct {
		server, userinfo string
		pairs            []string
	}{
		"token":        {server: "authorization {token: hunter2}", pairs: []string{"spark.nats.token=hunter2"}},
		"token in URL": {server: "authorization {token: hunter2}", userinfo: "hunter2@"},
		"user": {
			server: "authorization {user: u, password: hunter2}", pairs: []string{"spark.nats.user=u", "spark.nats.password=hunter2"},
		},
		"user in URL": {server: `authorization {user: u, password: "a,b/c"}`, userinfo: "u:a%2Cb%2Fc@"},
		"nkey": {
			server: "authorization {users: [{nkey: " + testkit.Must(user.PublicKey()) + "}]}",
			pairs:  []string{"spark.nats.nkey=" + tempFile(t, testkit.Must(user.Seed()))},
		},
		"credentials": {server: operator, pairs: []string{"spark.nats.credentials=" + credentials}},
		"tls": {
			server: fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}", cert, key),
			pairs:  []string{"spark.nats.tls.ca=" + cert, "spark.nats.tls.cert=" + cert, "spark.nats.tls.key=" + key},
		},
	} {
		t.Run(name, func(t *testing.T) {
			bare := natstest.Start(t, c.server).URL
			if _, err := natsbus.Connect(settings(bare), silent); err == nil {
				t.Fatal("the server asks for nothing")
			}
			url, lines := strings.Replace(bare, "//", "//"+c.userinfo, 1), sampleLines("app", 5)
			publish(t, connect(t, url, c.pairs...), writeLog(t, lines))
			log, err := eventlog.OpenLog(t.Context(), url+"/app", settings("", c.pairs...))
			testkit.Check(t, err)
			defer log.Close()
			sameLines(t, redactedLines(t, log), lines)
			if log.Path != bare+"/app" {
				t.Errorf("the log's path is %s", log.Path)
			}
		})
	}
}

func TestCredentialsAreInNoErrorLogOrEvent(t *testing.T) {
	t.Parallel()
	node := natstest.Start(t, "authorization {user: u, password: hunter2}")
	host, logged := strings.TrimPrefix(node.URL, "nats://"), &logBuffer{}
	for _, userinfo := range []string{
		"nats://u:hunter3@", "nats://hunter3@", "u:hunter2@",
		"nats://u:hunter2%@", "nats://u:hunter/2@", "nats://u:hunter,2@", "nats://u:hunter#2@",
	} {
		c := settings(userinfo + host)
		_, connectErr := natsbus.Connect(c, logged.logger())
		sink, sinkErr := natsbus.NewSink(c, natsbus.LogID{App: "app"}, logged.logger())
		if sinkErr == nil {
			sinkErr = errors.Join(sink.WriteLine(eventlog.Line{Number: 1}), sink.Close(t.Context(), true))
		}
		if connectErr == nil || sinkErr == nil || strings.Contains(fmt.Sprint(connectErr, sinkErr, logged), "hunter") {
			t.Errorf("%s: %v; %v; %s", userinfo, connectErr, sinkErr, logged)
		}
	}

	url := "nats://u:hunter2@" + host
	app := startApplication(t, settings(url, "spark.redaction.regex=nothing"), "app")
	app.Post(&events.EnvironmentUpdate{
		SparkProperties: events.Properties{
			{Key: "spark.eventLog.nats.url", Value: url}, {Key: "spark.nats.token", Value: "hunter2"}, {Key: "plain", Value: node.URL},
		},
		SystemProperties: events.Properties{{Key: "sun.java.command", Value: "job --conf spark.nats.password=hunter2"}},
	})
	testkit.Check(t, app.stop())
	got := text(subscribe(t, connect(t, url), natsbus.Subscription{}).lines)
	if strings.Contains(got, "hunter") || !strings.Contains(got, node.URL) {
		t.Error(got)
	}
}

func TestASecretGivenInPlaceOfItsFileIsNotRepeated(t *testing.T) {
	t.Parallel()
	url, seed := natstest.Start(t).URL, string(testkit.Must(testkit.Must(nkeys.CreateUser()).Seed()))
	cert, _ := selfSigned(t)
	for _, key := range []string{"spark.nats.nkey", "spark.nats.credentials", "spark.nats.tls.key"} {
		c := settings(url).Set(key, seed)
		if key == "spark.nats.tls.key" {
			c.Set("spark.nats.tls.cert", cert)
		}
		if _, err := natsbus.Connect(c, silent); err == nil || strings.Contains(err.Error(), seed) || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

// The permissions are those of docs/nats.md.
func TestThePermissionsThatEachRoleNeeds(t *testing.T) {
	t.Parallel()
	const reading = `"$JS.API.STREAM.INFO.SPARK_EVENTS", "$JS.API.STREAM.MSG.GET.SPARK_EVENTS", ` +
		`"$JS.API.CONSUMER.*.SPARK_EVENTS.>", "$JS.API.CONSUMER.MSG.NEXT.SPARK_EVENTS.*", "$JS.ACK.>"`
	const ledger = `"sparklog.sent.SPARK_EVENTS.>", "$JS.API.STREAM.INFO.SPARK_EVENTS_SENT", ` +
		`"$JS.API.STREAM.CREATE.SPARK_EVENTS_SENT", "$JS.API.STREAM.MSG.GET.SPARK_EVENTS_SENT"`
	const ledgerReading = `"$JS.API.STREAM.INFO.SPARK_EVENTS_SENT", "$JS.API.STREAM.MSG.GET.SPARK_EVENTS_SENT",
		"$JS.API.CONSUMER.*.SPARK_EVENTS_SENT.>", "$JS.API.CONSUMER.MSG.NEXT.SPARK_EVENTS_SENT.*"`
	url := natstest.Start(t, `authorization {users: [
		{user: admin, password: p}
		{user: informed, password: p, permissions: {subscribe: "_INBOX.>", publish: [`+reading+`, `+ledgerReading+`]}}
		{user: lesser, password: p, permissions: {subscribe: "_INBOX.>", publish: [`+reading+`, "spark.events.>"]}}
		{user: reader, password: p, permissions: {subscribe: "_INBOX.>", publish: [`+reading+`]}}
		{user: writer, password: p, permissions: {subscribe: "_INBOX.>", 
			publish: [`+reading+`, "spark.events.>",  "$JS.API.STREAM.CREATE.SPARK_EVENTS", `+ledger+`]}}
	]}`).URL
	reader := connect(t, url, "spark.nats.user=reader", "spark.nats.password=p")
	writer := connect(t, url, "spark.nats.user=writer", "spark.nats.password=p")
	lines := sampleLines("app", 9)
	publish(t, writer, writeLog(t, lines[:5]))
	publish(t, writer, writeLog(t, lines))
	sameLines(t, subscribe(t, reader, natsbus.Subscription{Durable: "d"}).lines, lines)
	if _, err := natstest.JetStream(t, strings.Replace(url, "//", "//writer:p@", 1)).Stream(t.Context(), streamName+"_SENT"); err != nil {
		t.Errorf("the ledger: %v", err)
	}
	publish(t, connect(t, url, "spark.nats.user=lesser", "spark.nats.password=p"), writeLog(t, sampleLines("without a ledger", 3)))

	// Only a reader of the ledger learns whose lines it has missed.
	informed := connect(t, url, "spark.nats.user=informed", "spark.nats.password=p")
	subscribe(t, reader, natsbus.Subscription{Durable: "d"})
	subscribe(t, informed, natsbus.Subscription{Durable: "e"})
	publish(t, writer, writeLog(t, sampleLines("missed", 4)))
	purge(t, strings.Replace(url, "//", "//admin:p@", 1))
	got := account(t, reader, natsbus.Subscription{Durable: "d"}) + " " + account(t, informed, natsbus.Subscription{Durable: "e"})
	if got != ":[13+4] missed:[1+4]" {
		t.Errorf("got %q", got)
	}
	app := startApplication(t, settings(url, "spark.nats.user=lesser", "spark.nats.password=p"), "live")
	testkit.Check(t, app.stop())

	_, err := tryPublish(t.Context(), reader, writeLog(t, sampleLines("other", 3)), false)
	if err == nil || !strings.Contains(err.Error(), `Permissions Violation for Publish to "spark.events.other.`) {
		t.Errorf("got %v", err)
	}
}
