package events

// StartupStep says that a Go application has taken one step of its start-up.
// Spark has no such event, and skips it in a log.
type StartupStep struct {
	Number   int    `json:"number" spark:"required"` // from 1
	Name     string `json:"name" spark:"required"`
	Time     int64  `json:"time"`           // when the step began
	Duration int64  `json:"durationMicros"` // in microseconds: most steps take far less than a millisecond
	Off      bool   `json:"off"`            // whether the step's part is switched off
	Detail   string `json:"detail"`         // what the step built, or why it was off
}

func (*StartupStep) EventName() string { return "sparklog.StartupStep" }
