//go:build unix

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// A crashingApp is all that a seed decides: its events, its log's form, and when it dies.
type crashingApp struct {
	id     string
	form   int
	events []events.Event
	moment int // the countdown starts before this event; -1 is before the log is made, and len(events) before it is closed
	delay  time.Duration
}

func newCrashingApp(seed int) *crashingApp {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	d := &crashingApp{id: fmt.Sprint("app-", seed), form: seed, delay: time.Duration(random.IntN(1500)) * time.Microsecond}
	d.events = logtest.Start(d.id, epoch)[1:] // the listener writes LogStart
	var rolling int
	for job := range 8 {
		d.events = append(d.events, logtest.Job(job, 1+random.IntN(80), epoch+100*int64(job))...)
		if formRolls(d.form) && job%3 == 2 { // the second of these starts a new part
			rolling, d.events = len(d.events), append(d.events, padding(1_100_000))
		}
	}
	d.events = append(d.events, &events.ApplicationEnd{Time: epoch + 1000})
	anywhere := random.IntN(len(d.events))
	d.moment = []int{-1, len(d.events), rolling, anywhere, anywhere, anywhere, anywhere, anywhere}[random.IntN(8)]
	if d.moment == 0 {
		d.moment = anywhere
	}
	return d
}

func padding(size int) events.Event {
	return &events.Unknown{
		Name: "test.Padding", JSON: fmt.Appendf(nil, `{"Event":"test.Padding","text":"%s"}`, strings.Repeat("spark", size/5)),
	}
}

// writeUntilKilled is a child process.
func writeUntilKilled(args []string) error {
	seed, _ := strconv.Atoi(args[0])
	d := newCrashingApp(seed)
	err := d.write(args[1], func(moment int) {
		if moment == d.moment {
			time.AfterFunc(d.delay, func() {
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Kill() // the parent sees whether it worked
			})
		}
	})
	if err == nil {
		time.Sleep(time.Minute)
	}
	return err
}

// writeUntilFull is a child process whose files cannot pass a size.
func writeUntilFull(args []string) error {
	seed, _ := strconv.Atoi(args[0])
	if err := limitTo(syscall.RLIMIT_FSIZE, args[2]); err != nil {
		return err
	}
	if err := newCrashingApp(seed).write(args[1], func(int) {}); !errors.Is(err, syscall.EFBIG) {
		return fmt.Errorf("the writer did not report a full disk: %w", err)
	}
	return nil
}

// write logs the application. After each event that is flushed, it prints how many lines there are.
func (d *crashingApp) write(dir string, reach func(moment int)) error {
	ctx := context.Background()
	reach(-1)
	logger, err := eventlog.NewEventLoggingListener(ctx, inForm(d.form, dir), eventlog.ListenerConfig{AppID: d.id, Logger: quiet})
	if err != nil {
		return err
	}
	b, handled := bus.New(bus.Config{Logger: quiet}), 0
	_, err = b.Add(bus.EventLogQueue, events.ListenerFunc(func(e events.Event) {
		reach(handled)
		logger.OnEvent(e)
		switch handled++; e.(type) {
		case *events.EnvironmentUpdate, *events.StageSubmitted, *events.TaskStart, *events.TaskEnd:
		default:
			if logger.Err() == nil {
				fmt.Println(1 + handled)
			}
		}
	}))
	for _, e := range d.events {
		b.Post(e)
	}
	err = errors.Join(err, b.Stop(ctx))
	reach(len(d.events))
	return errors.Join(err, logger.Stop(ctx))
}

// lineRecorder is a sink that keeps its lines.
type lineRecorder [][]byte

func (r *lineRecorder) WriteLine(line eventlog.Line) error {
	*r = append(*r, append(bytes.Clone(line.JSON), '\n'))
	return nil
}
func (*lineRecorder) Flush() error                      { return nil }
func (*lineRecorder) Close(context.Context, bool) error { return nil }

// lines returns the log that the application would write if it lived.
func (d *crashingApp) lines(t *testing.T) [][]byte {
	var lines lineRecorder
	logger, err := eventlog.NewEventLoggingListener(t.Context(), nil, eventlog.ListenerConfig{AppID: d.id, Sinks: []eventlog.Sink{&lines}})
	testkit.Check(t, err)
	for _, e := range d.events {
		logger.OnEvent(e)
	}
	testkit.Check(t, logger.Stop(t.Context()))
	return lines
}

// wantPrefix checks what the child left in dir against what it printed.
func (d *crashingApp) wantPrefix(t *testing.T, dir string, printed []byte) (*eventlog.Log, [][]byte) {
	counts := strings.Fields("0 " + string(printed))
	flushed, _ := strconv.Atoi(counts[len(counts)-1])

	want := d.lines(t)
	log, got := onlyLog(t, dir)
	if len(got) < flushed || !isPrefix(got, want) || log != nil && !log.InProgress && len(got) < len(want) {
		t.Fatalf("%d lines of %d were flushed, but the %d that are read are too few, or others", flushed, len(want), len(got))
	}
	return log, got
}
