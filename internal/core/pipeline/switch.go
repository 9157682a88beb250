package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/stage"
	"github.com/cepd/cepd/internal/core/state"
)

// Switch is Update that gives a warm-up's targets their warmed state, and reports the keys that are firing in it.
// The warm-up must have had the same last message, and be at their [Warmup.Meeting]. It is of no more use afterwards.
func (p *Pipeline) Switch(config plan.Config, w *Warmup) ([]record.Record, error) {
	next, err := p.compileUpdate(config)
	if err != nil {
		return nil, err
	}
	p.compiler.LearnSeen(w.p.compiler)
	p.meet(w.p)
	var adopting []string
	for _, r := range config.Rules {
		if slices.Contains(w.targets, r.ID) && !r.Paused && p.stages.MakeRoom(r, w.p.stages.Rule(r.ID), p.Frontier()) {
			adopting = append(adopting, r.ID)
		}
	}
	p.setPlan(next)
	p.run(false) // the alerts of the earlier versions end first
	renumber := p.renumbering(w.p)
	for _, id := range adopting {
		warmed := w.p.stages.Parts(id)
		for i, part := range p.stages.Parts(id) {
			p.err = cmp.Or(p.err, part.Adopt(warmed[i], renumber))
		}
	}
	p.budget.Growth += w.p.budget.Measured + w.p.budget.Growth
	p.countEntries()
	p.reportFiring(w.p, adopting)
	return p.catchUp(false), p.err
}

// meet moves the frontier up to that of a warm-up, which is further only if it has read events that this pipeline has not.
func (p *Pipeline) meet(warmed *Pipeline) {
	frontier := max(p.Frontier(), warmed.Frontier())
	if p.watermark.Newest() == nanos.Dawn { // or no silence would move time on from there
		state, _ := warmed.watermark.MarshalBinary() // it never fails
		p.err = cmp.Or(p.err, p.watermark.UnmarshalBinary(state))
		p.watermark.Force(frontier)
	} else if frontier > p.Frontier() {
		p.watermark.Force(frontier)
	}
	p.release(0)
	p.run(false)
}

// renumbering returns a function that gives a warm-up's events arrivals after all of this pipeline's so far. Those that still
// wait here are all later in time, so each rule's events stay in order. Calling it twice on an event does no harm.
func (p *Pipeline) renumbering(warmed *Pipeline) func(*event.Event) {
	messages, records := max(p.arrivals, warmed.arrivals), max(p.stages.Chain.Records, warmed.stages.Chain.Records)
	p.arrivals, p.stages.Chain.Records = messages+warmed.arrivals, records+warmed.stages.Chain.Records
	current := p.Plan()
	return func(e *event.Event) {
		if !e.IsRecord() && e.Arrival <= messages {
			e.Arrival += messages
		} else if e.IsRecord() && plan.NumberOf(e) <= records {
			e.Arrival = current.ArrivalOfRecord(plan.NumberOf(e) + records)
		}
	}
}

// reportFiring publishes the matches that began the alerts which some rules have adopted, oldest first.
func (p *Pipeline) reportFiring(warmed *Pipeline, ids []string) {
	type match struct {
		rule *stage.Rule
		*state.Entry
	}
	var matches []match
	for _, id := range ids {
		for _, e := range warmed.stages.Rule(id).Firing.Entries() {
			if e.State.Unreported != "" { // it is empty under report: false
				matches = append(matches, match{p.stages.Rule(id), e})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.State.Since, b.State.Since), strings.Compare(a.rule.Rule.ID, b.rule.Rule.ID), strings.Compare(a.Key(), b.Key()))
	})
	for _, m := range matches {
		if r := m.rule; p.publish(nil) {
			r.Counts.Matches++
			p.records = append(p.records, record.Record{Kind: record.KindMatch, Name: r.Rule.ID, JSON: []byte(m.State.Unreported), Shadow: r.Rule.Shadow})
			p.recordBytes.Add(int64(len(m.State.Unreported)))
		}
	}
}
