package conf

import (
	"strings"
	"time"
)

// Settings of the event log.
var (
	EventLogEnabled = declare("spark.eventLog.enabled", boolean, "false",
		"Whether the application writes an event log.")
	EventLogDir = declare("spark.eventLog.dir", text.where("not empty", func(s string) bool { return s != "" }), "/tmp/spark-events",
		"The directory that holds the logs, as a path or a URL. It is created if it is missing.")
	EventLogOverwrite = declare("spark.eventLog.overwrite", boolean, "false",
		"Whether an earlier log of the same application and attempt is replaced. If not, it is an error.")
	EventLogCompress = declare("spark.eventLog.compress", boolean, "true",
		"Whether the log is compressed.")
	EventLogCodec = declare("spark.eventLog.compression.codec", codecName("none", "lz4", "lzf", "snappy", "zstd"), "zstd",
		"The log's codec. Spark's class names, such as `org.apache.spark.io.LZ4CompressionCodec`, work too.")
	IOCodec = declare("spark.io.compression.codec", codecName("lz4", "lzf", "snappy", "zstd"), "",
		"The log's codec, if this is set and `spark.eventLog.compression.codec` is not.")
	ZstdLevel = declare("spark.io.compression.zstd.level", integer, "1",
		"How hard zstd works on the log, from 1, the fastest, to 22.")
	LZ4BlockSize = declare("spark.io.compression.lz4.blockSize", blockSize, "64k",
		"The largest block of an lz4 log. Spark's default, 32k, is slower to write and makes a larger log.")
	SnappyBlockSize = declare("spark.io.compression.snappy.blockSize", blockSize, "32k",
		"The largest block of a snappy log.")
	EventLogRolling = declare("spark.eventLog.rolling.enabled", boolean, "true",
		"Whether the log is a directory of parts rather than one file.")
	EventLogMaxFileSize = declare("spark.eventLog.rolling.maxFileSize",
		size("b").where("at least 2m", func(n int64) bool { return n >= 2<<20 }), "128m",
		"The most that a part holds, before compression. Only a part with a single longer line is larger.")
	EventLogBuffer = declare("spark.eventLog.buffer.kb", size("k").where("from 1k to 64m", between(1<<10, 64<<20)), "100k",
		"How much compressed output is gathered for one write to storage, unless a flush comes first.")
	EventLogWriteTimeout = declare("spark.eventLog.writeTimeout", positive(duration("s")), "60s",
		"How long storage may take over one operation before the log counts as failed and the job goes on without it. "+
			"Not a setting of Spark's.")
	EventLogUploadInterval = declare("spark.eventLog.uploadInterval", duration("s").where("not negative", isNotNegative), "7s",
		"How long flushed events wait before they are stored on S3 or GCS. With 0, a file is stored only when it is closed. "+
			"Not a setting of Spark's.")
	EventLogBlockUpdates = declare("spark.eventLog.logBlockUpdates.enabled", boolean, "false",
		"Whether block updates are logged. The storage page needs them.")
	EventLogStageExecutorMetrics = declare("spark.eventLog.logStageExecutorMetrics", boolean, "false",
		"Whether each executor's peak metrics during a stage, and the driver's heartbeats, are logged.")
	EventLogTaskMetricsAccumulators = declare("spark.eventLog.includeTaskMetricsAccumulators", boolean, "true",
		"Whether a task's end lists its metrics a second time, as accumulators.")
	EventLogExcluded = declare("spark.eventLog.excludedPatterns", list, "",
		"Events to leave out, by the exact value of their `Event` field.")
	EventLogLongForm = declare("spark.eventLog.longForm.enabled", boolean, "false",
		"Whether whoever posts an RDD's call site gives the whole stack rather than one line.")
	EventLogErasureCoding = declare("spark.eventLog.erasureCoding.enabled", boolean, "false",
		"Accepted for Spark's sake. sparklog never writes an erasure-coded log.")
)

var blockSize = size("b").where("from 64b to 32m", between(64, 32<<20))

func isNotNegative(d time.Duration) bool { return d >= 0 }

func between(least, most int64) func(int64) bool {
	return func(n int64) bool { return least <= n && n <= most }
}

// codecName accepts a codec's short name or Spark's class for it, and yields the short name.
func codecName(names ...string) kind[string] {
	short := oneOf(names...)
	return kind[string]{short.accepts, func(s string) (string, error) {
		if class, ok := strings.CutPrefix(strings.TrimSpace(s), "org.apache.spark.io."); ok {
			s = strings.TrimSuffix(class, "CompressionCodec")
		}
		return short.parse(s)
	}}
}

// ReadEventLogCodec returns the name of the codec that the settings give a new log, which may be "none".
func ReadEventLogCodec(r *Reader) string {
	if !EventLogCompress.Read(r) {
		return "none"
	}
	return EventLogCodec.Or(r.conf, IOCodec.Or(r.conf, EventLogCodec)).Read(r)
}
