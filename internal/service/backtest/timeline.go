package backtest

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/service/model"
)

const maxBuckets = 60

// widths are the round lengths of a bucket, in seconds. Each is a multiple of the one before, so that buckets merge exactly.
var widths = []int64{1, 5, 10, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// timeline counts records in buckets, which widen as the times spread. Its zero value is empty.
type timeline struct {
	width int64
	// buckets are by their start, and from and to are the first and last start, in Unix seconds.
	buckets  map[int64]*model.Bucket
	from, to int64
}

// at returns the bucket of a time.
func (t *timeline) at(when time.Time) *model.Bucket {
	seconds := when.Unix()
	if t.buckets == nil {
		*t = timeline{width: widths[0], buckets: map[int64]*model.Bucket{}, from: seconds, to: seconds}
	}
	t.from, t.to = min(t.from, t.floor(seconds)), max(t.to, t.floor(seconds))
	for (t.to-t.from)/t.width >= maxBuckets {
		t.widen()
	}
	return t.bucket(t.floor(seconds))
}

func (t *timeline) floor(seconds int64) int64 { return seconds - (seconds%t.width+t.width)%t.width }

func (t *timeline) bucket(start int64) *model.Bucket {
	if t.buckets[start] == nil {
		t.buckets[start] = &model.Bucket{Start: time.Unix(start, 0).UTC()}
	}
	return t.buckets[start]
}

func (t *timeline) widen() {
	narrow, wider := t.buckets, 2*t.width
	if i := slices.IndexFunc(widths, func(width int64) bool { return width > t.width }); i >= 0 {
		wider = widths[i]
	}
	t.width, t.buckets = wider, map[int64]*model.Bucket{}
	t.from, t.to = t.floor(t.from), t.floor(t.to)
	for start, old := range narrow {
		b := t.bucket(t.floor(start))
		b.Matches, b.Timeouts, b.Live = b.Matches+old.Matches, b.Timeouts+old.Timeouts, b.Live+old.Live
	}
}

// list returns every bucket from the first to the last, and their width.
func (t *timeline) list() ([]model.Bucket, int64) {
	buckets := []model.Bucket{}
	for start := t.from; t.buckets != nil && start <= t.to; start += t.width {
		buckets = append(buckets, *t.bucket(start))
	}
	return buckets, max(t.width, widths[0])
}
