// Package codec reads and writes the compressed streams of Spark's event logs:
// lz4, lzf, snappy and zstd in the framings of the Java libraries that Spark
// uses, plain text, and, for reading only, gzip. It knows nothing of events.
//
// # Writing
//
// A [Writer] compresses on other cores than its caller's. Flush makes every
// byte written so far readable, whatever the codec. Every zstd frame and lz4
// block carries a checksum; the lzf and snappy framings have no room for one.
//
// # Reading
//
// A [Reader] takes the codec from the content, and keeps four outcomes apart:
//
//   - [io.EOF]: the stream ended cleanly.
//   - [ErrNoMoreYet]: a growing stream has no more for now. A later Read goes on
//     from where this one stopped.
//   - a [*DamageError] with Cut set: a finished stream stops short. All whole
//     blocks came before it, those of an unfinished zstd frame included.
//   - any other [*DamageError]: some bytes cannot be decoded. The next Read goes
//     on at the next sound block or, for zstd and gzip, frame.
//
// An lz4 block, or a zstd frame that a Writer made, is checked before any of it
// is returned. Memory is bounded whatever lengths the input claims: see
// [MaxBlockSize] and [MaxWindowSize].
package codec
