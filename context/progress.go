package context

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/scheduler"
)

// As in Spark, a stage that ends within progressDelay is never drawn.
const (
	progressInterval = 200 * time.Millisecond
	progressDelay    = 500 * time.Millisecond
)

func (sc *SparkContext) startProgressBar() (string, error) {
	if !get(sc, conf.UIConsoleProgress) {
		return "", isFalse(conf.UIConsoleProgress)
	}
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return "", off("standard error is not a terminal")
	}
	p := &progress{out: os.Stderr, clock: sc.clock}
	sc.progress = p
	stop := scheduler.Every(progressInterval, func() { p.draw(sc.tracker.ActiveStages()) })
	sc.stopProgress = func() {
		stop()
		p.draw(nil)
	}
	return "on standard error", nil
}

// progress draws the running stages as one bar. It ignores write errors, which must not fail a job.
type progress struct {
	out   io.Writer
	clock *scheduler.Clock

	mu    sync.Mutex
	jobs  int
	bar   *progressbar.ProgressBar
	label string
}

// countJobs clears the bar as the last job ends, before the program prints its results. A nil progress does nothing.
func (p *progress) countJobs(change int) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs += change
	if p.jobs == 0 {
		p.render(nil)
	}
}

func (p *progress) draw(stages []StageInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.jobs == 0 { // the status store lags behind
		stages = nil
	}
	p.render(stages)
}

func (p *progress) render(stages []StageInfo) {
	var label string
	var total, completed int
	for _, s := range stages {
		if p.clock.Now()-s.SubmissionTime >= progressDelay.Milliseconds() {
			label += fmt.Sprintf("[Stage %d.%d]", s.ID, s.Attempt)
			total, completed = total+s.Tasks, completed+s.CompletedTasks
		}
	}
	if label != p.label && p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
	p.label = label
	if label == "" {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(label),
			progressbar.OptionShowCount(), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set(completed)
}
