package status

import (
	"math"
	"math/rand/v2"
)

// quickselect returns what values[n] would be if values were sorted, in linear time.
// It reorders values so that none before n is larger, and none after it smaller.
func quickselect(values []int64, n int) int64 {
	for len(values) > 1 {
		pivot := values[rand.IntN(len(values))]
		below := partition(values, pivot)
		if n < below {
			values = values[:below]
			continue
		}
		if pivot == math.MaxInt64 {
			return pivot
		}
		upTo := below + partition(values[below:], pivot+1)
		if n < upTo {
			return pivot
		}
		values, n = values[upTo:], n-upTo
	}
	return values[0]
}

// partition moves the values below limit to the front, with no branch to mispredict, and counts them.
func partition(values []int64, limit int64) (below int) {
	for i, v := range values {
		values[i], values[below] = values[below], v
		step := 0
		if v < limit {
			step = 1
		}
		below += step
	}
	return below
}
