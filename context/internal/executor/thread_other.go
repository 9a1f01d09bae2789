//go:build !(linux || darwin || windows)

package executor

func threadID() int { return unknownThread }
