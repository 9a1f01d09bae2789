package catalog

import "github.com/sparklog/sparklog/internal/apps"

// These have moved to package apps.
var (
	Describe      = apps.Describe
	Replay        = apps.Replay
	ErrNotStarted = apps.ErrNotStarted
)
