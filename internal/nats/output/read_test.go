package output

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cepd/cepd/internal/budget"
	"github.com/cepd/cepd/internal/nats/natstest"
)

var errEnough = errors.New("the test has seen enough")

// fillMixed stores records on both sides of every size at which reading changes its way, and returns their sizes.
func (f fixture) fillMixed() (sizes []int) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		size := []int{0, heldWhileSearching, pullBytes / 2, pullBytes - 200, 300_000}[random.IntN(5)] + random.IntN(200)
		f.fill("match.r", 1, size)
		sizes = append(sizes, size+len(`{"labels":{"team":"a"},"pad":""}`))
	}
	return sizes
}

func TestEveryReaderGetsRecordsOfAnySizeOnceAndInOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	f := newFixture(t)
	start, err := f.records.EndCursor(t.Context())
	f.check(err)
	want := f.fillMixed()
	ctx, share := budget.NewPool(1<<20).Join(t.Context(), func() {}) // so small that pages end early
	got := map[string][]int{}
	err = f.records.Follow(ctx, Selection{}, 0, func(_ uint64, record []byte) error {
		if record != nil {
			got["follow"] = append(got["follow"], len(record))
		}
		if len(got["follow"]) == len(want) {
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		t.Fatal(err)
	}
	tail := f.records.Tail([]string{"match"}, start)
	defer tail.Close()
	for range want {
		entry, err := tail.Next(t.Context())
		f.check(err)
		got["tail"] = append(got["tail"], len(entry.Record))
	}
	for page := (Page{}); page.Next < uint64(len(want)); share.Release() {
		page, err = f.records.Oldest(ctx, Selection{}, page.Next, math.MaxUint64, 1000)
		f.check(err)
		got["oldest"] = append(got["oldest"], sizesOf(page)...)
	}
	for page := (Page{Previous: math.MaxUint64}); page.Previous > 0; share.Release() {
		page, err = f.records.Newest(ctx, Selection{}, 0, page.Previous, 1000)
		f.check(err)
		got["newest"] = append(sizesOf(page), got["newest"]...)
	}
	for reader, sizes := range got {
		if !slices.Equal(sizes, want) {
			t.Errorf("%s got %v, want %v", reader, sizes, want)
		}
	}
}

func sizesOf(page Page) (sizes []int) {
	for _, record := range page.Records {
		sizes = append(sizes, len(record))
	}
	return sizes
}

func TestStalledFollowersAreSentLittleAndLeaveNoConsumers(t *testing.T) {
	const followers = 100
	f := newFixture(t)
	f.fill("match.r", 3000, 1000)
	before := f.Core.Stats().InBytes
	ctx, leave := context.WithCancel(t.Context())
	var stalled atomic.Int32
	var all sync.WaitGroup
	for range followers {
		all.Go(func() {
			_ = f.records.Follow(ctx, Selection{}, 0, func(_ uint64, record []byte) error {
				if record != nil {
					stalled.Add(1)
					<-ctx.Done()
				}
				return ctx.Err()
			})
		})
	}
	natstest.WaitFor(t, "all to stall", func() bool { return stalled.Load() == followers })
	leave()
	all.Wait()
	if consumers := f.cep().CachedInfo().State.Consumers; consumers > 0 {
		t.Errorf("%d consumers are left", consumers)
	}
	if stats := f.Core.Stats(); stats.Reconnects > 0 || stats.InBytes-before > followers*2*pullBytes {
		t.Errorf("%+v", stats)
	}
}
