package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sparklog/sparklog/eventlog"
)

// An opening holds the figures of one server on one log, by the names of their rows.
type opening map[string]float64

const (
	firstAnswer    = "open"
	afterRestart   = "open after a restart"
	peakMemory     = "peak memory"
	firstQuantiles = "task quantiles, the first time"
	laterQuantiles = "task quantiles, later"
	slowestTasks   = "100 slowest tasks"
	someQueries    = "20 queries"
)

// requests times what people ask of an open application, each as the median of nine.
// No two are the same, so that no cache of answers helps.
func (s *server) requests(app string) opening {
	largest := s.largestStage(app)
	stage := fmt.Sprintf("%s/stages/%d/%d", apiOf(app), largest.StageID, largest.AttemptID)
	nine := func(path func(i int) string) (took []float64) {
		for i := range 9 {
			took = append(took, s.time(path(i)))
		}
		return took
	}
	quantiles := nine(func(i int) string { return fmt.Sprintf("%s/taskSummary?quantiles=0.0%d,0.5,0.99", stage, i+1) })
	o := opening{firstQuantiles: quantiles[0]}
	o[laterQuantiles] = median(quantiles)
	o[slowestTasks] = median(nine(func(i int) string { return fmt.Sprintf("%s/taskList?sortBy=-runtime&offset=%d&length=100", stage, i) }))
	o[someQueries] = median(nine(func(i int) string { return fmt.Sprintf("%s/sql?offset=%d&length=20", apiOf(app), i) }))
	return o
}

// openSparklog returns the medians of three launches with an empty store, each followed by a restart.
func (b *bench) openSparklog(l *eventlog.Log) (opening, error) {
	launch := func(store string) (opening, error) {
		s := b.serveSparklog(store, filepath.Dir(l.Path))
		app := s.onlyApp()
		s.firstAnswer(app)
		took := since(s.launched)
		o := s.requests(app)
		o[firstAnswer], o[peakMemory] = took, s.peakBytes()
		return o, s.stop()
	}
	runs := map[string][]float64{}
	for range 3 {
		store, err := b.newDir()
		if err != nil {
			return nil, err
		}
		first, firstErr := launch(store)
		again, againErr := launch(store)
		if err := cmp.Or(firstErr, againErr, os.RemoveAll(store)); err != nil {
			return nil, err
		}
		first[afterRestart] = again[firstAnswer]
		for name, figure := range first {
			runs[name] = append(runs[name], figure)
		}
	}
	medians := opening{}
	for name, figures := range runs {
		medians[name] = median(figures)
	}
	return medians, nil
}

// decoy is a log whose opening makes Spark close the large one.
const decoy = `{"Event":"SparkListenerApplicationStart","App Name":"decoy","App ID":"decoy","Timestamp":1700000000000,"User":"u"}` + "\n"

// openSpark returns the best of three replays in a running JVM with a large heap, and
// the memory of another JVM with the default heap. Without Spark it returns nothing.
func (b *bench) openSpark(l *eventlog.Log) (opening, error) {
	if b.sparkHome == "" {
		return nil, nil
	}
	dir, err := b.newDir()
	if err != nil {
		return nil, err
	}
	link := filepath.Join(dir, filepath.Base(l.Path))
	if err := cmp.Or(os.Symlink(l.Path, link), os.WriteFile(filepath.Join(dir, "decoy"), []byte(decoy), 0o666)); err != nil {
		return nil, err
	}
	s := b.serveSpark(dir, "8g", "spark.history.retainedApplications=1")
	app := last(slices.DeleteFunc(s.awaitApps(2, "", 200*time.Millisecond), func(id string) bool { return id == "decoy" }))
	var replays []float64
	for range 3 {
		s.time(apiOf("decoy") + "/jobs")
		replays = append(replays, s.firstAnswer(app))
	}
	o := s.requests(app)
	o[firstAnswer], o[afterRestart] = slices.Min(replays), slices.Min(replays)
	if err := s.stop(); err != nil {
		return nil, err
	}
	s = b.serveSpark(filepath.Dir(l.Path), "1g")
	s.firstAnswer(s.onlyApp())
	o[peakMemory] = s.peakBytes()
	return o, s.stop()
}
