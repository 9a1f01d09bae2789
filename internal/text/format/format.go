// Package format turns sizes, durations and counts into text, so that a figure reads the same in reports, comparisons and pages.
//
// [Bytes] and [Millis] give Spark's own forms, for /api/v1. Everything else that people read uses [Size] and [Duration].
package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Units of time, in milliseconds.
const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// Size formats a number of bytes: 2047 B, 2.0 KiB.
func Size(bytes int64) string { return strings.Replace(Bytes(bytes), ".0 B", " B", 1) }

// Duration formats milliseconds: 999 ms, 1.0 s, 3 min 24 s, 2 h 05 min or 3 d 4 h.
func Duration(ms int64) string {
	switch {
	case ms < minute:
		return Millis(ms)
	case ms < hour:
		return fmt.Sprintf("%d min %02d s", ms/minute, ms%minute/second)
	case ms < 2*day:
		return fmt.Sprintf("%d h %02d min", ms/hour, ms%hour/minute)
	}
	return fmt.Sprintf("%d d %d h", ms/day, ms%day/hour)
}

// SignedDuration formats a difference in milliseconds: +1.5 s or -20 ms.
func SignedDuration(ms int64) string {
	if ms < 0 {
		return "-" + Duration(-ms)
	}
	return "+" + Duration(ms)
}

// Nanoseconds is [Duration] for nanoseconds, with a decimal below 10 ms.
func Nanoseconds(ns int64) string {
	if 0 < ns && ns < 10e6 {
		return fmt.Sprintf("%.1f ms", float64(ns)/1e6)
	}
	return Duration(ns / 1e6)
}

// CoreTime formats core-milliseconds in the largest unit that they fill: 3.4 core-minutes, 1,250 core-hours.
func CoreTime(ms int64) string {
	switch t := float64(ms); {
	case t >= 1000*hour:
		return Count(int64(math.Round(t/hour))) + " core-hours"
	case t >= hour:
		return fmt.Sprintf("%.1f core-hours", t/hour)
	case t >= minute:
		return fmt.Sprintf("%.1f core-minutes", t/minute)
	default:
		return fmt.Sprintf("%.1f core-seconds", t/second)
	}
}

// Attempt names an application's attempt: app-1/2, or app-1 if the attempt has no id.
func Attempt(appID, attemptID string) string { return strings.TrimSuffix(appID+"/"+attemptID, "/") }

// Clip shortens a text to some number of characters and an ellipsis, and replaces bytes that are not UTF-8.
func Clip(text string, characters int) string {
	for i := range text {
		if characters == 0 {
			text = text[:i] + "…"
			break
		}
		characters--
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Bytes formats a size as Spark does, changing unit at twice the unit: 2047.0 B, 2.0 KiB.
func Bytes(n int64) string {
	for i, unit := range [...]string{" EiB", " PiB", " TiB", " GiB", " MiB", " KiB"} {
		if size := int64(1) << (60 - 10*i); n/2 >= size {
			return halfUp(float64(n)/float64(size), 1) + unit
		}
	}
	return strconv.FormatInt(n, 10) + ".0 B"
}

// Millis formats milliseconds as Spark does: 999 ms, 1.0 s, 1.0 m or 1.00 h.
func Millis(ms int64) string {
	// Spark divides in single precision, which decides how an exact half rounds.
	scaled := func(unit float32, decimals int) string { return halfUp(float64(float32(ms)/unit), decimals) }
	switch {
	case ms < second:
		return strconv.FormatInt(ms, 10) + " ms"
	case ms < minute:
		return scaled(second, 1) + " s"
	case ms < hour:
		return scaled(minute, 1) + " m"
	}
	return scaled(hour, 2) + " h"
}

// Count groups digits in threes: 12,345.
func Count(n int64) string {
	digits, negative := strings.CutPrefix(strconv.FormatInt(n, 10), "-")
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// Counted formats a count of things whose plural takes an s: 1 task, 1,200 tasks.
func Counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(int64(n)) + " " + noun
}

// Percent formats a share from 0 to 1.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 0, 64) + "%" }

// Tenths formats a tenth of n, which must not be negative: 1,234.5 or 250.
func Tenths(n int64) string {
	if n%10 == 0 {
		return Count(n / 10)
	}
	return Count(n/10) + "." + strconv.FormatInt(n%10, 10)
}

// halfUp rounds an exact half up, as Java does, where Go would round it to even.
func halfUp(v float64, decimals int) string {
	return strconv.FormatFloat(math.Nextafter(v, math.Inf(1)), 'f', decimals, 64)
}
