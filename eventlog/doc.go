// Package eventlog writes and reads Spark's event logs.
//
// A log is UTF-8 JSON, one event to a line, in a single file or in a directory
// of numbered parts; [Name] gives the files' names. Package storage holds the
// files, and package codec compresses them.
package eventlog
