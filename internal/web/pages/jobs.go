package pages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/internal/web/pages/layout"
	"github.com/sparklog/sparklog/status"
)

func (v *appView) jobState(job *status.Job) state {
	switch job.Status {
	case status.JobSucceeded:
		return succeeded
	case status.JobFailed:
		return failed
	}
	return v.underWay()
}

func jobTitle(job *status.Job) string { return job.Description.Or(job.Name) }

// jobGroup is empty for the groups that Spark makes for itself, whose names are UUIDs.
func jobGroup(job *status.Job) string {
	if group := job.Group.Value; len(group) != 36 || strings.Count(group, "-") != 4 {
		return group
	}
	return ""
}

func (v *appView) jobLink(id int) link { return link{Text: decimal(id), Href: v.jobURL(id)} }

// stagesOf returns every attempt at the stages that a job lists, whether or not they ran for it.
func (v *appView) stagesOf(job *status.Job) (stages []*status.Stage) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(job.StageIDs))) {
		stages = append(stages, v.app.StageAttempts(id)...)
	}
	return stages
}

// ranFor reports whether a stage ran for a job, which may instead have reused its output.
func ranFor(job *status.Job, stage *status.Stage) bool {
	_, listed := slices.BinarySearch(stage.JobIDs, job.ID)
	return listed && stage.SubmissionTime > 0
}

// jobTotal returns a function that adds up a metric over the stages that ran for a job.
func (v *appView) jobTotal(metric status.Metric) func(*status.Job) int64 {
	return func(job *status.Job) (total int64) {
		for _, id := range job.StageIDs {
			for _, stage := range v.app.StageAttempts(id) {
				if ranFor(job, stage) {
					total += stage.Totals.Get(metric)
				}
			}
		}
		return total
	}
}

func (v *appView) jobSkew(job *status.Job) (worst skew) {
	for _, stage := range v.stagesOf(job) {
		if ranFor(job, stage) && v.skewOf(stage).rank() > worst.rank() {
			worst = v.skewOf(stage)
		}
	}
	return worst
}

// progressCell says how many of some things are done, with counts of the others below.
func progressCell(done, total int, asides ...aside) cell {
	c := cell{Text: count(int64(done))}
	if done != total {
		c.Text += " of " + count(int64(total))
	}
	var notes []string
	for _, a := range asides {
		if a.n > 0 {
			notes = append(notes, count(int64(a.n))+" "+a.word)
		}
	}
	c.Sub = strings.Join(notes, ", ")
	return c
}

type aside struct {
	n    int
	word string
}

func (v *appView) tasksCell(counts *status.TaskCounts, total int) cell {
	c := progressCell(counts.CompletedIndices, total,
		aside{counts.ActiveTasks, v.underWay().word}, aside{counts.FailedTasks, "failed"}, aside{counts.KilledTasks, "killed"})
	if counts.ActiveTasks > 0 {
		c.Bar = chart.Percent(min(1000, share(int64(counts.CompletedIndices), int64(total)))) / 10
	}
	return c
}

func (v *appView) jobTasksCell(job *status.Job) cell {
	return v.tasksCell(&job.TaskCounts, max(job.NumTasks-job.SkippedTasks, job.CompletedIndices))
}

func jobStagesCell(job *status.Job) cell {
	return progressCell(len(job.CompletedStages), max(len(job.StageIDs)-len(job.SkippedStages), len(job.CompletedStages)),
		aside{job.FailedStages, "failed"}, aside{len(job.SkippedStages), "skipped"})
}

func (v *appView) jobTable(options tableOptions, jobs []*status.Job) *table {
	type row = *status.Job
	href := func(j row) string { return v.jobURL(j.ID) }
	return newTable(v.view, options, jobs,
		idColumn("Job", func(j row) int64 { return int64(j.ID) }, href),
		stateColumn("Status", v.jobState),
		titleColumn("Description", jobTitle, func(j row) cell { return titleCell(jobTitle(j), j.Name, href(j)) }),
		textColumn("Group", jobGroup).showing(func(j row) cell { return cell{Text: clip(jobGroup(j), maxWord/2)} }),
		timeColumn(v.view, "Submitted", func(j row) int64 { return j.SubmissionTime }),
		barColumn("Duration", duration, func(j row) int64 { return v.elapsed(j.SubmissionTime, j.CompletionTime) }),
		amountColumn("Stages", count, func(j row) int64 { return int64(len(j.StageIDs) - len(j.SkippedStages)) }).showing(jobStagesCell),
		amountColumn("Tasks", count, func(j row) int64 { return int64(j.NumTasks - j.SkippedTasks) }).showing(v.jobTasksCell),
		skewColumn(v.jobSkew),
		amountColumn("Input", size, v.jobTotal(status.InputBytes)),
		amountColumn("Shuffled", size, v.jobTotal(status.ShuffleWriteBytes)),
		amountColumn("Spill", size, v.jobTotal(status.DiskBytesSpilled)).explained(spillHint),
		amountColumn("Query", count, func(j row) int64 { return j.ExecutionID.Or(-1) + 1 }).
			showing(func(j row) cell { return v.queryCell(j.ExecutionID) }),
		errorColumn("Failure", func(j row) string { return v.app.Text(j.Failure) }, href))
}

func (v *appView) jobTrack(jobs []*status.Job) chart.Track {
	return newTrack(v, "Jobs", jobs, v.jobState,
		func(j *status.Job) (start, end int64) { return j.SubmissionTime, j.CompletionTime },
		func(j *status.Job) bar { return bar{"Job", decimal(j.ID), jobTitle(j), v.jobURL(j.ID)} })
}

func jobsPage(v *appView) {
	if len(v.app.Jobs) == 0 {
		v.section("", remark("This application has no jobs."))
		return
	}
	options := tableOptions{sort: "-job"}
	jobs, controls := filtered(v.view, options, "Search by id, description, group, tag or failure", v.app.Jobs, v.jobState,
		func(words search, j *status.Job) bool {
			return words.in(decimal(j.ID), j.Description.Value, j.Name, j.Group.Value, strings.Join(j.Tags, " "), v.app.Text(j.Failure))
		})
	v.section("Timeline", v.newTimeline(v.life, v.legend(), v.executorTrack(), v.jobTrack(jobs))).Folded = !v.query.Has("from")
	v.section("", controls, v.jobTable(options, jobs))
}

func jobPage(v *appView) {
	job := lookUp(v, "job", v.app.Job)
	if job == nil {
		return
	}
	v.heading(fmt.Sprintf("Job %d: %s", job.ID, shortTitle(jobTitle(job))))
	f := v.lifeFacts(v.jobState(job), "Submitted", job.SubmissionTime, job.CompletionTime)
	f.add("Stages", jobStagesCell(job))
	f.add("Tasks", v.jobTasksCell(job))
	f.add("Query", v.queryCell(job.ExecutionID))
	f.text("Call site", job.Name)
	f.text("Group", job.Group.Value)
	sparks := func(tag string) bool { return strings.HasPrefix(tag, "spark-session-") } // Spark puts two on every job
	f.text("Tags", strings.Join(slices.DeleteFunc(slices.Clone(job.Tags), sparks), ", "))
	v.section("", f)
	if job.Status == status.JobFailed {
		v.addFailure(v.app.Text(job.Failure))
	}
	v.wholeDescription(job.Description.Value)

	stages := v.stagesOf(job)
	stateOf := func(stage *status.Stage) state {
		if stage.SubmissionTime > 0 && !ranFor(job, stage) {
			return state{"reused", "idle"}
		}
		return v.stageState(stage)
	}
	v.section("Stages", v.stageTable(tableOptions{sort: "stage", empty: "This job has no stages."}, stages, stateOf))
	if len(stages) == 0 {
		return
	}
	whole := chart.Window{From: job.SubmissionTime, To: job.SubmissionTime + v.elapsed(job.SubmissionTime, job.CompletionTime)}
	ran := slices.DeleteFunc(slices.Clone(stages), func(s *status.Stage) bool { return !ranFor(job, s) })
	v.section("Timeline", v.newTimeline(whole, v.legend(), v.executorTrack(), v.stageTrack(ran)))
	v.section("Graph", v.jobGraph(stages, stateOf))
}

// jobGraph draws the last attempt at each stage, with the operations in it.
func (v *appView) jobGraph(attempts []*status.Stage, stateOf func(*status.Stage) state) *drawing {
	var stages []*status.Stage
	for i, stage := range attempts {
		if i+1 == len(attempts) || attempts[i+1].ID != stage.ID {
			stages = append(stages, stage)
		}
	}
	return lineage(stages, func(s *status.Stage) (int, []int) { return s.ID, s.ParentIDs }, func(stage *status.Stage) layout.Node {
		s, took := stateOf(stage), ""
		if s.class != "idle" {
			took = ", " + duration(v.elapsed(stage.SubmissionTime, stage.CompletionTime))
		}
		return layout.Node{
			Title: "Stage " + facts.StageNumber(stage.ID, stage.Attempt), Class: s.class, Href: v.stageURL(stage.ID, stage.Attempt),
			Lines: append([]string{s.word + ", " + format.Counted(stage.NumTasks, "task") + took}, operations(stage)...),
		}
	})
}
