package rdd

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

// Task is the attempt at one partition that a function is running in.
type Task struct{ task *executor.Task }

// Context ends when the task is cancelled. A function that waits or runs for long must watch it.
func (t *Task) Context() context.Context { return t.task.Ctx }

// Partition returns the partition's number, from 0.
func (t *Task) Partition() int { return t.task.Partition }

// Attempt returns how many attempts at the partition have failed before this one, in this attempt at its stage.
func (t *Task) Attempt() int { return t.task.Attempt }

// LocalProperty returns what [WithLocalProperty] set for the job, or "".
func (t *Task) LocalProperty(key string) string { return t.task.Stage.Properties.Get(key) }

// Getenv is [os.Getenv] with spark.executorEnv.*, SPARK_USER and SPARK_EXECUTOR_MEMORY on top.
func (t *Task) Getenv(name string) string {
	if value, ok := t.task.Executor.Env[name]; ok {
		return value
	}
	return os.Getenv(name)
}

// OpenFile reads a file that was added to the context before the job began, by the last element of its path.
func (t *Task) OpenFile(name string) (io.ReadCloser, error) {
	part, ok := t.task.Stage.Files[name]
	if !ok {
		return nil, fmt.Errorf("no file %q was added with spark.files, spark.jars, AddFile or AddJar: %w", name, fs.ErrNotExist)
	}
	return t.task.Store.Open(t.task.Ctx, part)
}

type propertiesKey struct{}

// WithLocalProperty returns a context whose jobs carry a property, to their events and their tasks.
func WithLocalProperty(ctx context.Context, key, value string) context.Context {
	inherited, _ := ctx.Value(propertiesKey{}).(map[string]string)
	all := make(map[string]string, len(inherited)+1)
	maps.Copy(all, inherited)
	all[key] = value
	return context.WithValue(ctx, propertiesKey{}, all)
}

// WithJobGroup returns a context whose jobs belong to a group, and show the description.
// To cancel the group, cancel ctx.
func WithJobGroup(ctx context.Context, id, description string) context.Context {
	return WithLocalProperty(WithLocalProperty(ctx, "spark.jobGroup.id", id), "spark.job.description", description)
}

func properties(ctx context.Context) events.Properties {
	all, _ := ctx.Value(propertiesKey{}).(map[string]string)
	return events.MapOf(all)
}
