package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// An entryPoint is a use of the library, timed in this process.
type entryPoint struct {
	name string
	run  func() error
}

func (e entryPoint) time() (cost, error) {
	runtime.GC()
	start := time.Now()
	if err := e.run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w", e.name, err)
	}
	return cost{seconds: since(start)}, nil
}

// library times the entry points that take a log or its events, each over the whole
// log. The lines and events that one produces are the input of those after it.
func (b *bench) library(name string) error {
	l, err := b.log(name)
	if err != nil {
		return err
	}
	var lines [][]byte
	if err := b.eachLine(l, func(line []byte) error { lines = append(lines, bytes.Clone(line)); return nil }); err != nil {
		return err
	}
	var (
		decoded  []events.Event
		buf      []byte
		snapshot bytes.Buffer
		store    = status.NewStore()
		idle     = events.ListenerFunc(func(events.Event) {})
		settings = conf.Empty().SetPairs("spark.eventLog.enabled=true", "spark.eventLog.dir="+b.scratch)
	)
	redactor, err := conf.RedactionRegex.Get(settings)
	if err != nil {
		return err
	}
	return every([]entryPoint{
		{"`Source.List`", func() error { return second(b.onlyLog(filepath.Dir(l.Path))) }},
		{"`Log.Tail`", func() error { return second(l.Tail(b.ctx)) }},
		{"`Log.AddToZip`", func() error { return l.AddToZip(b.ctx, zip.NewWriter(io.Discard)) }},
		{"`Reader.Read`", func() error { return drain(l.NewReader(b.ctx)) }},
		{"`LineReader.Next`", func() error { return second(b.textSize(l)) }},
		{"`events.Decode`", func() error {
			return all(lines, func(line []byte) error { return second(events.Decode(line)) })
		}},
		{"`Decoder.Decode`, keeping the events", func() error {
			decoder := events.NewDecoder()
			return all(lines, func(line []byte) error { e, err := decoder.Decode(line); decoded = append(decoded, e); return err })
		}},
		{"`events.Append`", func() error {
			return all(decoded, func(e events.Event) (err error) { buf, err = events.Append(buf[:0], e); return err })
		}},
		{"`RedactLine`", func() error {
			return all(lines, func(line []byte) error { eventlog.RedactLine(line, redactor); return nil })
		}},
		{"`Writer.WriteLine`", func() error {
			w, err := eventlog.NewWriter(b.ctx, settings, "lines", "")
			if err != nil {
				return err
			}
			return cmp.Or(all(lines, w.WriteLine), w.Close())
		}},
		{"`Post` to an `EventLoggingListener`", func() error {
			logger, err := eventlog.NewEventLoggingListener(b.ctx, settings, eventlog.ListenerConfig{AppID: "events"})
			if err != nil {
				return err
			}
			return cmp.Or(b.post(decoded, logger), logger.Stop(b.ctx))
		}},
		{"`Post` to an `AppStatusListener`", func() error { return b.post(decoded, status.NewListener(status.NewStore())) }},
		{"`replay.Log` to an idle listener", func() error { return second(replay.Log(b.ctx, l, idle)) }},
		{"`replay.Log` to an `AppStatusListener`", func() error { return second(replay.Log(b.ctx, l, status.NewListener(store))) }},
		{"`WriteSnapshot`", func() error { return store.WriteSnapshot(&snapshot) }},
		{"`ReadSnapshot`", func() error {
			return second(status.ReadSnapshot(bytes.NewReader(snapshot.Bytes()), int64(snapshot.Len())))
		}},
	}, func(e entryPoint) error {
		took, err := e.time()
		b.byLog("Library, over a whole log", "Entry point", e.name, name, took.String())
		return err
	})
}

// post sends events through a bus, and waits until the listener has them all.
func (b *bench) post(posts []events.Event, listener events.Listener) error {
	lb := bus.New(bus.Config{IgnoreSlowEvents: true})
	if err := cmp.Or(second(lb.Add(bus.SharedQueue, listener)), lb.Start()); err != nil {
		return err
	}
	for _, e := range posts {
		lb.Post(e)
	}
	return lb.Stop(b.ctx)
}

func drain(r *eventlog.Reader) (err error) {
	for buf := make([]byte, 1<<20); err == nil; {
		_, err = r.Read(buf)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return cmp.Or(err, r.Close())
}

func all[T any](items []T, use func(T) error) error {
	for _, item := range items {
		if err := use(item); err != nil {
			return err
		}
	}
	return nil
}

// every is like all, but goes on after an error.
func every[T any](items []T, use func(T) error) (err error) {
	for _, item := range items {
		err = errors.Join(err, use(item))
	}
	return err
}

func second[T any](_ T, err error) error { return err }
