package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGroupTakesWhatLiveTrafficLeavesOfOneCore(t *testing.T) {
	for _, c := range []struct {
		members, livePerSecond int
		want                   float64
	}{{1, 0, 1}, {3, 0, 1}, {1, 10, 0.99}, {1, 200, 0.8}, {1, 20_000, 0.5}, {2, 20_000, 2.0 / 3}, {4, 20_000, 0.8}} {
		synctest.Test(t, func(t *testing.T) {
			const span = 10 * time.Second
			var group Group
			var all sync.WaitGroup
			var worked atomic.Int64
			for range c.members {
				p := group.Join(t.Context())
				all.Go(func() {
					for began := time.Now(); time.Since(began) < span; p.Rest() {
						time.Sleep(time.Millisecond)
						worked.Add(int64(time.Millisecond))
					}
				})
			}
			for began := time.Now(); time.Since(began) < span; time.Sleep(time.Second / 10) {
				group.Live(c.livePerSecond / 10)
			}
			all.Wait()
			if share := float64(worked.Load()) / float64(span); share < c.want-0.01 || share > c.want+0.01 {
				t.Errorf("%d members took %.2f of a core beside %d messages a second, want %.2f", c.members, share, c.livePerSecond, c.want)
			}
		})
	}
}

func TestFeedHandsOutEachMessageOnceInRangesOfAboutASlice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const messages, cost = 10_000, 10 * time.Microsecond
		next, largest := 0, 0
		err := new(Group).Join(t.Context()).Feed(t.Context(), messages, func(from, to int) error {
			if from != next {
				t.Fatalf("a range begins at %d, want %d", from, next)
			}
			next, largest = to, max(largest, to-from)
			time.Sleep(time.Duration(to-from) * cost)
			return nil
		})
		if took := time.Duration(largest) * cost; err != nil || next != messages || took < slice/2 || took > slice {
			t.Errorf("it got to %d in ranges of up to %v, with the error %v", next, took, err)
		}
	})
}

func TestARestEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour+time.Second)
		defer cancel()
		var group Group
		p := group.Join(ctx)
		group.Join(ctx)
		time.Sleep(time.Hour)
		began := time.Now()
		p.Rest()
		if rested := time.Since(began); rested != time.Second {
			t.Errorf("it rested for %v", rested)
		}
	})
}
