package engine

import (
	"slices"
	"time"

	"github.com/cepd/cepd/buffer"
)

// progress is how the frontier moved in the call under way. Workers pass deadlines when it suits them, and look
// up afterwards which message caused each.
type progress struct {
	frontier int64
	marks    []mark
}

type mark struct {
	frontier int64
	cause    int
}

func (p *progress) reach(frontier int64, cause int) {
	if frontier > p.frontier {
		p.frontier = frontier
		p.marks = append(p.marks, mark{frontier, cause})
	}
}

// causeOf returns the message at which the frontier reached a deadline.
func (p *progress) causeOf(deadline int64) int {
	at, _ := slices.BinarySearchFunc(p.marks, deadline, func(m mark, deadline int64) int {
		if m.frontier < deadline {
			return -1
		}
		return 1
	})
	if at == len(p.marks) {
		return 0
	}
	return p.marks[at].cause
}

// Watermark returns the time up to which all events have been matched, or the zero time before any has.
func (e *Engine) Watermark() time.Time {
	if e.progress.frontier == buffer.Dawn {
		return time.Time{}
	}
	return timeOf(e.progress.frontier - 1)
}
