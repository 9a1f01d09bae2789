package s3_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestMain(m *testing.M) { remotetest.Main(m) }

// realServer is SeaweedFS when .ci/storage runs the tests.
var realServer = os.Getenv("SPARKLOG_TEST_S3")

func server(t testing.TB) string {
	if realServer != "" {
		return realServer
	}
	return fakeServer(t)
}

const s3a = "spark.hadoop.fs.s3a."

func place(endpoint string) remotetest.Place {
	return remotetest.NewPlace("s3a://logs", conf.Empty().SetPairs(
		s3a+"endpoint="+endpoint, s3a+"path.style.access=true", s3a+"access.key=sparklog", s3a+"secret.key=sparklog-test"))
}

func TestConformance(t *testing.T) { remotetest.RunObjects(t, storagetest.Traits{}, server(t), place) }

func BenchmarkRead(b *testing.B) { remotetest.BenchmarkRead(b, place(server(b))) }

// headersOfWrite returns the headers with which a file is stored under the given settings.
func headersOfWrite(t *testing.T, settings ...string) (header http.Header) {
	var mu sync.Mutex
	proxy := remotetest.NewProxy(t, fakeServer(t))
	proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		switch r.URL.Path {
		case "/logs": // as S3 answers in the wrong region
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			w.WriteHeader(http.StatusMovedPermanently)
		case "/":
			_, _ = w.Write([]byte(`<AssumeRoleResponse><AssumeRoleResult><Credentials>
				<AccessKeyId>` + r.FormValue("RoleArn") + `</AccessKeyId>
				<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleResult></AssumeRoleResponse>`))
		default:
			header = r.Header.Clone()
			next.ServeHTTP(w, r)
		}
	})
	p := place(proxy.URL)
	for _, setting := range settings {
		p.Conf.SetPairs(s3a + strings.ReplaceAll(setting, "HOST", strings.TrimPrefix(proxy.URL, "http://")))
	}
	store, dir := p.Open(t)
	testkit.Check(t, remotetest.Write(t, store, dir+"/a", []byte("x")))
	mu.Lock()
	defer mu.Unlock()
	return header
}

func TestSettingsReachTheServer(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "from-environment")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	const provider = "aws.credentials.provider=org.apache.hadoop.fs.s3a."
	for name, c := range map[string]struct{ settings, header, want string }{
		"keys":          {"", "Authorization", "Credential=sparklog/"},
		"bucket's keys": {"bucket.logs.access.key=own bucket.other.access.key=other", "Authorization", "Credential=own/"},
		"SDK's keys":    {"access.key= secret.key=", "Authorization", "Credential=from-environment/"},
		"reference":     {"access.key=${env.AWS_ACCESS_KEY_ID}-2", "Authorization", "Credential=from-environment-2/"},
		"session":       {"session.token=brief", "X-Amz-Security-Token", "brief"},
		"anonymous":     {provider + "AnonymousAWSCredentialsProvider", "Authorization", ""},
		"role": {
			provider + "auth.AssumedRoleCredentialProvider assumed.role.arn=reader assumed.role.sts.endpoint=http://HOST",
			"Authorization", "Credential=reader/",
		},
		"region found":  {"", "Authorization", "/eu-north-1/s3/"},
		"region given":  {"endpoint.region=ap-south-1", "Authorization", "/ap-south-1/s3/"},
		"bare endpoint": {"endpoint=HOST connection.ssl.enabled=FALSE", "If-None-Match", "*"},
		"unconditional": {"create.conditional.enabled=false", "If-None-Match", ""},
		"KMS": {
			"encryption.algorithm=SSE-KMS encryption.key=alias/logs", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", "alias/logs",
		},
		"older spelling": {"server-side-encryption-algorithm=AES256", "X-Amz-Server-Side-Encryption", "AES256"},
		"own key": {
			"encryption.algorithm=SSE-C encryption.key=" + strings.Repeat("A", 43) + "=",
			"X-Amz-Server-Side-Encryption-Customer-Key-Md5", "cLyPS3KoaSFGi/joRB3OUQ==",
		},
		"ACL":            {"acl.default=BucketOwnerFullControl", "X-Amz-Acl", "bucket-owner-full-control"},
		"requester pays": {"requester.pays.enabled=true", "X-Amz-Request-Payer", "requester"},
	} {
		t.Run(name, func(t *testing.T) {
			got := headersOfWrite(t, strings.Fields(c.settings)...).Get(c.header)
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("%s is %q, want %q", c.header, got, c.want)
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	endpoint := fakeServer(t)
	for setting, want := range map[string]string{
		"secret.key=":                  "fs.s3a.secret.key must be set",
		"path.style.access=yes":        `fs.s3a.path.style.access is "yes"`,
		"encryption.algorithm=CSE-KMS": `"CSE-KMS", but must be one of`,
		"encryption.algorithm=SSE-C":   "32 bytes",
	} {
		_, _, err := storage.Open(t.Context(), "s3a://logs/", place(endpoint).Conf.SetPairs(s3a+setting))
		remotetest.WantError(t, err, want)
	}
	_, _, err := storage.Open(t.Context(), "s3a://key:hunter2@logs/", place(endpoint).Conf)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("credentials in the URL gave %v", err)
	}
	store, dir := remotetest.NewPlace("s3://absent", place(server(t)).Conf).Open(t)
	_, err = store.Stat(t.Context(), dir)
	remotetest.WantError(t, err, "s3://absent/", "NoSuchBucket")
}

func TestMissingCredentialsDoNotPassForAMissingLog(t *testing.T) {
	endpoint := fakeServer(t)
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_ROLE_ARN", "reader")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(t.TempDir(), "token"))
	p := place(endpoint)
	p.Conf.SetPairs(s3a+"access.key=", s3a+"secret.key=", s3a+"endpoint.region=us-east-1")
	store, dir := p.Open(t)
	_, err := store.Stat(t.Context(), dir)
	remotetest.WantError(t, err, "token")
	if errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func needRealServer(t *testing.T) {
	if realServer == "" {
		t.Skip("the in-process server cannot do this; .ci/storage runs a real one")
	}
}

func TestAWrongKeyIsRefused(t *testing.T) {
	needRealServer(t)
	p := place(realServer)
	p.Conf.Set(s3a+"secret.key", "wrong")
	store, dir := p.Open(t)
	if _, err := store.Stat(t.Context(), dir); !errors.Is(err, fs.ErrPermission) ||
		!strings.Contains(err.Error(), "SignatureDoesNotMatch") {
		t.Errorf("got %v", err)
	}
}

func TestAHugeFileIsRenamedInParts(t *testing.T) {
	needRealServer(t)
	store, dir := place(realServer).Open(t)
	content := remotetest.Noise(129 << 20)
	testkit.Check(t, remotetest.Write(t, store, dir+"/a", content))
	testkit.Check(t, store.Rename(t.Context(), dir+"/a", dir+"/b"))
	remotetest.WantContent(t, store, dir+"/b", content)
}
