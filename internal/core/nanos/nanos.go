// Package nanos does arithmetic that cannot overflow on times and deadlines, which are nanoseconds since the epoch.
package nanos

import (
	"math"
	"time"
)

const (
	// Never is the deadline of something that has none. As a duration, it means for ever.
	Never int64 = math.MaxInt64
	// Dawn is before every other time.
	Dawn int64 = math.MinInt64
)

// Add returns a time plus a duration that is not negative. A sum that is too large becomes Never-1, so that it is
// still a deadline which the end of the input passes. If time is Never, so is the result.
func Add(time, duration int64) int64 {
	if sum := time + duration; sum >= time && sum != Never {
		return sum
	}
	return max(time, Never-1)
}

// Deadline is Add for an optional time limit: a limit of Never gives Never.
func Deadline(time, limit int64) int64 {
	if limit == Never {
		return Never
	}
	return Add(time, limit)
}

// Sub returns a time minus a duration that is not negative. It is Dawn if that is too small or the duration is Never.
func Sub(time, duration int64) int64 {
	if difference := time - duration; difference <= time && duration != Never {
		return difference
	}
	return Dawn
}

// Time returns a time in nanoseconds since the epoch as a time.Time in UTC.
func Time(ns int64) time.Time { return time.Unix(0, ns).UTC() }
