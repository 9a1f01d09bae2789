package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
)

// Values formats the two sides. Of lists, such as JVM options, it keeps the words that the other side lacks.
func (s Setting) Values() [2]string {
	const unset = "(not set)"
	before, after := strings.Fields(s.Before.Value), strings.Fields(s.After.Value)
	only := func(words, others []string) string {
		has := make(map[string]bool, len(others))
		for _, word := range others {
			has[word] = true
		}
		words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return has[word] })
		return strings.Join(append([]string{"…"}, words...), " ")
	}
	if min(len(before), len(after)) > 3 {
		if short := [2]string{only(before, after), only(after, before)}; short[0] != short[1] {
			return short
		}
	}
	return [2]string{s.Before.Or(unset), s.After.Or(unset)}
}

// Details describes how the two sides differ, apart from their time.
func (c Change) Details() string {
	var parts []string
	add := func(what string, format func(int64) string, before, after int64) {
		switch {
		case c.Before.Runs == 0 || c.After.Runs == 0:
			if only := before + after; only > 0 && (what != "runs" || only > 1) {
				parts = append(parts, what+" "+format(only))
			}
		case differs(before, after):
			parts = append(parts, fmt.Sprintf("%s %s → %s", what, format(before), format(after)))
		}
	}
	if c.Before.Runs == 0 {
		parts = append(parts, "new")
	} else if c.After.Runs == 0 {
		parts = append(parts, "gone")
	}
	add("runs", format.Count, int64(c.Before.Runs), int64(c.After.Runs))
	add("tasks", format.Count, int64(c.Before.Tasks), int64(c.After.Tasks))
	add("task time", format.Duration, c.Before.TaskTime, c.After.TaskTime)
	add("input", format.Size, c.Before.InputBytes, c.After.InputBytes)
	add("input records", format.Count, c.Before.InputRecords, c.After.InputRecords)
	add("shuffle read", format.Size, c.Before.ShuffleBytes, c.After.ShuffleBytes)
	add("spill", format.Size, c.Before.SpilledBytes, c.After.SpilledBytes)
	return strings.Join(parts, ", ")
}
