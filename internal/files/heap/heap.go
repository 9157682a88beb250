// Package heap tunes the Go heap. [Limit] keeps a process near its state budgets and within its container, and [Prepare]
// speeds up a batch job, which makes much garbage around a small live heap.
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

// Prepare tunes the heap until release is called. The memory that it reserves is never touched, so it uses no RAM.
// It does nothing if GOGC or GOMEMLIMIT is set.
func Prepare() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// Go zeroes a whole block that begins in memory freed by a collection, and then the block does use RAM.
	// So no collection may run between these allocations, and Prepare is best called before the first one.
	percent := debug.SetGCPercent(-1)
	ballast := make([]byte, ballastBytes)
	huge := wantHugePages(hugeBytes)
	debug.SetGCPercent(percent)
	if huge {
		runtime.GC() // frees that range for the heap to grow into
	}
	return func() { runtime.KeepAlive(ballast) }
}
