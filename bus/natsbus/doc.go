// Package natsbus carries event logs through NATS JetStream, one redacted line to
// a message. docs/nats-contract.md describes the messages for clients in any
// language, and docs/nats.md the settings and permissions.
//
// # Publishing
//
// A [Sink] takes the lines of a running application, and [Client.Publish] those
// of a stored log. Both create the stream if it is absent, never alter one that
// exists, and send only what it lacks. Both also keep a small ledger of how much
// of each log was sent, which outlasts the log's messages.
//
//   - A line is stored once, through outages, changes of leader and restarts of
//     the publisher.
//   - On a stream that allows atomic batches, lines are stored in order too.
//   - A Sink never waits for NATS. What overflows its backlog, or is still in it
//     when Close has waited its time, is counted in Close's error. Publishing the
//     application's file fills it in.
//
// # Subscribing
//
// [Client.Subscribe] gives lines, and [Client.Listen] gives typed events to the
// listeners that a bus takes. [Client.Archive] writes logs that Spark opens.
//
//   - Each log's lines come in order and once, whatever their order in the stream.
//     A durable subscription that was cut short may repeat some, again in order.
//   - A line that is missing holds back its log's later ones for
//     spark.eventLog.nats.gapWait, and is then reported as a [Gap]. Should it come
//     after all, only a new reading from the start delivers it.
//   - Wanted lines that leave the stream before a subscription has read them are a
//     Gap too, also if they are a log's last or all of it. The ledger tells which.
//   - A subscription's memory does not grow with the number of logs that it has seen.
//
// Importing this package also lets [eventlog.OpenSource] open nats://host:port as
// a read-only directory. Each log is a file that grows, is in progress until its
// application's end, and has a gap event wherever lines are missing.
package natsbus
