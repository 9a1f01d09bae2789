package bus

import "time"

// Stats is a snapshot of a bus's counters.
type Stats struct {
	Posted  int64
	Refused int64 // posts that reported false
	Held    int   // posters now waiting for room
	Queues  []QueueStats
}

// QueueStats describes one queue. Its counters begin with its first listener and go with its last.
type QueueStats struct {
	Name string
	QueueConfig
	Depth         int64 // events not yet handled: in progress, in memory or in the overflow file
	Delivered     int64 // events handled, gaps among them
	Dropped       int64
	Overflowed    int64 // events that have been written to the overflow file
	OverflowBytes int64 // how much of Config.OverflowSize is in use now
	Listeners     []ListenerStats
}

// ListenerStats describes one listener.
type ListenerStats struct {
	// Name is that of its type or function, with "#2" and so on added to make it unique in its queue.
	Name string
	// Time is what its finished calls took. The sum for a queue is measured; how calls of under 5 ms divide among
	// several listeners of one queue is estimated from samples.
	Time   time.Duration
	Panics int64
}

// Stats returns the counters, with queues and listeners in the order they were added. It also works after Stop.
func (b *LiveListenerBus) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := Stats{Posted: b.posted, Refused: b.refused, Held: b.held}
	for _, q := range b.queues {
		stats.Queues = append(stats.Queues, q.stats())
	}
	return stats
}

// Queue returns the named queue's part, or the zero value if it has no listener.
func (s Stats) Queue(name string) QueueStats {
	for _, q := range s.Queues {
		if q.Name == ownQueueName(name) {
			return q
		}
	}
	return QueueStats{}
}

func (q *queue) stats() QueueStats {
	stats := QueueStats{
		Name: q.name, QueueConfig: q.QueueConfig,
		Depth: q.depth(), Delivered: q.handled(), Dropped: q.dropped,
	}
	if q.overflow != nil {
		stats.Overflowed, stats.OverflowBytes = q.overflow.written, q.overflow.used
	}
	for _, h := range q.listeners {
		stats.Listeners = append(stats.Listeners, ListenerStats{h.name, time.Duration(h.spent.Load()), h.panics.Load()})
	}
	return stats
}
