package bus

import (
	"cmp"
	"time"

	"github.com/sparklog/sparklog/events"
)

const (
	writeRetryDelay = time.Second
	readRetryDelay  = 100 * time.Millisecond
	readAttempts    = 5
)

// overflow moves a full queue's oldest waiting events to a file, on a goroutine that lives as long as the backlog.
// Events leave memory only after they are written, so a failed write loses nothing. The bus's lock guards it.
type overflow struct {
	queue   *queue
	active  bool          // the goroutine is running
	asleep  bool          // and has nothing to write
	wake    chan struct{} // tells it to look again
	blocks  []*block      // oldest first
	used    int64         // the cost of blocks, and of the one being loaded
	written int64

	failures int64 // belongs to the goroutine
}

// begin starts or wakes the goroutine. It is called for each event above capacity.
func (o *overflow) begin() {
	if !o.active {
		o.active = true
		o.queue.bus.workers++
		go o.run()
	} else if o.asleep {
		o.asleep = false
		o.signal()
	}
}

func (o *overflow) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *overflow) run() {
	q, b := o.queue, o.queue.bus
	file := &overflowFile{dir: b.config.OverflowDir, size: b.config.OverflowSize}
	encoder := blockEncoder{limit: b.config.OverflowSize}
	var batch []events.Event

	b.mu.Lock()
	defer b.mu.Unlock()
	for !q.closed && (q.overfull() || o.used > 0) {
		if q.overfull() {
			batch = q.waiting.peek(batch, q.batchSize)
			o.spill(batch, &encoder, file)
			clear(batch)
			batch = batch[:0]
		} else {
			o.asleep = true
			o.sleep(nil)
		}
	}
	o.active, o.asleep = false, false
	o.unlocked(file.close)
	b.workerEnded()
}

// spill writes a block from the start of batch, a copy of the oldest waiting events. It gives up if the dispatcher
// gets to them first: a listener that is faster than the disk never waits for it.
func (o *overflow) spill(batch []events.Event, encoder *blockEncoder, file *overflowFile) {
	q := o.queue
	head := q.waiting.head
	overtaken := func() bool { return q.waiting.head != head }

	var blk *block
	var data []byte
	o.unlocked(func() { blk, data = encoder.encode(batch) })
	for !overtaken() && o.used > 0 && o.used+blk.cost > file.size {
		o.sleep(nil)
	}
	if overtaken() {
		return
	}

	var err error
	o.unlocked(func() {
		if blk.extent, err = file.write(data); err != nil {
			o.failures++
			if shouldLog(o.failures) {
				q.log.Error("cannot write the overflow file: events stay in memory and posters wait",
					"error", err, "failures", o.failures)
			}
		}
	})
	if err != nil {
		for retry := time.After(writeRetryDelay); !q.closed && !o.sleep(retry); {
		}
		return
	}
	if !overtaken() {
		file.commit(blk.extent)
		o.blocks = append(o.blocks, blk)
		o.used += blk.cost
		o.written += int64(blk.encoded)
		q.release(len(blk.kept))
	}
}

// sleep waits for a signal or the timeout, and reports whether it was the timeout.
func (o *overflow) sleep(timeout <-chan time.Time) (timedOut bool) {
	o.unlocked(func() {
		select {
		case <-o.wake:
		case <-timeout:
			timedOut = true
		}
	})
	return timedOut
}

func (o *overflow) unlocked(f func()) {
	o.queue.bus.mu.Unlock()
	defer o.queue.bus.mu.Lock()
	f()
}

// next removes and returns the oldest block, if there is one. It must be passed to load.
func (o *overflow) next() *block {
	if o == nil || len(o.blocks) == 0 {
		return nil
	}
	blk := o.blocks[0]
	o.blocks[0] = nil
	o.blocks = o.blocks[1:]
	return blk
}

// load appends blk's events to batch and frees its room. It is called without the lock.
func (o *overflow) load(batch []events.Event, blk *block) []events.Event {
	q := o.queue
	data, err := blk.extent.read()
	for attempt := 1; err != nil && attempt < readAttempts && !o.closed(); attempt++ {
		time.Sleep(readRetryDelay)
		data, err = blk.extent.read()
	}
	batch, lost, decodeErr := blk.decode(batch, data, q.newGap)
	if lost > 0 && !o.closed() {
		q.log.Error("cannot read the overflow file: events are lost", "lost", lost, "error", cmp.Or(err, decodeErr))
	}

	q.bus.mu.Lock()
	defer q.bus.mu.Unlock()
	if !q.closed {
		q.dropped += lost
		o.used -= blk.cost
		o.signal()
	}
	return batch
}

func (o *overflow) closed() bool {
	o.queue.bus.mu.Lock()
	defer o.queue.bus.mu.Unlock()
	return o.queue.closed
}

func (o *overflow) close() {
	if o != nil {
		o.blocks, o.used = nil, 0
		o.signal()
	}
}
