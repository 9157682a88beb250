package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGroupNeverFillsACore(t *testing.T) {
	for members := 1; members <= 4; members++ {
		synctest.Test(t, func(t *testing.T) {
			const span = 10 * time.Second
			var group Group
			var all sync.WaitGroup
			var worked atomic.Int64
			for range members {
				p := group.Join(t.Context())
				all.Go(func() {
					for began := time.Now(); time.Since(began) < span; p.Rest() {
						time.Sleep(time.Millisecond)
						worked.Add(int64(time.Millisecond))
					}
				})
			}
			all.Wait()
			if share, want := float64(worked.Load())/float64(span), float64(members)/float64(members+1); share < want-0.01 || share > want+0.01 {
				t.Errorf("%d members took %.2f of a core, want %.2f", members, share, want)
			}
		})
	}
}

func TestARestEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p, began := new(Group).Join(ctx), time.Now()
		p.Resume(time.Hour)
		p.Rest()
		if rested := time.Since(began); rested != time.Second {
			t.Errorf("it rested for %v", rested)
		}
	})
}
