// Package heap owns the setting up of the Go heap for a batch job, which makes much garbage around a small live heap.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// ballastBytes makes the collector run less often. A higher GOGC would too, but would multiply a large heap.
	ballastBytes = 48 << 20
	// hugeBytes is how much of the heap gets huge pages. They save a fifth of a short run, in page faults.
	hugeBytes = 256 << 20
)

// Prepare holds until release is called. The memory that it reserves is never touched, so it takes no room.
// It does nothing where GOGC or GOMEMLIMIT is set.
func Prepare() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// A block that begins in memory which a collection has freed is zeroed whole, and then it does take room.
	// So none may run in between, and Prepare is best called before the first.
	percent := debug.SetGCPercent(-1)
	ballast := make([]byte, ballastBytes)
	huge := wantHugePages(hugeBytes)
	debug.SetGCPercent(percent)
	if huge {
		runtime.GC() // frees that range for the heap to grow into
	}
	return func() { runtime.KeepAlive(ballast) }
}
