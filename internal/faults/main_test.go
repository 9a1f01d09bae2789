//go:build unix

package faults

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

var full = flag.Bool("full", false, "run the tests at their full sizes")

func sized(quick, atFull int) int {
	if *full {
		return atFull
	}
	return quick
}

const roleVariable = "SPARKLOG_TEST_ROLE"

// TestMain lets the test binary be a process that a test kills or confines.
func TestMain(m *testing.M) {
	role := map[string]func([]string) error{"writer": writeUntilKilled, "server": serveWithSmallFiles}[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	if err := role(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func child(t *testing.T, role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	command := exec.CommandContext(t.Context(), self, args...)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0"), t.Output()
	return command
}
