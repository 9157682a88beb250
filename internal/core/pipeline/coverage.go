package pipeline

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// A rule covers the event time from the earliest event that its pipeline has taken, or from the frontier at which it
// started if that is later. No event that is still to come can be before that frontier, so coverage does not depend on batches.

// CoverFrom says that the pipeline sees every event from a time on, which is before all so far.
func (p *Pipeline) CoverFrom(time int64) {
	p.earliest = time
	for _, r := range p.stages.Rules {
		if !r.Rule.Paused {
			r.CoveredSince = min(r.CoveredSince, time)
		}
	}
}

// CoveredSince returns the time from which a rule has seen every event, or the zero time.
func (p *Pipeline) CoveredSince(ruleID string) time.Time {
	if r := p.stages.Rule(ruleID); r != nil && r.CoveredSince != nanos.Never {
		return nanos.Time(r.CoveredSince)
	}
	return time.Time{}
}

// beginCoverage is for the rules that have just started.
func (p *Pipeline) beginCoverage() {
	for _, r := range p.stages.Rules {
		if !r.Rule.Paused && r.CoveredSince == nanos.Never {
			r.CoveredSince = max(p.earliest, p.progress.Frontier)
		}
	}
}

// mergeCoverage gives the rules the earliest coverage of any partition, since all partitions begin at one position.
func (p *Pipeline) mergeCoverage(from *Pipeline) {
	p.earliest = min(p.earliest, from.earliest)
	for i, r := range p.stages.Rules {
		r.CoveredSince = min(r.CoveredSince, from.stages.Rules[i].CoveredSince)
	}
}

// restoreCoverage lets the rules of an image that has no coverage begin theirs at its newest event.
func (p *Pipeline) restoreCoverage(h head) {
	if h.Earliest != nil {
		p.earliest = *h.Earliest
	} else if p.watermark.Newest() != nanos.Dawn {
		p.earliest = p.watermark.Newest()
	}
	for i, r := range p.stages.Rules {
		if since := h.Rules[i].CoveredSince; since != nil {
			r.CoveredSince = *since
		}
	}
	p.beginCoverage()
}

// known returns nil for a time that is nanos.Never.
func known(time int64) *int64 {
	if time == nanos.Never {
		return nil
	}
	return &time
}
