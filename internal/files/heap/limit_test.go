package heap

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestLimitFor(t *testing.T) {
	const mib, none = 1 << 20, math.MaxInt64 >> 20
	for name, c := range map[string]struct{ budget, available, needed, want float64 }{
		"the budget":                  {1000, none, 100, budgetFactor*1000 + baseBytes/mib},
		"a small container":           {1000, 500, 100, 450},
		"a heap past its budget":      {1000, none, 2000, 2000 * (1 + headroom)},
		"a heap near its container":   {100, 1000, 800, 900},
		"a heap past its container":   {100, 1000, 2000, 2000 * (1 + tightHeadroom)},
		"a small heap in a tight one": {100, 50, 44, 60},
	} {
		if got := float64(limitFor(c.budget*mib, c.available*mib, c.needed*mib)) / mib; math.Abs(got-c.want) > 0.01 {
			t.Errorf("%s: got %.0f MiB, want %.0f", name, got, c.want)
		}
	}
}

func TestTheLimitGivesWayToTheLiveHeap(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer Limit(1, 1)()
	live := make([]byte, 2*baseBytes)
	for collections := 0; debug.SetMemoryLimit(-1) < int64(len(live)) || debug.SetMemoryLimit(-1) == math.MaxInt64; collections++ {
		if collections == 1000 {
			t.Fatalf("the limit stays at %d", debug.SetMemoryLimit(-1))
		}
		runtime.GC()
	}
	runtime.KeepAlive(live)
}

func TestTheUsersLimitWins(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "3GiB")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(3 << 30))
	Limit(1, 1)()
	if limit := debug.SetMemoryLimit(-1); limit != 3<<30 || Available() != limit {
		t.Errorf("the limit is %d, and %d are available", limit, Available())
	}
}

func TestASmallHeapHasRoomForGarbage(t *testing.T) {
	const mib = 1 << 20
	for live, want := range map[int64]int{0: 1200, 12 * mib: 400, leastGarbageBytes: 100, 1000 * mib: 100} {
		if got := percentFor(live); got != want {
			t.Errorf("%d bytes: got %d%%, want %d%%", live, got, want)
		}
	}
}
