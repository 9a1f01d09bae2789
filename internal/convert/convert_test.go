package convert_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/convert"
	"github.com/sparklog/sparklog/internal/logtest"
)

func TestAnInterruptAtAnyMomentLeavesAWholeLogOrNothing(t *testing.T) {
	log := logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), "app"), logtest.Application(t, "app", 2, 1000)))
	for _, rolling := range []string{"true", "false"} {
		interrupted := 0
		for n := 1; ; n++ {
			store := storagetest.NewMemory(t)
			ctx, interrupt := context.WithCancel(t.Context())
			store.Before(n, func() error { interrupt(); return nil })
			_, err := convert.Log(ctx, log, convert.Options{
				Conf:   conf.Empty().SetPairs("spark.eventLog.dir="+store.Location("/"), "spark.eventLog.rolling.enabled="+rolling),
				Report: func(eventlog.Problem) {},
			})
			reached := ctx.Err() != nil
			interrupt()

			left, listErr := store.List(t.Context(), "/")
			if listErr != nil {
				t.Fatal(listErr)
			}
			if err != nil {
				if interrupted++; len(left) > 0 {
					t.Errorf("rolling=%s, operation %d: %s is left after: %v", rolling, n, left[0].Name, err)
				}
			} else if len(left) != 1 || len(logtest.Lines(t, store.Location("/"+left[0].Name))) < len(logtest.Lines(t, log.Path)) {
				t.Errorf("rolling=%s, operation %d: the log is not whole: %v", rolling, n, left)
			}
			if !reached {
				break
			}
		}
		if interrupted == 0 {
			t.Errorf("rolling=%s: no conversion was interrupted", rolling)
		}
	}
}
