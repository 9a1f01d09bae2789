//go:build unix

package faults

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/internal/testkit"
)

const quick, medium, full = "quick", "medium", "full"

var size = flag.String("size", quick, "how much to try: quick, medium or full")

func sized(atQuick, atMedium, atFull int) int {
	return map[string]int{quick: atQuick, medium: atMedium, full: atFull}[*size]
}

var roles = map[string]func(args []string) error{"writer": writeUntilKilled, "filler": writeUntilFull, "server": serveWithSmallFiles}

const roleVariable = "SPARKLOG_TEST_ROLE"

// TestMain lets the test binary be a process that a test kills or confines.
func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		flag.Parse()
		if sized(1, 1, 1) == 0 {
			log.Fatalf("-size is %q, but must be quick, medium or full", *size)
		}
		os.Exit(m.Run())
	}
	if err := role(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func child(t *testing.T, role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	testkit.Check(t, err)
	command := exec.CommandContext(t.Context(), self, args...)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0"), t.Output()
	return command
}

// limitTo has the kernel hold this process to an amount of a resource.
func limitTo(resource int, amount string) error {
	var limit syscall.Rlimit
	if _, err := fmt.Sscan(amount, &limit.Cur); err != nil {
		return err
	}
	limit.Max = limit.Cur
	return syscall.Setrlimit(resource, &limit)
}
