package status

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQuickselectAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MinInt64, 0, 1, math.MaxInt64}))
		values := rapid.SliceOfN(value, 1, 200).Draw(t, "values")
		n, sorted := rapid.IntRange(0, len(values)-1).Draw(t, "n"), slices.Sorted(slices.Values(values))
		got := quickselect(values, n)
		if got != sorted[n] || slices.Max(values[:n+1]) != got || slices.Min(values[n:]) != got {
			t.Fatalf("got %d and left %v", got, values)
		}
	})
}
