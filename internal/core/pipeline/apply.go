package pipeline

import (
	"cmp"
	"errors"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
)

// Apply takes the next batch of the input, and returns the records that it causes.
func (p *Pipeline) Apply(b *plan.Prepared) ([]record.Record, error) {
	if current := p.Plan(); b.Plan != current || b.Revision < p.stale.revision || !b.YearsHold() {
		b = current.Prepare(b.Messages)
	}
	if b.Plan == nil {
		p.err = cmp.Or(p.err, ErrInterrupted)
		return nil, p.err
	}
	p.stages.Count(b.Counters)
	b.Plan.KeepYears(b.Years)
	p.from = b.From
	defer func() { p.from = nil }()
	for i := range b.Items {
		m, item := &b.Split[i], &b.Items[i]
		if item.Invalid && errors.Is(b.Errors[i], plan.ErrNoEvents) { // it ends a silence all the same
			p.watermark.SetAside(item.Stamp)
			p.afterSetAside(i)
			continue
		}
		p.arrivals++
		p.counts.Messages++
		if item.Ref.Routed != nil {
			item.Ref.Arrival = p.arrivals
		}
		if item.RepeatsIn != 0 {
			p.settleRepeatedHour(item)
		}
		switch {
		case item.Invalid:
			p.counts.Invalid++
			p.notice(i, &record.Invalid{Message: m, Reason: b.Errors[i]})
			p.watermark.SetAside(item.Stamp)
			p.afterSetAside(i)
		case b.IDs != nil && p.isDuplicate(b.IDs[i], item.Time):
			p.counts.Duplicates++
			p.traceNotOffered(trace.Duplicate, i, p.progress.Frontier, item.Ref.Routed)
			p.watermark.ObserveDuplicate(item.Time, item.Stamp)
			p.afterSetAside(i)
		default:
			if err := p.admit(i, m, item); err != nil {
				return nil, err
			}
		}
		if p.budget.count(item.Size) {
			p.run(false)
			p.enforceBudget(i)
		}
	}
	b.Release()
	p.run(false)
	return p.takeRecords(), p.err
}

// isDuplicate reports whether an id has been seen, and remembers it.
func (p *Pipeline) isDuplicate(id string, time int64) bool {
	if id == "" {
		return false
	}
	p.recentIDs.Expire(p.progress.Frontier)
	if p.recentIDs.Get(id) != nil {
		return true
	}
	p.recentIDs.Put(id, state.Value{Since: max(time, p.progress.Frontier)})
	p.budget.Growth += state.ValueBytes(id)
	return false
}

// forgetID lets an event that has been given up be sent again.
func (p *Pipeline) forgetID(e *event.Event) {
	if seen := p.recentIDs.Get(p.Plan().IDOf(e)); seen != nil && seen.State.Since == e.Time {
		p.recentIDs.Remove(seen)
	}
}

func (p *Pipeline) notice(cause int, body record.Body) {
	p.stages.First().Reporter.Add(record.Notice(cause, body))
}
