package heap

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// The runtime aims at budgetFactor times the state budgets, plus baseBytes for NATS, batches and records.
	// That leaves room under the documented bound for the program's code and for what the collector overshoots.
	budgetFactor = 1.45
	baseBytes    = 128 << 20
	// containerShare leaves the rest of a container's memory to what the runtime does not count.
	containerShare = 0.9
	// The limit always leaves a share of the live heap for garbage, or the collector would run without pause.
	// It is smaller at a container's limit, where more memory would end the process.
	headroom, tightHeadroom = 0.15, 0.08
	leastHeadroomBytes      = 16 << 20
	// leastGarbageBytes may gather between two collections, within the limit. Go would collect a small heap many times a second.
	leastGarbageBytes = 48 << 20
	// recheckInterval is how soon a container's new limit is noticed.
	recheckInterval = 10 * time.Second
)

// Available returns the memory that the process may take: GOMEMLIMIT, the container's limit, or math.MaxInt64.
func Available() int64 {
	if os.Getenv("GOMEMLIMIT") != "" {
		return debug.SetMemoryLimit(-1)
	}
	limit, err := memlimit.FromCgroup()
	if err != nil || limit == 0 {
		return math.MaxInt64
	}
	return int64(min(limit, math.MaxInt64))
}

// Limit keeps Go's memory limit near what some engines' state budgets need, and within the container's, until stop is
// called. It does nothing if GOMEMLIMIT is set.
//
// A fixed limit would have the collector take half of the processor once the live heap came near it. So the limit is
// set again after each collection, and gives way to the live heap.
func Limit(stateBytes int64, engines int) (stop func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keepLimit(ctx, float64(stateBytes)*float64(engines)) })
	return func() {
		cancel()
		running.Wait()
		debug.SetMemoryLimit(math.MaxInt64)
	}
}

func keepLimit(ctx context.Context, budget float64) {
	collected := make(chan struct{}, 1)
	notifyAfterCollections(ctx, collected)
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	percent, ours := defaultPercent, os.Getenv("GOGC") == ""
	if ours {
		defer debug.SetGCPercent(defaultPercent)
	}
	for available := Available(); ; {
		live, needed := measure()
		debug.SetMemoryLimit(limitFor(budget, float64(available), float64(needed)))
		if next := percentFor(live); ours && next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		select {
		case <-collected:
		case <-recheck.C:
			available = Available()
		case <-ctx.Done():
			return
		}
	}
}

const defaultPercent = 100

// percentFor returns the GOGC that leaves a live heap leastGarbageBytes, in steps so that it seldom changes.
func percentFor(live int64) int {
	const smallestHeap, step = 4 << 20, 50 // Go treats a smaller heap as one of that size
	return max(defaultPercent, int(100*leastGarbageBytes/max(live, smallestHeap))/step*step)
}

// limitFor returns the memory limit of a process that needs so much even with no garbage.
func limitFor(budget, available, needed float64) int64 {
	wanted := max(budgetFactor*budget+baseBytes, (1+headroom)*needed)
	return int64(max(min(wanted, containerShare*available), (1+tightHeadroom)*needed, needed+leastHeadroomBytes))
}

// measure returns the live heap, and all that the limit counts and no collection can free: also the room that is lost in
// spans, stacks and the runtime's own tables.
func measure() (live, needed int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return bytes(0), bytes(0) + bytes(1) - bytes(2) - bytes(3) - bytes(4)
}

// notifyAfterCollections signals after each collection, by leaving an object for it to free.
func notifyAfterCollections(ctx context.Context, collected chan<- struct{}) {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		select {
		case collected <- struct{}{}:
		default:
		}
		if ctx.Err() == nil {
			notifyAfterCollections(ctx, collected)
		}
	}, struct{}{})
}
