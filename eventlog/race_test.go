//go:build race

package eventlog_test

// The race detector slows compression and copying some thirty times, and these
// sizes still take every concurrent path.
func init() {
	writtenCodecs = []string{"snappy"}
	burstSize = 40_000
}
