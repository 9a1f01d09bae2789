package conf

// Settings of the history server's sources and store.
var (
	HistoryLogDirectory = declare("spark.history.fs.logDirectory", text, "file:/tmp/spark-events",
		"Where the logs are, if no source is named on the command line.")
	HistoryUpdateInterval = declare("spark.history.fs.update.interval", positive(duration("s")), "10s",
		"The pause between scans for new and changed logs. An application that is open, or asked for by id, does not wait for one.")
	HistoryUpdateBatchSize = declare("spark.history.fs.update.batchSize", positive(integer), "",
		"The most logs of a source that one scan reads: those not seen before, newest first, then those read longest ago. "+
			"By default there is no limit.")
	HistoryReplayThreads = declare("spark.history.fs.numReplayThreads", positive(integer), "8",
		"How many logs of a source a scan reads at once.")
	HistoryOnDemand = declare("spark.history.fs.eventLog.rolling.onDemandLoadEnabled", boolean, "true",
		"Whether an application that no scan has seen yet is looked for when someone asks for it, in either layout.")
	HistorySummaries = declare("spark.history.summaries.enabled", boolean, "true",
		"Whether each log is replayed once in the background, for the outcomes in the list and the fleet view. "+
			"That reads every log in full. Not a setting of Spark's.")
	HistoryRetainedApplications = declare("spark.history.retainedApplications", positive(integer), "50",
		"The most applications that are open at once. It does not limit the list.")
	HistoryMaxMemory = declare("spark.history.store.maxMemoryUsage", positive(size("b")), "1g",
		"How much memory applications may take up, whether they are open, being read or being sent. One that needs more is refused. "+
			"`sparklog serve` stays within twice this. Not a setting of Spark's.")
	HistoryStorePath = declare("spark.history.store.path", text, "",
		"Where the catalog and snapshots are kept. By default, `sparklog serve` uses `sparklog` in the user's cache directory.")
	HistoryMaxDiskUsage = declare("spark.history.store.maxDiskUsage", positive(size("b")), "10g",
		"How much the store may take up before the snapshots used least recently are deleted.")
	HistoryLogURL = declare("spark.history.custom.executor.log.url", text, "",
		"A pattern that replaces executors' log links, with `{{FILE_NAME}}` and executors' attributes such as `{{CONTAINER_ID}}`.")
	HistoryLogURLWhileRunning = declare("spark.history.custom.executor.log.url.applyIncompleteApplication", boolean, "true",
		"Whether that pattern applies to running applications too.")
)
