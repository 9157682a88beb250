// Package nanos owns the arithmetic of times and deadlines that are nanoseconds since the epoch.
package nanos

import "math"

// Never is the deadline of something that has none.
const Never int64 = math.MaxInt64

// Add returns a time plus a duration that is not negative. A sum too large to hold stops just short of Never, so that
// the end of the input still passes it. Never stays Never.
func Add(time, duration int64) int64 {
	if sum := time + duration; sum >= time && sum != Never {
		return sum
	}
	return max(time, Never-1)
}
