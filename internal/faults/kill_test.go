//go:build unix

package faults

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/output/convert"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

func TestAWriterOnAFullDiskLeavesAPrefixInProgress(t *testing.T) {
	for seed := range sized(forms/2, 3*forms, 20*forms) {
		d, dir := newCrashingApp(seed), t.TempDir()
		room := rand.New(rand.NewPCG(uint64(seed), 1)).IntN(2000) // the first part of any log is larger
		printed, err := child(t, "filler", strconv.Itoa(seed), dir, strconv.Itoa(room)).Output()
		testkit.Check(t, err)
		if log, _ := d.wantPrefix(t, dir, printed); log != nil && !log.InProgress {
			t.Errorf("seed %d: %s is marked complete", seed, log.Path)
		}
	}
}

func TestAKilledWriterLeavesAPrefixThatConverts(t *testing.T) {
	converted, outcomes, expected := t.TempDir(), map[string]int{}, map[string]sparkView{}
	for seed := range sized(forms, forms*forms, 1000) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			d, dir := newCrashingApp(seed), t.TempDir()
			writer := child(t, "writer", strconv.Itoa(seed), dir)
			printed, err := writer.Output()
			if writer.ProcessState == nil || writer.ProcessState.String() != "signal: killed" {
				t.Fatalf("the writer was not killed: %v", err)
			}
			log, got := d.wantPrefix(t, dir, printed)
			if log == nil {
				outcomes["before the log had a byte"]++
				return
			}
			result, err := convert.Log(t.Context(), log, convert.Options{
				Conf: inForm(seed/forms, converted), Report: func(p eventlog.Problem) { t.Error(p) },
			})
			if errors.Is(err, apps.ErrNotStarted) && len(got) < len(logtest.Start("", 0)) {
				outcomes["before the start event"]++
				return
			}
			testkit.Check(t, err)
			if again := logtest.Lines(t, result.Log); !slices.EqualFunc(again, got, bytes.Equal) {
				t.Errorf("%s has %d lines, which are not the %d that were read", filepath.Base(result.Log), len(again), len(got))
			}
			outcomes[map[bool]string{true: "in progress", false: "complete"}[log.InProgress]]++
			expected[d.id] = viewOf(d.events[:len(got)-1], !log.InProgress)
		})
	}
	t.Log("killed:", outcomes)
	t.Run("Spark", func(t *testing.T) { compareWithSpark(t, converted, expected) })
}
