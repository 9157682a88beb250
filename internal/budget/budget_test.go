package budget

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

const megabyte = 1 << 20

// hold takes memory, and writes a piece at each interval until it is cut off.
func hold(t *testing.T, pool *Pool, bytes int, interval time.Duration) (cutOff context.Context) {
	cutOff, cut := context.WithCancel(t.Context())
	_, share := pool.Join(t.Context(), cut)
	if err := share.Take(t.Context(), bytes); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer share.Release()
		for cutOff.Err() == nil {
			share.Writing()
			select {
			case <-cutOff.Done():
			case <-time.After(interval):
			}
		}
	}()
	return cutOff
}

func TestAReaderIsCutOffOnlyWhenItHoldsUpAnother(t *testing.T) {
	for interval, wait := range map[time.Duration]time.Duration{time.Hour: stallLimit, stallLimit / 2: writeLimit} {
		synctest.Test(t, func(t *testing.T) {
			pool := NewPool(4 * megabyte)
			slow := hold(t, pool, 3*megabyte, interval)
			began := time.Now()
			hold(t, pool, Small, time.Millisecond)
			if time.Since(began) > 0 || slow.Err() != nil {
				t.Error("a small take competed with a large one")
			}
			hold(t, pool, megabyte, time.Hour)
			if waited := time.Since(began); slow.Err() == nil || waited < wait || waited > wait+stallLimit {
				t.Errorf("waited %v, and the slow reader has %v", waited, slow.Err())
			}
		})
	}
}

func TestSpareMemoryIsHalfThePoolAndAnyRecordGetsItsTurn(t *testing.T) {
	ctx, share := NewPool(4*megabyte).Join(t.Context(), func() {})
	if !Of(ctx).TakeSpare(2*megabyte) || share.TakeSpare(1) {
		t.Error("the spare memory is not half the pool")
	}
	share.Keep(0)
	if err := share.Take(ctx, 100*megabyte); err != nil {
		t.Error(err)
	}
}
