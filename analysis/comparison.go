package analysis

import "github.com/sparklog/sparklog/events"

// Comparison is what changed from one run to another. Queries and stages are matched by their shape, not by their ids.
type Comparison struct {
	Before      Run          `json:"before"`
	After       Run          `json:"after"`
	Settings    []Setting    `json:"settings"`
	Plans       []PlanChange `json:"plans"`
	Inputs      []Change     `json:"inputs"`      // the queries, and stages outside them, that read a different amount
	Queries     []Change     `json:"queries"`     // those whose time changed most
	Stages      []Change     `json:"stages"`      // those that explain most of the difference in duration
	OtherStages int64        `json:"otherStages"` // the part of that difference that Stages and the runs' own figures leave
}

// Run is one side of a comparison. Its last three fields are those of [WallTime].
type Run struct {
	ID         string  `json:"id"`
	AttemptID  string  `json:"attemptId,omitempty"`
	Name       string  `json:"name"`
	StartTime  int64   `json:"startTime"`
	Summary    Summary `json:"summary"`
	StartUp    int64   `json:"startUp"`
	DriverOnly int64   `json:"driverOnly"`
	Unknown    int64   `json:"unknown"`
}

// Setting is a Spark setting that differs. A side on which it is not set is absent.
type Setting struct {
	Key    string             `json:"key"`
	Before events.Opt[string] `json:"before"`
	After  events.Opt[string] `json:"after"`
	Query  string             `json:"query,omitempty"` // the first to see the difference, if it was set at run time
}

// Change is one query or stage in both runs.
type Change struct {
	Name       string `json:"name"`
	Operations string `json:"operations,omitempty"` // of a stage, from its source to its result
	Before     Work   `json:"before"`
	After      Work   `json:"after"`
}

// PlanChange is a query that was planned in another way.
type PlanChange struct {
	Change
	Differences []string `json:"differences"` // such as "join on id: BroadcastHashJoin → SortMergeJoin"
}

// Work sums up a query or a stage, over each time that it ran in one application.
type Work struct {
	Runs         int    `json:"runs"` // 0 if the application does not have it
	Time         int64  `json:"time"` // of a stage, only while the application waited for it
	TaskTime     int64  `json:"taskTime"`
	Tasks        int    `json:"tasks"`
	InputBytes   int64  `json:"inputBytes"`
	InputRecords int64  `json:"inputRecords"`
	ShuffleBytes int64  `json:"shuffleBytes"` // read
	SpilledBytes int64  `json:"spilledBytes"`
	Link         string `json:"link,omitempty"` // to its longest run
}
