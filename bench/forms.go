package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/klauspost/compress/gzip"

	"github.com/sparklog/sparklog/eventlog"
)

// timeForm writes a log into a folder with convert, then reads it from there.
func (b *bench) timeForm(title, form, name, dir string, write func(*eventlog.Log) (cost, error), settings ...string) error {
	l, err := b.log(name)
	if err != nil {
		return err
	}
	written, err := write(l)
	if err != nil {
		return err
	}
	s := b.serveSparklog("", append(confFlags(settings...), dir)...)
	app := s.onlyApp()
	listed := since(s.launched)
	s.firstAnswer(app)
	opened := cost{since(s.launched), s.peakBytes()}
	if err := s.stop(); err != nil {
		return err
	}
	if written.seconds > 0 {
		b.byLog(title, "Work", form+": `convert` to it", name, written.String())
	}
	b.byLog(title, "Work", form+": list", name, seconds(listed))
	b.byLog(title, "Work", form+": open", name, opened.String())
	return nil
}

func (b *bench) convertTo(dir string, settings ...string) func(*eventlog.Log) (cost, error) {
	return func(l *eventlog.Log) (cost, error) {
		return b.measure(append([]string{"convert", l.Path, dir}, confFlags(settings...)...)...)
	}
}

func (b *bench) codecs(name string) error {
	return every([]string{"none", "lz4", "lzf", "snappy", "zstd", "gzip"}, func(codec string) error {
		dir, err := b.newDir()
		if err != nil {
			return err
		}
		write := b.convertTo(dir, singleFile, "spark.eventLog.compression.codec="+codec)
		switch codec {
		case "none":
			write = b.convertTo(dir, singleFile, "spark.eventLog.compress=false")
		case "gzip": // sparklog only reads it
			write = func(l *eventlog.Log) (cost, error) { return cost{}, b.gzip(l, dir) }
		}
		return cmp.Or(b.timeForm("Codecs", codec, name, dir, write), os.RemoveAll(dir))
	})
}

func (b *bench) gzip(l *eventlog.Log, dir string) error {
	file, err := os.Create(filepath.Join(dir, l.Name().Base+".gz"))
	if err != nil {
		return err
	}
	w := gzip.NewWriter(file)
	return cmp.Or(b.eachLine(l, func(line []byte) error { return second(fmt.Fprintf(w, "%s\n", line)) }), w.Close(), file.Close())
}

// A backEnd is a remote store, on the test server whose address is in a variable.
type backEnd struct {
	name, variable string
	reach          func(b *bench, address string) (root string, settings []string, err error)
}

// backEnds have the buckets and keys that .ci/storage gives its servers.
var backEnds = []backEnd{
	{"S3", "SPARKLOG_TEST_S3", func(_ *bench, address string) (string, []string, error) {
		const s3a = "spark.hadoop.fs.s3a."
		return "s3a://logs", []string{
			s3a + "endpoint=" + address, s3a + "path.style.access=true", s3a + "access.key=sparklog", s3a + "secret.key=sparklog-test",
		}, nil
	}},
	{"Azure", "SPARKLOG_TEST_AZURE", func(b *bench, address string) (string, []string, error) {
		const azure, host, key = "spark.hadoop.fs.azure.", "spark.dfs.core.windows.net", "c3Bhcmtsb2ctdGVzdA=="
		settings := []string{azure + "blob.endpoint=" + address + "/spark", azure + "account.key." + host + "=" + key}
		return "abfss://logs@" + host, settings, b.createContainer(address+"/spark/logs", "spark", key)
	}},
	{"GCS", "SPARKLOG_TEST_GCS", func(_ *bench, address string) (string, []string, error) {
		return "gs://logs", []string{"spark.hadoop.fs.gs.storage.root.url=" + address + "/",
			"spark.hadoop.fs.gs.auth.type=UNAUTHENTICATED"}, nil
	}},
	{"HDFS", "SPARKLOG_TEST_HDFS", func(_ *bench, address string) (string, []string, error) { return address, nil, nil }},
}

func (b *bench) createContainer(url, account, key string) error {
	credential, err := container.NewSharedKeyCredential(account, key)
	if err != nil {
		return err
	}
	client, err := container.NewClientWithSharedKeyCredential(url, credential, nil)
	if err != nil {
		return err
	}
	if _, err := client.Create(b.ctx, nil); !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return err
	}
	return nil
}

// storage times a rolling zstd log, the default form, on each store that has a server at hand.
func (b *bench) storage(name string) error {
	local, err := b.newDir()
	if err != nil {
		return err
	}
	if err := b.timeForm("Storage", "Local", name, local, b.convertTo(local)); err != nil {
		return err
	}
	return every(backEnds, func(store backEnd) error {
		address := os.Getenv(store.variable)
		if address == "" {
			b.note(fmt.Sprintf("%s was skipped, because $%s names no server.", store.name, store.variable))
			return nil
		}
		root, settings, err := store.reach(b, address)
		if err != nil {
			return err
		}
		dir := root + "/bench-" + rand.Text()
		return b.timeForm("Storage", store.name, name, dir, b.convertTo(dir, settings...), settings...)
	})
}
