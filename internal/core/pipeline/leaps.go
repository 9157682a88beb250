package pipeline

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
)

// Leap is an event of a file that is dated ahead of events after it, and has made them late. No record depends on it.
type Leap struct {
	File     int
	Position uint64
	Time     int64
	// Late is how many events would not have been late without it.
	Late uint64

	from int64 // the file's newest time before it
	far  bool
}

// leaps has each file's last steps forward that were longer than Time.OutOfOrderness.
type leaps struct {
	files []fileLeaps
	worst Leap
}

type fileLeaps struct {
	newest int64
	count  uint
	last   [16]Leap
}

func newLeaps(files int) leaps {
	return leaps{files: slices.Repeat([]fileLeaps{{newest: nanos.Dawn}}, files)}
}

// observe notes an event of a file that is not late. It reads the message only for a leap, since that is not in the cache.
func (l *leaps) observe(file int, m *plan.Message, at int64, slack time.Duration) {
	f := &l.files[file]
	if at <= f.newest {
		return
	}
	if at > nanos.Add(f.newest, int64(slack)) {
		f.last[f.count%uint(len(f.last))] = Leap{File: file, Position: m.Position, Time: at, from: f.newest}
		f.count++
	}
	f.newest = at
}

// blame counts a late event against the leap that went over it.
func (l *leaps) blame(file int, at int64, slack time.Duration) {
	f, reach := &l.files[file], nanos.Add(at, int64(slack))
	for i := range f.last[:min(f.count, uint(len(f.last)))] {
		if leap := &f.last[i]; leap.from <= reach && reach < leap.Time {
			leap.Late++
			leap.far = leap.far || leap.Time > nanos.Add(at, int64(time.Hour))
			if leap.Late > l.worst.Late {
				l.worst = *leap
			}
		}
	}
}

// WorstLeap returns the leap that has made the most events late, if it stands out from ordinary disorder.
func (p *Pipeline) WorstLeap() (leap Leap, found bool) {
	const many = 10
	leap = p.leaps.worst
	return leap, leap.Late >= many && (leap.far || 2*leap.Late > p.counts.Late) || leap.far && 2*leap.Late > p.counts.Late
}
