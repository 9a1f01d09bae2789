package bus_test

import (
	"cmp"
	"errors"
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sparklog/sparklog/bus"
)

// brittleFile calls fault before each operation. A write that fails stores half of its bytes.
type brittleFile struct {
	*os.File
	fault func() error
}

func (f brittleFile) WriteAt(p []byte, offset int64) (int, error) {
	err := f.fault()
	if err != nil {
		p = p[:len(p)/2]
	}
	n, writeErr := f.File.WriteAt(p, offset)
	return n, cmp.Or(err, writeErr)
}

func (f brittleFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fault(); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

// sweepOverflow sends events several times round a small file, with a fault from each of its operations on.
func sweepOverflow(t *testing.T, fault func(file *os.File, since int64) error, wantAll bool) {
	const posts = 100
	var first int64
	var operations atomic.Int64
	bus.WrapFiles(t, func(file *os.File) bus.File {
		return brittleFile{file, func() error {
			if since := operations.Add(1) - first; since >= 0 {
				return fault(file, since)
			}
			return nil
		}}
	})
	var lost int64
	try := func() {
		operations.Store(0)
		inBubble(t, bus.Config{Capacity: 32, OverflowSize: 600}, func(t *testing.T, f *fixture) {
			g, r := f.gate("q"), f.record("q")
			f.start()
			wait := f.postAside(0, posts)
			for range posts / 2 {
				time.Sleep(2 * time.Second) // a failed write is tried again meanwhile
				<-g.pass
			}
			g.open()
			wait()
			f.stop()
			next, gaps := 0, 0
			for _, n := range numbers(r) {
				if n < 0 {
					next, gaps = next-n, gaps-n
				} else if n == next {
					next++
				} else {
					t.Fatalf("operation %d: %v", first, numbers(r))
				}
			}
			equal(t, []int{next, gaps}, []int{posts, int(f.Stats().Queue("q").Dropped)})
			lost += int64(gaps)
		})
	}
	first = math.MaxInt64
	try()
	all := operations.Load()
	for first = 1; first <= all; first++ {
		try()
	}
	equal(t, lost == 0, wantAll)
	t.Logf("%d operations", all)
}

func TestEachOperationOnTheOverflowFileCanFail(t *testing.T) {
	t.Run("once, and nothing is lost", func(t *testing.T) {
		sweepOverflow(t, func(_ *os.File, since int64) error { return map[int64]error{0: syscall.ENOSPC}[since] }, true)
	})
	t.Run("for good, and gaps count what is lost", func(t *testing.T) {
		sweepOverflow(t, func(*os.File, int64) error { return syscall.EIO }, false)
	})
	t.Run("by forgetting its data, and gaps count what is lost", func(t *testing.T) {
		sweepOverflow(t, func(file *os.File, since int64) error {
			if since > 0 {
				return nil
			}
			return errors.Join(file.Truncate(0), file.Truncate(600))
		}, false)
	})
}
