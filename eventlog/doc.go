// Package eventlog writes and reads Spark's event logs.
//
// A log is UTF-8 JSON, one event to a line, in a single file or in a directory
// of numbered parts; [Name] gives the files' names. Package storage holds the
// files, and package codec compresses them.
//
// # Writing
//
// An [EventLoggingListener] turns the events of a bus into lines, and hands
// them to a [Writer] and to any other [Sink]. A Writer also serves alone, for
// lines that are already JSON, and [RedactLine] hides their secrets.
//
//   - A log has one LogStart line, its first.
//   - A line is readable when OnEvent returns if Spark flushes after its event,
//     and otherwise within a second, whatever the codec. S3 and GCS take
//     spark.eventLog.uploadInterval longer.
//   - Whatever fails, the log is an unbroken prefix of its lines. It is marked
//     complete only once all of them are synced.
//   - A storage operation that fails or passes its deadline is reported at once
//     and again by Stop. The job goes on without its log.
//   - An event that cannot be encoded is reported too, and a gap event takes its
//     place.
//
// # Reading
//
// A [Source] lists logs, and [OpenLog] opens one. A [Reader] gives chunks of whole
// lines, and a [LineReader] one line at a time.
//
//   - Errors name the file, so a caller passes them on as they are.
//   - Reading never changes a log, and the content decides the codec.
//   - No link inside a source is followed. Whatever is skipped is reported.
//   - A damaged block or a missing part is skipped, and is reported as a
//     [Problem] in its place among the lines.
//   - A finished log ends with [io.EOF]. One in progress gives [ErrNoMoreYet],
//     and the next read goes on from there, through rolling and the final rename.
//     [Follow] does the waiting.
package eventlog
