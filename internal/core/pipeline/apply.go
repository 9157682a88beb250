package pipeline

import (
	"slices"

	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/stage"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
)

// Apply takes the next batch of the input, and returns the records that it causes.
func (p *Pipeline) Apply(b *plan.Prepared) ([]record.Record, error) {
	if current := p.Plan(); b.Plan != current {
		b = current.Prepare(b.Messages)
	}
	p.stages[0].Count(b.Counters)
	var records []record.Record
	for i := range b.Items {
		m, item := &b.Messages[i], &b.Items[i]
		p.arrivals++
		p.counts.Messages++
		p.stalled = false
		if item.Ref.Routed != nil {
			item.Ref.Arrival = p.arrivals
		}
		if item.RepeatsIn != 0 {
			p.settleRepeatedHour(item)
		}
		switch {
		case item.Invalid:
			p.counts.Invalid++
			p.watermark.Interrupt()
			p.notice(i, &record.Invalid{Message: m, Reason: b.Errors[i]})
		case b.IDs != nil && p.isDuplicate(b.IDs[i], item.Time):
			p.counts.Duplicates++
			p.watermark.Interrupt()
			p.traceNotOffered(trace.Duplicate, i, p.progress.Frontier, item.Ref.Routed)
		default:
			if err := p.admit(i, m, item); err != nil {
				return nil, err
			}
		}
		if p.budget.count(item.Size) {
			records = p.enforceBudget(p.run(records, false), i)
		}
	}
	return p.run(records, false), nil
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

func (p *Pipeline) notice(cause int, body record.Body) {
	p.stages[0].Reporter.Add(record.Notice(cause, body))
}

// run runs one stage after another on the events that have been released, and appends the records of all of them.
func (p *Pipeline) run(records []record.Record, ended bool) []record.Record {
	for _, s := range p.stages {
		p.results = s.Run(p.results, ended)
	}
	records = p.encode(records, p.results)
	for _, s := range p.stages {
		s.Reporter.Release()
	}
	clear(p.results)
	p.results = p.results[:0]
	p.progress.Reset()
	return records
}

// minParallelRecords is the work below which starting goroutines costs more than it saves.
const minParallelRecords = 64

func (p *Pipeline) encode(records []record.Record, results []*record.Result) []record.Record {
	if p.tracer != nil {
		return p.explain(records, results)
	}
	before, shares := len(records), len(p.encoders)
	records = slices.Grow(records, len(results))[:before+len(results)]
	stage.Each(shares, len(results) >= minParallelRecords, func(share int) {
		for i := len(results) * share / shares; i < len(results)*(share+1)/shares; i++ {
			records[before+i] = p.encoders[share].Encode(results[i])
		}
	})
	return records
}
