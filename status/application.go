package status

import (
	"slices"
	"strconv"

	"github.com/sparklog/sparklog/events"
)

func (l *AppStatusListener) applicationStart(e *events.ApplicationStart) {
	a := l.app
	a.ID, a.AttemptID, a.Name, a.User, a.StartTime = l.keep(e.AppID), l.keep(e.AttemptID), l.keep(e.AppName), l.keep(e.User), l.seen(e.Time)
	if e.DriverLogs != nil {
		driver := l.executor(events.DriverID, e.Time)
		driver.LogURLs, driver.Attributes = l.keepProperties(e.DriverLogs), l.keepProperties(e.DriverAttributes)
	}
}

func (l *AppStatusListener) environmentUpdate(e *events.EnvironmentUpdate) {
	l.app.Environment = events.EnvironmentUpdate{
		JVMInformation:    slices.Clone(e.JVMInformation),
		SparkProperties:   slices.Clone(e.SparkProperties),
		HadoopProperties:  slices.Clone(e.HadoopProperties),
		SystemProperties:  slices.Clone(e.SystemProperties),
		MetricsProperties: slices.Clone(e.MetricsProperties),
		ClasspathEntries:  slices.Clone(e.ClasspathEntries),
	}
	env := &l.app.Environment
	size := propertiesSize(env.JVMInformation) + propertiesSize(env.SparkProperties) + propertiesSize(env.HadoopProperties)
	size += propertiesSize(env.SystemProperties) + propertiesSize(env.MetricsProperties) + propertiesSize(env.ClasspathEntries)
	l.app.recount(&l.environment, size)
	if cpus, err := strconv.Atoi(e.SparkProperties.Get("spark.task.cpus")); err == nil && cpus > 0 {
		l.cpusPerTask = cpus
	}
}

func (l *AppStatusListener) resourceProfileAdded(e *events.ResourceProfileAdded) {
	profile := events.ResourceProfileAdded{
		ID:                e.ID,
		ExecutorResources: keepSlice(l.app, e.ExecutorResources),
		TaskResources:     keepSlice(l.app, e.TaskResources),
	}
	for _, r := range profile.ExecutorResources {
		l.app.size += textSize(r.Key) + textSize(r.Value.Name) + textSize(r.Value.DiscoveryScript) + textSize(r.Value.Vendor)
	}
	for _, r := range profile.TaskResources {
		l.app.size += textSize(r.Key) + textSize(r.Value.Name)
	}
	edit(l.app, &l.app.ResourceProfiles, profileID, e.ID, events.Some(profile))
}

func profileID(p events.ResourceProfileAdded) int { return p.ID }

func (l *AppStatusListener) startupStep(step events.StartupStep) {
	step.Name, step.Detail = l.keep(step.Name), l.keep(step.Detail)
	push(l.app, &l.app.StartupSteps, step)
}

func (l *AppStatusListener) gap(gap events.Gap) {
	gap.Queue = l.keep(gap.Queue)
	push(l.app, &l.app.Gaps, gap)
}
