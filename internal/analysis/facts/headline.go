package facts

import (
	"strings"
	"unicode"

	"github.com/sparklog/sparklog/internal/text/format"
)

const maxHeadline = 300 // characters

// Headline picks from a stack trace, or from Spark's account of a failed task or
// job, the one line that says what went wrong.
func Headline(text string) string {
	for _, lead := range []string{"most recent failure: ", "Most recent failure reason:"} {
		if _, rest, ok := strings.Cut(text, lead); ok {
			text = rest
			if _, rest, ok := strings.Cut(rest, "): "); ok && strings.HasPrefix(text, "Lost task ") {
				text = rest
			}
		}
	}
	text = strings.TrimPrefix(strings.TrimSpace(text), "Job aborted due to stage failure: ")
	if IsFetchFailure(text) {
		_, text, _ = strings.Cut(text, "message=\n")
		return shorten("Shuffle fetch failed: " + innermost(text))
	}
	if rest, ok := strings.CutPrefix(text, executorLost+" (executor "); ok {
		id, _, _ := strings.Cut(rest, " ")
		_, reason, _ := strings.Cut(rest, " Reason: ")
		return lossHeadline(id, reason)
	}
	if line := pythonError(text); line != "" {
		// Py4J's line names only the call. The JVM's trace follows it.
		_, trace, wraps := strings.Cut(text, line+": ")
		if !wraps || !strings.Contains(line, "Py4JJavaError") {
			return shorten(line)
		}
		text = trace
	}
	return shorten(innermost(text))
}

// How Spark's account of a failed task begins, when it is not a stack trace.
const (
	fetchFailed  = "FetchFailed("
	executorLost = "ExecutorLostFailure"
)

func lossHeadline(executorID, reason string) string {
	line := "Executor " + executorID + " was lost"
	if kind := LossOf(reason); kind == OutOfMemory || kind == Preempted {
		line += " (" + string(kind) + ")"
	}
	if reason != "" {
		line += ": " + reason
	}
	return shorten(strings.Join(strings.Fields(line), " "))
}

// pythonError returns the line that ends the last traceback: the exception that got out.
func pythonError(text string) string {
	at := strings.LastIndex(text, "Traceback (most recent call last):")
	if at < 0 {
		return ""
	}
	_, frames, _ := strings.Cut(text[at:], "\n")
	for line := range strings.Lines(frames) {
		if !unicode.IsSpace(rune(line[0])) {
			return line
		}
	}
	return ""
}

// innermost returns the last cause in a JVM's stack trace. If that has no
// message, the exception around it is named too.
func innermost(trace string) string {
	var outer, inner string
	for line := range strings.Lines(trace) {
		line, isCause := strings.CutPrefix(line, "Caused by: ")
		line = strings.TrimSpace(line)
		if inner == "" || isCause {
			outer, inner = inner, line
		}
	}
	if outer != "" && !strings.Contains(inner, ": ") && !strings.Contains(outer, inner) {
		return inner + ", in " + outer
	}
	return inner
}

// shorten clips a line, and copies it so that a summary does not keep a whole trace alive.
func shorten(line string) string {
	return strings.Clone(format.Clip(strings.TrimSpace(line), maxHeadline))
}

// IsFetchFailure reports whether a task's error is that it could not fetch shuffle data.
func IsFetchFailure(taskError string) bool { return strings.HasPrefix(taskError, fetchFailed) }

// IsExecutorLoss reports whether a task's error is that its executor went away.
func IsExecutorLoss(taskError string) bool { return strings.HasPrefix(taskError, executorLost) }
