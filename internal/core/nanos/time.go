package nanos

import "time"

// Time returns a time in nanoseconds since the epoch as a time.Time in UTC.
func Time(ns int64) time.Time { return time.Unix(0, ns).UTC() }
