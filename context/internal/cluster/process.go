package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/retry"
)

const (
	// workerVariable makes a process a worker. With the value supervised, its settings come on standard input.
	workerVariable = "SPARKLOG_WORKER"
	supervised     = "local-cluster"

	restartPause = time.Second
	// exitWait is how long a supervised worker has to end before it is killed.
	exitWait = 2 * time.Second
)

var canBeWorker atomic.Bool

// Main serves if the environment asks this process to be a worker, and reports whether it did.
func Main() (served bool, err error) {
	canBeWorker.Store(true)
	role := os.Getenv(workerVariable)
	if role == "" {
		return false, nil
	}
	os.Unsetenv(workerVariable) // a program that a task starts is no worker
	if role == supervised {
		return true, serveSupervised()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return true, Serve(ctx, conf.New(), slog.Default())
}

// serveSupervised runs a local-cluster worker until its standard input closes, which happens however the driver ends.
func serveSupervised() error {
	// A terminal sends Ctrl-C to the driver's workers too, and it is the driver's to act on.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var settings map[string]string
	if err := json.NewDecoder(os.Stdin).Decode(&settings); err != nil {
		return fmt.Errorf("reading a worker's settings from its driver: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if err := Serve(ctx, conf.Empty().SetAll(settings), quiet); ctx.Err() == nil {
		return err
	}
	return nil
}

// supervise keeps a worker process running until ctx ends, as systemd would.
func supervise(ctx context.Context, settings map[string]string, logger *slog.Logger) {
	run := func() {
		if err := runWorker(ctx, settings); ctx.Err() == nil {
			logger.Warn("a worker process has ended, and is started again", "error", err)
		}
	}
	run()
	retry.Every(ctx, restartPause, run)
}

func runWorker(ctx context.Context, settings map[string]string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.CommandContext(ctx, program)
	process.Env = append(os.Environ(), workerVariable+"="+supervised)
	process.Stdout, process.Stderr = os.Stdout, os.Stderr
	stdin, err := process.StdinPipe()
	if err != nil {
		return err
	}
	process.Cancel, process.WaitDelay = stdin.Close, exitWait
	if err := process.Start(); err != nil {
		return err
	}
	_ = json.NewEncoder(stdin).Encode(settings) // fails only if the process has ended, which Wait explains
	return process.Wait()
}
