// Package format words sizes, durations and counts as Spark does.
package format

import (
	"math"
	"strconv"
	"strings"
)

// Bytes changes unit at twice the unit: 2047.0 B, 2.0 KiB.
func Bytes(n int64) string {
	for i, unit := range [...]string{" EiB", " PiB", " TiB", " GiB", " MiB", " KiB"} {
		if size := int64(1) << (60 - 10*i); n/2 >= size {
			return halfUp(float64(n)/float64(size), 1) + unit
		}
	}
	return strconv.FormatInt(n, 10) + ".0 B"
}

// Millis gives 999 ms, 1.0 s, 1.0 m or 1.00 h.
func Millis(ms int64) string {
	const second, minute, hour = 1000, 60_000, 3_600_000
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

// Counted words a count of things whose plural takes an s: 1 task, 1,200 tasks.
func Counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(int64(n)) + " " + noun
}

// Percent words a share from 0 to 1.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 0, 64) + "%" }

// Tenths words a tenth of n, which must not be negative: 1,234.5 or 250.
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
