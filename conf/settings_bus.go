package conf

// Settings of the listener bus.
var (
	BusCapacity = declare("spark.scheduler.listenerbus.eventqueue.capacity", positive(integer), "10000",
		"How many events may wait in a queue before it is full.")
	BusQueueCapacity = declare("spark.scheduler.listenerbus.eventqueue.<queue>.capacity", positive(integer), "",
		"The capacity of one queue. The `status` queue is also called `appStatus`.")
	BusQueueWhenFull = declare("spark.scheduler.listenerbus.eventqueue.<queue>.whenFull", oneOf("block", "overflow", "drop"), "",
		"What one queue does when it is full. `status` and `eventLog` block by default, and all others overflow. Not a setting of Spark's.")
	BusOverflowDir = declare("spark.scheduler.listenerbus.overflow.dir", text, "",
		"Where overflow files are made, if not in the system's temporary directory. Not a setting of Spark's.")
	BusOverflowSize = declare("spark.scheduler.listenerbus.overflow.maxSize", positive(size("b")), "1g",
		"The most that one queue's overflow file holds. Not a setting of Spark's.")
	BusLogSlowEvent = declare("spark.scheduler.listenerbus.logSlowEvent", boolean, "true",
		"Whether a listener that is slow over one event is logged.")
	BusSlowEventThreshold = declare("spark.scheduler.listenerbus.logSlowEvent.threshold", positive(duration("ms")), "1s",
		"How long a listener may take over one event before it counts as slow.")
	BusExitTimeout = declare("spark.scheduler.listenerbus.exitTimeout", waitTime, "0",
		"How long a stop waits for the queues to drain; 0 waits for as long as the listeners make progress.")
	BusStuckTimeout = declare("spark.scheduler.listenerbus.stuckTimeout", positive(duration("ms")), "15s",
		"How long one call to a listener may hold up a stop or a poster before the listener is removed. Not a setting of Spark's.")
)
