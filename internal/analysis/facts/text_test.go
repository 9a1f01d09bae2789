package facts_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/internal/analysis/facts"
)

func TestHeadline(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{
			"a.SparkException: Task failed while writing rows\n\tat x\nCaused by: a.IOException: No space left\n\tat y\n\t... 3 more",
			"a.IOException: No space left",
		},
		{
			"a.SparkException: Python worker crashed\n\tat x\nCaused by: a.EOFException\n\tat y",
			"a.EOFException, in a.SparkException: Python worker crashed",
		},
		{
			"a.PythonException: Traceback (most recent call last):\n  File \"a\"\nKeyError: 1\n\nDuring handling, another occurred:\n\n" +
				"Traceback (most recent call last):\r\n  File \"b\"\r\n    x\r\nValueError: bad\r\n\n\tat x",
			"ValueError: bad",
		},
		{
			"py4j.Py4JException: An exception was raised by the Python Proxy. Return Message: " +
				"Traceback (most recent call last):\n  File \"a\"\n" +
				"py4j.protocol.Py4JJavaError: An error occurred while calling o81.save.\n: a.SQLException: Access denied\n\tat x",
			"a.SQLException: Access denied",
		},
		{
			"Traceback (most recent call last):\n  File \"a\"\npy4j.protocol.Py4JJavaError: An error occurred while calling o81.save.\n" +
				": a.SparkException: Job aborted.\n\tat x\nCaused by: a.IOException: No space left\n\tat y",
			"a.IOException: No space left",
		},
		{
			"ExecutorLostFailure (executor 7 exited caused by one of the running tasks) Reason: Container preempted\n by YARN",
			"Executor 7 was lost (preempted): Container preempted by YARN",
		},
		{
			"FetchFailed(null, shuffleId=0, message=\na.MetadataFetchFailedException: Missing output\n\tat x\n)",
			"Shuffle fetch failed: a.MetadataFetchFailedException: Missing output",
		},
		{
			"\n\npanic: index out of range\n\ngoroutine 7",
			"panic: index out of range",
		},
		{
			strings.Repeat("é", 400),
			strings.Repeat("é", 300) + "…",
		},
	} {
		if got := facts.Headline(c.text); got != c.want {
			t.Errorf("Headline(%q) = %q, want %q", c.text, got, c.want)
		}
	}
}

func TestHeadlineIsOneShortLine(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "\t", " ", "é", ": ", "): ", "Caused by: ", "Traceback (most recent call last):", "FetchFailed(", "message=\n",
		"most recent failure: ", "Lost task ", "ExecutorLostFailure (executor ", " Reason: ", strings.Repeat("x", 200),
	})
	rapid.Check(t, func(t *rapid.T) {
		line := facts.Headline(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		if strings.Contains(line, "\n") || !utf8.ValidString(line) || utf8.RuneCountInString(line) > 301 {
			t.Fatalf("%q", line)
		}
	})
}

func TestLossOf(t *testing.T) {
	for reason, want := range map[string]facts.Loss{
		"Executor killed by driver.":                                                      facts.Released,
		"Container container_1 exited from explicit termination request.":                 facts.Released,
		"Container killed by YARN for exceeding physical memory limits. 5.5 GB of 5.5 GB": facts.OutOfMemory,
		"exited with exit code 137(SIGKILL, possible container OOM). Reason: OOMKilled":   facts.OutOfMemory,
		"Executor decommission: spark scale down":                                         facts.Released,
		"Command exited with code 52":                                                     facts.OutOfMemory,
		"Container container_1 on host: a was preempted.":                                 facts.Preempted,
		"Executor decommission: spot instance preemption":                                 facts.Preempted,
		"Command exited with code 137":                                                    facts.Killed,
		"Executor heartbeat timed out after 130000 ms":                                    facts.Crashed,
	} {
		if got := facts.LossOf(reason); got != want {
			t.Errorf("LossOf(%q) = %s, want %s", reason, got, want)
		}
	}
}

func TestRecurring(t *testing.T) {
	for name, want := range map[string]string{
		"TaxiData_2025_06_27_00_24_44":             "TaxiData_*",
		"load 2026-03-01T04:00:00Z eu":             "load * eu",
		"load 01/03/2026":                          "load *",
		"job-0b5c1a9e-77aa-4c1e-9d3f-5e2b8c7d6a10": "job-*",
		"tpcds q1":          "tpcds q1",
		"tpcds q1-20260301": "tpcds q1-*",
		"shard-12-20260301": "shard-12-*",
		"s3-to-h2 5e2b8c7d6a105e2b8c7d6a105e2b8c7d": "s3-to-h2 *",
	} {
		if got := facts.Recurring(name); got != want {
			t.Errorf("Recurring(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestLabel(t *testing.T) {
	for text, want := range map[string]string{
		"collect at /tmp/run-7/daily.py:59":                      "collect at daily.py:59",
		"sales at 2026/03/31":                                    "sales at 2026/03/31",
		"orders\nid = 1a\nrunId = 2b\nbatch = 3":                 "orders batch = 3",
		"Listing leaf files for 9 paths:<br/>s3a://a, s3a://b":   "Listing leaf files for 9 paths",
		"select a / b\n  from t" + strings.Repeat(" join u", 20): "select a / b from t" + strings.Repeat(" join u", 8) + " join…",
	} {
		if got := facts.Label(text); got != want {
			t.Errorf("Label(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestRunsShareANameHoweverTheirIDsAreWritten(t *testing.T) {
	for _, runs := range [][2]string{
		{"etl_30_03_2026", "etl_01_04_2026"},
		{"etl 6F9619FF-8B86-D011-B42D-00C04FC964FF", "etl 0E984725-C51C-4BF4-9960-E1C80E27ABA0"},
	} {
		if a, b := facts.Recurring(runs[0]), facts.Recurring(runs[1]); a != b {
			t.Errorf("%q and %q", a, b)
		}
	}
}
