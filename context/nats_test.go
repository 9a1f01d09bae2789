package context_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// countWithNATS runs one job, and returns the stopped context with the error of its stop.
func countWithNATS(t *testing.T, c *conf.SparkConf) (*appctx.SparkContext, error) {
	t.Helper()
	c.SetMaster("local[2]").SetAppName("nats").Set("spark.ui.enabled", "false").Set("spark.eventLog.dir", t.TempDir())
	sc, err := appctx.New(c, appctx.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	if n, err := rdd.Parallelize(sc, []int{1, 2, 3}, 3).Count(t.Context()); n != 3 || err != nil {
		t.Errorf("counted %d: %v", n, err)
	}
	return sc, sc.Stop()
}

func TestNATSGetsTheLinesOfTheLogWithOrWithoutAFile(t *testing.T) {
	url := strings.Replace(natstest.Start(t, "authorization {user: u, password: hunter2}").URL, "//", "//u:hunter2@", 1)
	for _, file := range []string{"true", "false"} {
		c := conf.Empty().Set("spark.eventLog.nats.url", url).Set("spark.eventLog.enabled", file)
		sc, stopErr := countWithNATS(t, c)
		client, err := natsbus.Connect(c, nil)
		if err = errors.Join(err, stopErr); err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		var got []natsbus.Line
		err = client.Subscribe(t.Context(), natsbus.Subscription{Apps: []string{sc.ApplicationID()}}, func(line natsbus.Line) error {
			got = append(got, line)
			if strings.Contains(string(line.JSON), "hunter2") {
				t.Errorf("the password is in %s", line.JSON)
			}
			return nil
		})
		if err != nil || len(got) < 10 || got[len(got)-1].Event != "SparkListenerApplicationEnd" {
			t.Fatalf("%d lines: %v", len(got), err)
		}
		if file == "false" {
			continue
		}
		log, err := eventlog.OpenLog(t.Context(), sc.EventLogLocation(), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		lines := log.NewLineReader(t.Context())
		defer lines.Close()
		for _, line := range got {
			if stored, err := lines.Next(); err != nil || stored.Number != line.Number || string(stored.Text) != string(line.JSON) {
				t.Fatalf("line %d is %s in NATS, and %s in the file: %v", line.Number, line.JSON, stored.Text, err)
			}
		}
	}
}

func TestAnAbsentNATSFailsNeitherTheJobNorItsFile(t *testing.T) {
	node := natstest.Start(t)
	node.Stop()
	sc, err := countWithNATS(t, conf.Empty().Set("spark.eventLog.nats.url", node.URL).Set("spark.eventLog.enabled", "true"))
	if undelivered, ok := errors.AsType[*natsbus.UndeliveredError](err); !ok || undelivered.Lines != undelivered.Total {
		t.Errorf("Stop gave %v", err)
	}
	log, err := eventlog.OpenLog(t.Context(), sc.EventLogLocation(), nil)
	if err != nil || log.InProgress {
		t.Fatalf("the file is not complete: %v", err)
	}
	log.Close()
}
