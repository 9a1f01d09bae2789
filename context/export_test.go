package context

import (
	"context"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/scheduler"
)

// WithWallClock gives a context another wall clock.
func WithWallClock(wall func() time.Time) Option {
	return func(sc *SparkContext) { sc.clock = scheduler.NewClock(wall) }
}

// ListenFrom listens at the first free port from the given one.
var ListenFrom = listenFrom

// NewFailingAt is New with a step that fails with err.
func NewFailingAt(c *conf.SparkConf, number int, err error) (*SparkContext, error) {
	steps := startupSteps()
	steps[number-1].do = func(*SparkContext) (string, error) { return "", err }
	return start(context.Background(), c, scheduler.Caller("New", 0), steps, nil)
}
