// Package cluster runs an application's tasks in other processes, with NATS in the place of Spark's master.
//
//  1. The driver creates a stream for its data, which lasts as long as it holds the lease (lease.go).
//  2. It advertises its application to the pool. Each worker answers with an offer, and may get a grant (register.go).
//  3. The worker starts an executor, which registers with the driver over a link (execute.go, link.go).
//  4. Tasks, results and heartbeats use that link. Shuffles, broadcasts and files use the stream (store.go).
package cluster

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sparklog/sparklog/context/internal/executor"
)

// pool names all that a group of drivers and workers has in NATS.
type pool string

func (p pool) subject(rest string) string { return "spark.cluster." + string(p) + "." + rest }

// applications is where drivers ask for executors, and vacancies where workers announce free resources.
func (p pool) applications() string { return p.subject("applications") }
func (p pool) vacancies() string    { return p.subject("vacancies") }

func (p pool) offers(run string) string       { return p.subject("driver." + run + ".offers") }
func (p pool) reports(run, id string) string  { return p.subject("driver." + run + ".reports." + id) }
func (p pool) commands(run, id string) string { return p.subject("executor." + run + "." + id) }
func (p pool) presence(run string) string     { return p.subject("driver." + run + ".presence") }

// stream names what holds a run's blocks, and blocks begins their subjects.
func (p pool) stream(run string) string { return "SPARK_BLOCKS_" + string(p) + "_" + run }
func (p pool) blocks(run string) string { return p.subject("blocks." + run + ".") }

// The next three are JSON, because processes of different builds must understand them.

// application is a driver's request for executors.
type application struct {
	Run           string `json:"run"` // unlike the id, which a user may set, never used twice
	ID            string `json:"id"`
	Name          string `json:"name"`
	Build         string `json:"build"`
	MaxCores      int    `json:"maxCores"`
	ExecutorCores int    `json:"executorCores"`
	Memory        int64  `json:"executorMemory"`
	EventLogDir   string `json:"eventLogDir,omitempty"`
	EventLogCodec string `json:"eventLogCodec,omitempty"`
}

// offer is a worker's answer to an application.
type offer struct {
	Worker string    `json:"worker"`
	Host   string    `json:"host"`
	PID    int       `json:"pid"`
	Build  string    `json:"build"`
	Total  resources `json:"total"`
	Free   resources `json:"free"`
}

type resources struct {
	Cores  int   `json:"cores"`
	Memory int64 `json:"memory"`
}

func (o offer) String() string { return fmt.Sprintf("the worker on %s (pid %d)", o.Host, o.PID) }

// grant is the driver's reply to an offer. Without an ExecutorID it declines.
type grant struct {
	Refusal    string            `json:"refusal,omitempty"` // given once to a worker that can never serve
	ExecutorID string            `json:"executorId,omitempty"`
	Cores      int               `json:"cores,omitempty"`
	Slots      int               `json:"slots,omitempty"` // this and the next are not left to the worker's settings
	Heartbeat  time.Duration     `json:"heartbeat,omitempty"`
	Settings   map[string]string `json:"settings,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
}

// command goes from the driver to an executor. One field is set.
type command struct {
	Launch *executor.Description // without a Stage if that is the previous task's
	Kill   *kill
	Free   *executor.Garbage
}

type kill struct {
	TaskID int64
	Reason string
}

// report goes from an executor to the driver. One field is set.
type report struct {
	Registered *executor.Memory
	Result     *executor.Result
	Heartbeat  *executor.Heartbeat
}

// buildID identifies the program. No code is sent to workers, so only an identical binary is sure to run the same tasks.
var buildID = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if runtime.GOOS == "linux" { // this is the running program even after a deployment has replaced its file
		path, err = "/proc/self/exe", nil
	}
	if err != nil {
		return "", fmt.Errorf("identifying this program: %w", err)
	}
	program, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("identifying this program: %w", err)
	}
	defer program.Close()
	digest := xxhash.New()
	_, err = io.Copy(digest, program)
	return fmt.Sprintf("%016x", digest.Sum64()), err
})
