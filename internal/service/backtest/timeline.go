package backtest

import (
	"time"

	"github.com/cepd/cepd/api"
)

const mostBuckets = 60

// widths are the round lengths of a bucket, in seconds. Each is a multiple of the one before, so that buckets merge exactly.
var widths = []int64{1, 5, 10, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// timeline counts records in buckets, which widen as the times spread. Its zero value is empty.
type timeline struct {
	width int64
	// buckets are by their start, and from and to are the first and last of those, in Unix seconds.
	buckets  map[int64]*api.Bucket
	from, to int64
}

// at returns the bucket of a time.
func (l *timeline) at(t time.Time) *api.Bucket {
	seconds := t.Unix()
	if l.buckets == nil {
		*l = timeline{width: widths[0], buckets: map[int64]*api.Bucket{}, from: seconds, to: seconds}
	}
	l.from, l.to = min(l.from, l.floor(seconds)), max(l.to, l.floor(seconds))
	for (l.to-l.from)/l.width >= mostBuckets {
		l.widen()
	}
	return l.bucket(l.floor(seconds))
}

func (l *timeline) floor(seconds int64) int64 { return seconds - (seconds%l.width+l.width)%l.width }

func (l *timeline) bucket(start int64) *api.Bucket {
	if l.buckets[start] == nil {
		l.buckets[start] = &api.Bucket{Start: time.Unix(start, 0).UTC()}
	}
	return l.buckets[start]
}

func (l *timeline) widen() {
	narrow, wider := l.buckets, 2*l.width
	for _, width := range widths {
		if width > l.width {
			wider = width
			break
		}
	}
	l.width, l.buckets = wider, map[int64]*api.Bucket{}
	l.from, l.to = l.floor(l.from), l.floor(l.to)
	for start, old := range narrow {
		b := l.bucket(l.floor(start))
		b.Matches, b.Timeouts, b.Live = b.Matches+old.Matches, b.Timeouts+old.Timeouts, b.Live+old.Live
	}
}

// list returns every bucket from the first to the last, and their width.
func (l *timeline) list() ([]api.Bucket, int64) {
	buckets := []api.Bucket{}
	for start := l.from; l.buckets != nil && start <= l.to; start += l.width {
		buckets = append(buckets, *l.bucket(start))
	}
	return buckets, max(l.width, widths[0])
}
