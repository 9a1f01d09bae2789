package context

import (
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/scheduler"
)

// AnswerTime lets a test give a program longer to answer a signal than a loaded machine can delay it.
var AnswerTime = &answerTime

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
	return start(c, scheduler.Caller("New", 0), steps, nil)
}
