package azure_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestMain(m *testing.M) { remotetest.Main(m) }

// realServer is Azurite when .ci/storage runs the tests.
var realServer = os.Getenv("SPARKLOG_TEST_AZURE")

const (
	azure      = "spark.hadoop.fs.azure."
	root       = "abfss://logs@spark.dfs.core.windows.net"
	keySetting = azure + "account.key.spark.dfs.core.windows.net"
	accountKey = "c3Bhcmtsb2ctdGVzdA=="
)

func sdkClient(t testing.TB, endpoint string) *container.Client {
	key, err := container.NewSharedKeyCredential("spark", accountKey)
	testkit.Check(t, err)
	client, err := container.NewClientWithSharedKeyCredential(endpoint+containerPath, key, nil)
	testkit.Check(t, err)
	return client
}

func server(t testing.TB) string {
	if realServer == "" {
		return fakeServer(t)
	}
	if _, err := sdkClient(t, realServer).Create(t.Context(), nil); !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		testkit.Check(t, err)
	}
	return realServer
}

func place(endpoint string) remotetest.Place {
	return remotetest.NewPlace(root, conf.Empty().Set(azure+"blob.endpoint", endpoint+"/spark").Set(keySetting, accountKey))
}

func TestConformance(t *testing.T) {
	remotetest.RunObjects(t, storagetest.Traits{Appends: true}, server(t), place)
}

func BenchmarkRead(b *testing.B) { remotetest.BenchmarkRead(b, place(server(b))) }

func TestFolderBlobsAreDirectories(t *testing.T) {
	endpoint := server(t)
	p := place(endpoint)
	store, dir := p.Open(t)
	for _, folder := range []string{"", "/empty", "/eventlog_v2_a"} {
		_, err := sdkClient(t, endpoint).NewBlockBlobClient(dir[1:]+folder).CommitBlockList(t.Context(), nil,
			&blockblob.CommitBlockListOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}})
		testkit.Check(t, err)
	}
	for _, name := range []string{"events_1_a", "appstatus_a"} {
		testkit.Check(t, remotetest.Write(t, store, dir+"/eventlog_v2_a/"+name, []byte("x")))
	}
	log, err := eventlog.OpenLog(t.Context(), p.URL, p.Conf)
	testkit.Check(t, err)
	testkit.Check(t, log.Delete(t.Context()), log.Close())
	if left, err := store.List(t.Context(), dir); err != nil || len(left) != 1 || left[0] != (storage.Entry{Name: "empty", IsDir: true}) {
		t.Errorf("listed %+v; error %v", left, err)
	}
}

func TestASignatureServesAndStaysSecret(t *testing.T) {
	endpoint := server(t)
	signed, err := sdkClient(t, endpoint).GetSASURL(sas.ContainerPermissions{
		Read: true, Write: true, Create: true, Delete: true, List: true,
	}, time.Now().Add(time.Hour), nil)
	testkit.Check(t, err)
	_, signature, _ := strings.Cut(signed, "?")
	proxy := remotetest.NewProxy(t, endpoint)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !r.URL.Query().Has("sig") || r.Header.Get("Authorization") != "" {
			t.Errorf("%s is not signed as it should be", r.URL)
		}
		next.ServeHTTP(w, r)
	})
	c := place(proxy.URL).Conf.Remove(keySetting).Set(azure+"sas.logs.spark.blob.core.windows.net", "?"+signature)
	store, dir := remotetest.NewPlace("wasbs://logs@spark.blob.core.windows.net", c).Open(t)
	testkit.Check(t, remotetest.Write(t, store, dir+"/a", []byte("x")))
	testkit.Check(t, store.Rename(t.Context(), dir+"/a", dir+"/b"))
	remotetest.WantContent(t, store, dir+"/b", []byte("x"))

	ctx, cancel := context.WithCancel(t.Context())
	proxy.Set(func(http.ResponseWriter, *http.Request, http.Handler) {
		cancel()
		panic(http.ErrAbortHandler)
	})
	if _, err := store.Stat(ctx, dir); err == nil || strings.Contains(err.Error(), "sig=") {
		t.Errorf("got %v", err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	endpoint := fakeServer(t)
	const oauth = "account.auth.type=OAuth account.oauth.provider.type="
	for settings, want := range map[string]string{
		"account.auth.type=Custom":                                              `fs.azure.account.auth.type is "Custom"`,
		"account.auth.type=SAS":                                                 "fs.azure.sas.fixed.token must be set",
		"account.key.spark.dfs.core.windows.net=%%":                             "fs.azure.account.key.spark.dfs.core.windows.net",
		oauth + "org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider": "fs.azure.account.oauth2.client.secret must be set",
	} {
		c := place(endpoint).Conf
		for setting := range strings.FieldsSeq(settings) {
			c.SetPairs(azure + setting)
		}
		_, _, err := storage.Open(t.Context(), root, c)
		remotetest.WantError(t, err, want)
	}
	_, _, err := storage.Open(t.Context(), "abfss://spark.dfs.core.windows.net/logs", place(endpoint).Conf)
	remotetest.WantError(t, err, "CONTAINER@ACCOUNT")
	store, dir := remotetest.NewPlace("abfs://absent@spark.dfs.core.windows.net", place(server(t)).Conf).Open(t)
	_, err = store.Stat(t.Context(), dir)
	remotetest.WantError(t, err, "abfs://absent@", "ContainerNotFound")
}

func TestAWrongKeyIsRefused(t *testing.T) {
	if realServer == "" {
		t.Skip("the in-process server checks no signature; .ci/storage runs a real one")
	}
	p := place(server(t))
	p.Conf.Set(keySetting, "d3Jvbmc=")
	store, dir := p.Open(t)
	if _, err := store.Stat(t.Context(), dir); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
