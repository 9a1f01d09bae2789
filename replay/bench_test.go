package replay_test

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

var benchLogs = flag.String("logs", "../testdata/logs/eventlog_v2_*", "a pattern of the logs to time")

func BenchmarkReplayToStatus(b *testing.B) {
	paths, err := filepath.Glob(*benchLogs)
	if err != nil {
		b.Fatal(err)
	}
	for _, path := range paths {
		b.Run(filepath.Base(path), func(b *testing.B) {
			log, err := eventlog.OpenLog(b.Context(), path, nil)
			if err != nil {
				b.Fatal(err)
			}
			defer log.Close()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := replay.Log(b.Context(), log, status.NewListener(status.NewStore())); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
