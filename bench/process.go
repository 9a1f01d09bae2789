package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A cost is what one piece of work took, or zero if it failed.
type cost struct{ seconds, peakBytes float64 }

func (c cost) String() string {
	if c.seconds == 0 {
		return "**failed**"
	}
	return strings.TrimSuffix(seconds(c.seconds)+", "+unit(mebibytes).of(c.peakBytes), ", ")
}

func since(start time.Time) float64 { return time.Since(start).Seconds() }

// command prepares a program that no settings of this machine's Spark reach.
// It is asked to end when the run is interrupted, and killed 20 s later.
func (b *bench) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Env = append(os.Environ(), "SPARK_HOME=", "SPARK_CONF_DIR="+b.scratch, "SPARK_HISTORY_OPTS=", "SPARK_DAEMON_JAVA_OPTS=",
		"SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost")
	cmd.Stderr = new(bytes.Buffer)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 20 * time.Second
	return cmd
}

// failure adds the last words of a command that has ended to its error.
func failure(cmd *exec.Cmd, err error) error {
	if err == nil {
		return nil
	}
	said := fmt.Sprint(cmd.Stderr)
	if cmd.Stdout != nil {
		said = fmt.Sprint(cmd.Stdout) + said
	}
	return fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, said[max(0, len(said)-2000):])
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	return string(out), failure(cmd, err)
}

// measure runs sparklog to its end, with its output going to the null device.
func (b *bench) measure(args ...string) (cost, error) {
	cmd, start := b.command(b.sparklog, args...), time.Now()
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	var peak float64
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-tick:
			peak = max(peak, peakBytes(cmd.Process))
		case err := <-ended:
			if err != nil {
				return cost{}, failure(cmd, err)
			}
			return cost{since(start), peak}, nil
		}
	}
}

// peakBytes returns the most memory that a running process has held, or 0 outside
// Linux. The figure that wait gives would not do: it includes the parent's.
func peakBytes(p *os.Process) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024
}

// newDir makes a folder that lasts until the end of the step.
func (b *bench) newDir() (string, error) { return os.MkdirTemp(b.scratch, "") }

// confFlags turns key=value settings into flags, for sparklog or spark-submit.
func confFlags(settings ...string) (flags []string) {
	for _, setting := range settings {
		flags = append(flags, "--conf", setting)
	}
	return flags
}
