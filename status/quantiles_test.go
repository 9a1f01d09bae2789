package status_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/status"
)

func TestQuantilesAreThoseOfTheSortedValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Int64Range(-5, 50), 1, 100).Draw(t, "values")
		levels := rapid.SliceOfN(rapid.Float64Range(0, 1), 0, 12).Draw(t, "levels")
		sorted := slices.Sorted(slices.Values(values))
		for i, got := range status.Quantiles(values, levels...) {
			if want := sorted[min(int(levels[i]*float64(len(sorted))), len(sorted)-1)]; got != want {
				t.Fatalf("quantile %v of %v is %d, not %d", levels[i], sorted, got, want)
			}
		}
	})
}
