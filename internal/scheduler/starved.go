package scheduler

import "slices"

// Starved reports whether tasks are waiting while there is no executor at all.
func (s *TaskScheduler) Starved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.executors) == 0 && len(s.sets) > 0
}

// FailJobs ends the running jobs with cause. Later jobs may run.
func (s *TaskScheduler) FailJobs(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range slices.Clone(s.dag.jobs) {
		s.dag.finish(j, cause, nil)
	}
}
