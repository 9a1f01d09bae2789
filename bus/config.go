package bus

import (
	"cmp"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// The queues that Spark has. Any other name makes a queue too.
const (
	StatusQueue             = "status"
	EventLogQueue           = "eventLog"
	SharedQueue             = "shared"
	ExecutorManagementQueue = "executorManagement"

	sparkStatusQueue = "appStatus" // accepted wherever StatusQueue is
)

// Policy says what a full queue does with one more event.
type Policy string

const (
	// Block holds the poster back. It is the default of StatusQueue and EventLogQueue.
	Block Policy = "block"
	// Overflow moves events to a file, and holds the poster back once that is full. It is every other queue's default.
	Overflow Policy = "overflow"
	// Drop leaves the event out, and tells the listeners with an [events.Gap].
	Drop Policy = "drop"
)

const (
	defaultCapacity      = 10_000
	defaultOverflowSize  = 1 << 30
	defaultSlowThreshold = time.Second
	defaultStuckTimeout  = 15 * time.Second
)

// Config configures a bus. The zero value drops nothing, and a number that is not positive means its default.
type Config struct {
	// Capacity is how many events may wait in a queue before it is full. The default is 10,000.
	Capacity int
	// Queues holds what differs for single queues, by name.
	Queues map[string]QueueConfig
	// OverflowDir is where overflow files are made. The default is [os.TempDir].
	OverflowDir string
	// OverflowSize bounds each queue's overflow file, in bytes. The default is 1 GiB.
	OverflowSize int64
	// SlowEventThreshold is how long a listener may take over one event before that is logged. The default is 1 s.
	SlowEventThreshold time.Duration
	// IgnoreSlowEvents turns that logging off.
	IgnoreSlowEvents bool
	// StopTimeout bounds each call of Stop. By default only its context does.
	StopTimeout time.Duration
	// StuckTimeout is how long one call to a listener may hold up a stop or a poster before the listener is removed.
	// The default is 15 s.
	StuckTimeout time.Duration
	// Logger hears of panics, slow and stuck listeners, drops and disk faults. The default is [slog.Default].
	Logger *slog.Logger
}

// QueueConfig configures one queue. A field left zero keeps its default.
type QueueConfig struct {
	Capacity int
	WhenFull Policy
}

// ConfigFrom reads the spark.scheduler.listenerbus.* settings. It leaves Logger to the caller.
func ConfigFrom(c *conf.SparkConf) (Config, error) {
	r := c.Reader()
	config := Config{
		Capacity:           conf.BusCapacity.Read(r),
		Queues:             map[string]QueueConfig{},
		OverflowDir:        conf.BusOverflowDir.Read(r),
		OverflowSize:       conf.BusOverflowSize.Read(r),
		SlowEventThreshold: conf.BusSlowEventThreshold.Read(r),
		IgnoreSlowEvents:   !conf.BusLogSlowEvent.Read(r),
		StopTimeout:        conf.BusExitTimeout.Read(r),
		StuckTimeout:       conf.BusStuckTimeout.Read(r),
	}
	for key := range c.WithPrefix("spark.scheduler.listenerbus.eventqueue.") {
		name := key[:max(strings.LastIndexByte(key, '.'), 0)]
		if _, seen := config.Queues[name]; name != "" && !seen {
			config.Queues[name] = QueueConfig{
				Capacity: conf.BusQueueCapacity.For(name).Read(r),
				WhenFull: Policy(conf.BusQueueWhenFull.For(name).Read(r)),
			}
		}
	}
	return config, r.Err()
}

func (c Config) withDefaults() Config {
	c.Capacity = positiveOr(c.Capacity, defaultCapacity)
	c.Queues = maps.Clone(c.Queues)
	c.OverflowSize = positiveOr(c.OverflowSize, defaultOverflowSize)
	c.SlowEventThreshold = positiveOr(c.SlowEventThreshold, defaultSlowThreshold)
	c.StuckTimeout = positiveOr(c.StuckTimeout, defaultStuckTimeout)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) queue(name string) QueueConfig {
	fallback := QueueConfig{Capacity: c.Capacity, WhenFull: Overflow}
	if name == StatusQueue || name == EventLogQueue {
		fallback.WhenFull = Block
	}
	if name == StatusQueue {
		fallback = c.Queues[sparkStatusQueue].or(fallback)
	}
	return c.Queues[name].or(fallback)
}

func (c QueueConfig) or(other QueueConfig) QueueConfig {
	return QueueConfig{Capacity: positiveOr(c.Capacity, other.Capacity), WhenFull: cmp.Or(c.WhenFull, other.WhenFull)}
}

func positiveOr[N ~int | ~int64](n, fallback N) N {
	if n > 0 {
		return n
	}
	return fallback
}

// ownQueueName resolves Spark's name for the status queue.
func ownQueueName(name string) string {
	if name == sparkStatusQueue {
		return StatusQueue
	}
	return name
}
