package findings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func slowHost(a *analysis) (places []place) {
	hostOf := a.hosts()
	for _, s := range a.stages {
		if len(s.Executors) < 2 || s.taskTime < slowHostLoss {
			continue
		}
		byHost := map[string][]status.TaskRef{}
		for _, task := range s.tasks() {
			host := hostOf[a.app.TaskExecutor(task)]
			byHost[host] = append(byHost[host], task)
		}
		var host string
		var slow int64
		for _, name := range slices.Sorted(maps.Keys(byHost)) {
			if median := s.median(byHost[name], status.Duration); len(byHost[name]) >= slowHostTasks && median > slow {
				host, slow = name, median
			}
		}
		own := byHost[host]
		others := slices.DeleteFunc(slices.Clone(s.tasks()),
			func(task status.TaskRef) bool { return hostOf[a.app.TaskExecutor(task)] == host })
		usual := s.median(others, status.Duration)
		lost := float64(slow-usual) * float64(len(own))
		if len(others) < slowHostTasks || lost < slowHostLoss || slow < slowHostRatio*usual || s.warmingUp(own) {
			continue
		}
		moreData := 1.0
		for _, measure := range dataMeasures {
			moreData = max(moreData, float64(s.median(own, measure.metric))/float64(max(1, s.median(others, measure.metric))))
		}
		if float64(slow) < slowHostRatio*moreData*float64(usual) {
			continue
		}
		places = append(places, s.place(a.claim(s, min(s.critical, max(lost/s.slots, min(s.tail(), float64(slow-usual))))),
			"Check "+host+" for a failing disk or a busy neighbour, and take it out of the cluster. "+
				"spark.speculation=true moves its slowest tasks elsewhere meanwhile.",
			"%s on %s took a median of %s, against %s elsewhere for as much data",
			format.Counted(len(own), "task"), host, millis(slow), millis(usual)))
	}
	return places
}

// hosts names each executor's host. Where all share one, each executor stands for itself.
func (a *analysis) hosts() map[string]string {
	names, distinct := map[string]string{}, map[string]bool{}
	for _, e := range a.app.Executors {
		if e.TotalCores > 0 {
			names[e.ID], distinct[e.Hostname()] = "host "+e.Hostname(), true
		}
	}
	if len(distinct) == 1 {
		for id := range names {
			names[id] = "executor " + id
		}
	}
	return names
}

// warmingUp reports whether most of the tasks ran in one first wave, which is slow on any new executor.
func (s *stage) warmingUp(tasks []status.TaskRef) bool {
	end := func(task status.TaskRef) int64 {
		return s.app.TaskLaunchTime(task) + s.app.TaskMetric(task, status.Duration)
	}
	firstEnd := end(slices.MinFunc(tasks, func(a, b status.TaskRef) int { return cmp.Compare(end(a), end(b)) }))
	firstWave := 0
	for _, task := range tasks {
		if s.app.TaskLaunchTime(task) < firstEnd {
			firstWave++
		}
	}
	return 2*firstWave > len(tasks)
}
