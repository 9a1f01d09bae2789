package status

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sparklog/sparklog/events"
)

func (l *AppStatusListener) applicationStart(e *events.ApplicationStart) {
	a := l.app
	a.ID, a.AttemptID, a.Name, a.User, a.StartTime = e.AppID, e.AttemptID, e.AppName, e.User, l.seen(e.Time)
	if e.DriverLogs != nil {
		driver := l.executor(events.DriverID, e.Time)
		driver.LogURLs, driver.Attributes = slices.Clone(e.DriverLogs), slices.Clone(e.DriverAttributes)
	}
}

func (l *AppStatusListener) environmentUpdate(e *events.EnvironmentUpdate) {
	l.app.Environment = events.EnvironmentUpdate{
		JVMInformation:    slices.Clone(e.JVMInformation),
		SparkProperties:   l.redacted(e.SparkProperties),
		HadoopProperties:  l.redacted(e.HadoopProperties),
		SystemProperties:  l.redacted(e.SystemProperties),
		MetricsProperties: l.redacted(e.MetricsProperties),
		ClasspathEntries:  slices.Clone(e.ClasspathEntries),
	}
	if cpus, err := strconv.Atoi(e.SparkProperties.Get("spark.task.cpus")); err == nil && cpus > 0 {
		l.cpusPerTask = cpus
	}
}

func (l *AppStatusListener) resourceProfileAdded(e *events.ResourceProfileAdded) {
	profile := events.ResourceProfileAdded{
		ID:                e.ID,
		ExecutorResources: slices.Clone(e.ExecutorResources),
		TaskResources:     slices.Clone(e.TaskResources),
	}
	if i, ok := l.app.searchProfile(e.ID); ok {
		l.app.ResourceProfiles[i] = profile
	} else {
		l.app.ResourceProfiles = slices.Insert(l.app.ResourceProfiles, i, profile)
	}
}

func (a *App) searchProfile(id int) (int, bool) {
	return slices.BinarySearchFunc(a.ResourceProfiles, id, func(p events.ResourceProfileAdded, id int) int {
		return cmp.Compare(p.ID, id)
	})
}
