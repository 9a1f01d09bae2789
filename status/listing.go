package status

import "slices"

// A listing ties a stage's id to the unfinished jobs that list it.
type listing struct {
	jobs    []*Job   // some may have ended
	ended   int      // how many of them
	pending []*Stage // attempts that were pending when a job listed them
	counted counted

	// Room for the one of each that nearly every listing has.
	firstJob     [1]*Job
	firstPending [1]*Stage
}

func (l *AppStatusListener) list(stage *Stage, job *Job) {
	s := l.listings[stage.ID]
	if s == nil {
		s = &listing{}
		s.jobs, s.pending = s.firstJob[:0], s.firstPending[:0]
		l.listings[stage.ID] = s
	}
	if len(s.jobs) == 0 || s.jobs[len(s.jobs)-1] != job {
		s.jobs = append(s.jobs, job)
	}
	if stage.Status == StagePending {
		s.pending = append(s.pending, stage)
	}
	l.app.recount(&s.counted, sizeOf[listing]()+sliceSize(s.jobs)+sliceSize(s.pending))
}

// unlist applies a job's end to one of its stages.
func (l *AppStatusListener) unlist(stageID int, job *Job) {
	s := l.listings[stageID]
	if s == nil {
		return
	}
	// No event says that a stage was skipped: it is one that never started.
	for _, stage := range s.pending {
		if stage.Status == StagePending {
			stage.Status, stage.open = StageSkipped, nil
			l.app.recountStage(stage)
			l.app.skip(job, stage)
		}
	}
	s.pending = nil
	s.ended++
	if 2*s.ended >= len(s.jobs) && len(s.runningJobs()) == 0 {
		l.app.recount(&s.counted, 0)
		delete(l.listings, stageID)
	}
}

func (s *listing) runningJobs() []*Job {
	if s == nil {
		return nil
	}
	s.jobs, s.ended = slices.DeleteFunc(s.jobs, func(j *Job) bool { return j.Status != JobRunning }), 0
	return s.jobs
}
