package main

import (
	"cmp"
	"errors"
	"io"
	"log"
	"slices"
	"sync"
	"time"
)

const (
	loadClients = 50
	loadPause   = 50 * time.Millisecond
)

// load has clients go round a tiny application's routes and pages for as long as a 10x log takes to open.
func (b *bench) load(name string) error {
	tiny, tinyErr := b.log("tiny")
	large, largeErr := b.log(name + "-10x")
	if err := cmp.Or(tinyErr, largeErr); err != nil {
		return err
	}
	s, app := b.serveSparklog("", tiny.Path, large.Path), tiny.Name().Base
	s.awaitApps(2, "", 2*time.Millisecond)
	s.firstAnswer(app)
	if s.err != nil {
		return s.stop()
	}
	paths := []string{
		"/", "/api/v1/applications", apiOf(app) + "/jobs", apiOf(app) + "/stages", apiOf(app) + "/allexecutors",
		apiOf(app) + "/stages/0/0/taskSummary",
		"/history/" + app + "/", "/history/" + app + "/jobs/", "/history/" + app + "/stages/stage/?id=0&attempt=0",
	}
	var (
		clients  sync.WaitGroup
		mu       sync.Mutex
		waits    []float64
		failures int
		opened   = make(chan struct{})
	)
	for first := range loadClients {
		clients.Go(func() {
			time.Sleep(loadPause * time.Duration(first) / loadClients)
			for i := first; ; i++ {
				took, _, err := s.fetch(paths[i%len(paths)], io.Discard)
				mu.Lock()
				if err == nil {
					waits = append(waits, took)
				} else {
					if failures == 0 {
						log.Print(err)
					}
					failures++
				}
				mu.Unlock()
				select {
				case <-opened:
					return
				case <-time.After(loadPause):
				}
			}
		})
	}
	replay := s.firstAnswer(large.Name().Base)
	close(opened)
	clients.Wait()
	if err := s.stop(); err != nil {
		return err
	}
	if waits == nil {
		return errors.New("every request failed")
	}
	b.row("50 clients of one application, while another opens", "Opening", name+"-10x").set("Opens in", seconds(replay)).
		set("Requests", digits(float64(len(waits)+failures))).set("Errors", digits(float64(failures))).
		set("Median", seconds(median(waits))).set("p99", seconds(quantile(waits, 0.99))).set("Slowest", seconds(slices.Max(waits)))
	return nil
}
