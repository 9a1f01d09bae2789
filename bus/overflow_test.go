package bus_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

// disk is a real overflow file with faults to switch on.
type disk struct {
	latest        atomic.Pointer[os.File]
	full, garbled atomic.Bool
	failedReads   atomic.Int64 // how many more reads fail
	end           atomic.Int64
}

func watchDisk(t *testing.T) *disk {
	d := new(disk)
	bus.WrapFiles(t, func(f *os.File) bus.File {
		d.latest.Store(f)
		return diskFile{f, d}
	})
	return d
}

type diskFile struct {
	*os.File
	disk *disk
}

func (f diskFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.disk.full.Load() {
		n, _ := f.File.WriteAt(p[:len(p)/2], offset)
		return n, syscall.ENOSPC
	}
	f.disk.end.Store(max(f.disk.end.Load(), offset+int64(len(p))))
	return f.File.WriteAt(p, offset)
}

func (f diskFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.disk.failedReads.Add(-1) >= 0 {
		return 0, syscall.EIO
	}
	n, err := f.File.ReadAt(p, offset)
	if f.disk.garbled.Swap(false) {
		p[len(p)/2] ^= 1
	}
	return n, err
}

func TestOtherQueuesOverflowAndCatchUpInOrder(t *testing.T) {
	for _, queue := range []string{bus.SharedQueue, bus.ExecutorManagementQueue, "mine"} {
		inBubble(t, bus.Config{Capacity: 100}, func(t *testing.T, f *fixture) {
			g, r := f.gate(queue), f.record(queue)
			f.start()
			for round := 1; round <= 2; round++ {
				f.post(2000*(round-1), 2000*round)
				synctest.Wait()
				stats := f.Stats().Queue(queue)
				equal(t, stats.Depth, 2000)
				equal(t, stats.Overflowed > int64(round)*1850, true)
				for range 2000 {
					<-g.pass
				}
				synctest.Wait()
				equal(t, f.Stats().Queue(queue).OverflowBytes, 0)
			}
			equal(t, numbers(r), upTo(4000))
		})
	}
}

func TestTheOverflowFileIsPrivateAndUnlinked(t *testing.T) {
	dir, d := t.TempDir(), watchDisk(t)
	inBubble(t, bus.Config{Capacity: 5, OverflowDir: dir}, func(t *testing.T, f *fixture) {
		g := f.gate("q")
		f.start()
		f.postSlowly(0, 6)
		equal(t, d.latest.Load() == nil, true)
		f.postSlowly(6, 20)

		info, err := d.latest.Load().Stat()
		testkit.Check(f.t, err)
		equal(t, info.Mode(), 0o600)
		equal(t, filepath.Dir(d.latest.Load().Name()), dir)
		names, err := os.ReadDir(dir)
		testkit.Check(f.t, err)
		equal(t, len(names), 0)

		g.open()
		synctest.Wait()
		if _, err := d.latest.Load().Stat(); err == nil {
			t.Error("the file is still open")
		}
	})
}

func TestAFullOverflowFileHoldsThePosterBack(t *testing.T) {
	const size = 5000
	d := watchDisk(t)
	inBubble(t, bus.Config{Capacity: 5, OverflowSize: size}, func(t *testing.T, f *fixture) {
		g, r := f.gate("q"), f.record("q")
		f.start()
		wait := f.postAside(0, 1000)
		for range 800 { // several times round the file
			synctest.Wait()
			if stats := f.Stats(); stats.Held != 1 || stats.Queue("q").OverflowBytes < size-100 {
				t.Fatalf("%+v", stats)
			}
			<-g.pass
		}
		g.open()
		wait()
		f.stop()
		equal(t, numbers(r), upTo(1000))
		equal(t, d.end.Load(), size)
	})
}

// odd is registered, but has room for what JSON cannot carry.
type odd struct {
	Number float64
	Text   string
	Any    any
	List   []int
	Table  map[string]int
	Fuse   *fuse
	hidden int
}

func (*odd) EventName() string { return "test.Odd" }

type fuse struct{}

func (*fuse) MarshalJSON() ([]byte, error) { panic("blown") }

func TestAnEventThatWouldNotSurviveEncodingWaitsInMemory(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 1, OverflowSize: 1 << 20}, func(t *testing.T, f *fixture) {
		kept := []events.Event{
			&unregistered{}, &odd{hidden: 1}, &odd{Number: math.NaN()}, &odd{Text: "\xff"}, &odd{Any: 1},
			&odd{Any: make(chan int)}, &odd{Fuse: &fuse{}}, (*odd)(nil), &odd{Text: strings.Repeat("x", 600<<10)},
		}
		plain := &odd{Number: 0.1, Text: "a\nb", Any: "c", List: []int{1}, Table: map[string]int{"d": 2}}
		g, r := f.gate("q"), f.record("q")
		f.start()
		f.postSlowly(0, 1)
		for _, e := range kept {
			f.Post(e)
			f.Post(plain)
		}
		f.postSlowly(1, 2)
		equal(t, f.Stats().Queue("q").Overflowed, int64(len(kept)))
		g.open()
		f.stop()

		got := r.Events()[1:]
		for i, e := range kept {
			if got[2*i] != e {
				t.Errorf("event %d is not the one that was posted", i)
			}
			back := got[2*i+1].(*odd)
			equal(t, []any{back.Number, back.Text, back.Any, back.List, back.Table},
				[]any{plain.Number, plain.Text, plain.Any, plain.List, plain.Table})
		}
	})
}

func TestEventsKeptInMemoryAreBoundedByTheOverflowSize(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 1, OverflowSize: 100 << 10}, func(t *testing.T, f *fixture) {
		f.gate("q")
		f.start()
		go func() {
			for f.Post(&unregistered{}) {
			}
		}()
		synctest.Wait()
		equal(t, f.Stats().Posted, 1+100+2)
		equal(t, f.Discard() != nil, true)
	})
}

func TestADiskThatCannotBeWrittenLosesNothing(t *testing.T) {
	t.Run("no directory", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "missing")
		inBubble(t, bus.Config{Capacity: 5, OverflowDir: dir}, func(t *testing.T, f *fixture) {
			g, r := f.gate("q"), f.record("q")
			f.start()
			wait := f.postAside(0, 100)
			equal(t, f.Stats().Posted, 11)
			f.wantLogged(1, "cannot write the overflow file", dir)
			g.open()
			wait()
			f.stop()
			equal(t, numbers(r), upTo(100))
		})
	})
	t.Run("full for a while", func(t *testing.T) {
		d := watchDisk(t)
		inBubble(t, bus.Config{StuckTimeout: 24 * time.Hour, Capacity: 5}, func(t *testing.T, f *fixture) {
			g, r := f.gate("q"), f.record("q")
			f.start()
			f.postSlowly(0, 50)
			d.full.Store(true)
			wait := f.postAside(50, 100)
			time.Sleep(time.Minute)
			equal(t, f.Stats().Held, 1)
			f.wantLogged(2, "no space left")
			d.full.Store(false)
			wait() // though the listener has not moved
			g.open()
			f.stop()
			equal(t, numbers(r), upTo(100))
		})
	})
}

func TestADiskThatCannotBeReadBackLeavesAGap(t *testing.T) {
	for name, c := range map[string]struct {
		failedReads int64
		garbled     bool
		want        []int
	}{
		"passing fault": {failedReads: 2, want: []int{0, 1, 2, 3, 4, 5, 6}},
		"passing flip":  {garbled: true, want: []int{0, 1, 2, 3, 4, 5, 6}},
		"lasting fault": {failedReads: 5, want: []int{0, -2, 3, -1, 5, 6}},
	} {
		t.Run(name, func(t *testing.T) {
			d := watchDisk(t)
			inBubble(t, bus.Config{Capacity: 64}, func(t *testing.T, f *fixture) { // blocks of 4
				g, r := f.gate("q"), f.record("q")
				f.start()
				f.postSlowly(0, 3)
				f.Post(&unregistered{N: 3})
				f.postSlowly(4, 100)
				late := f.record("q")
				f.post(100, 101)
				d.failedReads.Store(c.failedReads)
				d.garbled.Store(c.garbled)
				g.open()
				f.stop()
				equal(t, numbers(r), append(c.want, upTo(101)[7:]...))
				equal(t, numbers(late), []int{100})
				lost := 7 - len(c.want)
				equal(t, f.Stats().Queue("q").Dropped, int64(3*lost))
				f.wantLogged(lost, "events are lost", "lost=3", "input/output error")
			})
		})
	}
}

func TestSparksOwnEventsAllGoThroughTheFile(t *testing.T) {
	posts := append(sparkEvents(t), &events.Unknown{Name: "x.Y", JSON: []byte(`{"Event":"x.Y"}`)})
	inBubble(t, bus.Config{Capacity: 1}, func(t *testing.T, f *fixture) {
		g, r := f.gate("q"), f.record("q")
		f.start()
		f.postSlowly(0, 1)
		for _, e := range posts {
			f.Post(e)
		}
		f.postSlowly(1, 2)
		equal(t, f.Stats().Queue("q").Overflowed, int64(len(posts)))
		g.open()
		f.stop()
		equal(t, r.Events()[1:len(posts)+1], posts)
	})
}
