package stage

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// Set is all the stages of a pipeline. It is for one goroutine, and keeps none of its own between calls.
type Set struct {
	// Stages are numbered as a plan's. One that a later plan has no use for stays, with no rules.
	Stages []*Stage
	// Rules has those of all stages, by id.
	Rules []*Rule
	// Chain runs the stages after the first.
	Chain Chain

	shared   atomic.Pointer[[]*Stage] // Stages, for other goroutines
	ids      *state.IDs
	clock    operator.Clock
	results  []*record.Result
	redacted redact.Paths // the plan's Config.Redact
}

// NewSet returns a set that needs [Set.SetPlan] before it runs.
func NewSet(workers int, progress *record.Progress, ids *state.IDs, interrupted *atomic.Bool) *Set {
	first := newStage(workers, progress, ids, interrupted)
	return &Set{Stages: []*Stage{first}, Chain: Chain{progress: progress, interrupted: interrupted}, ids: ids}
}

// First returns the stage of the rules that read no others.
func (s *Set) First() *Stage { return s.Stages[plan.FirstStage] }

// Run does the queued tasks and passes the deadlines that are due. It hands the results to publish in order, some at
// a time, and stops if that returns false. They are valid during the call.
func (s *Set) Run(ended bool, publish func([]*record.Result) bool) {
	for done, ok := false, true; !done && ok; {
		first := s.First()
		s.results = first.run(s.results, ended)
		done = first.horizon == record.End
		if len(s.Stages) == 1 {
			ok = publish(s.results)
		} else {
			ok = s.Chain.run(s.results, first.horizon, ended, publish)
		}
		first.Reporter.Release()
		clear(s.results)
		s.results = s.results[:0]
	}
}

// EndInput comes before time runs on past the source's end. A match that waits for its key's next row must then come out
// while the rules that read it still have their windows, frames and attempts.
func (s *Set) EndInput(end int64) {
	if len(s.Stages) == 1 {
		return
	}
	known := map[*Rule]int64{}
	for _, r := range s.Rules {
		part := r.Rule.Part
		if part == nil || part.Match == nil || part.Match.Within > 0 || !s.Chain.plan.IsRead(rule.Feed{Rule: r.Rule.ID, Kind: "match"}) {
			continue
		}
		last := s.lastOffer(r, end, known)
		for _, shard := range r.shards {
			shard.EndInput(last)
		}
	}
}

// lastOffer returns a time after which a rule is offered nothing, given the source's end. known has the answers so far.
func (s *Set) lastOffer(r *Rule, end int64, known map[*Rule]int64) int64 {
	if last, found := known[r]; found {
		return last
	}
	last := end
	for _, feed := range r.Rule.Feeds {
		if input := s.Rule(feed.Rule); input != nil {
			last = max(last, nanos.Add(s.lastOffer(input, end, known), int64(input.Rule.LongestWait(feed))))
		}
	}
	known[r] = last
	return last
}

// Count adds what the classes' fields, filters and keys have made of events.
func (s *Set) Count(counters []plan.ClassCounters) { count(s.Stages, counters) }

func count(stages []*Stage, counters []plan.ClassCounters) {
	for _, c := range counters {
		stage := stages[c.Class.Stage]
		if c.Rule == "" {
			stage.classes[c.Class.Name].Add(c.Counters)
		} else if at, found := slices.BinarySearchFunc(stage.Rules, c.Rule, func(r *Rule, id string) int { return strings.Compare(r.Rule.ID, id) }); found {
			stage.Rules[at].offset.Add(c.Counters)
		}
	}
}

// SetClock has the workers estimate what each rule costs. No record depends on the clock.
func (s *Set) SetClock(clock operator.Clock) {
	s.clock = clock
	for _, stage := range s.Stages {
		for _, w := range stage.workers {
			w.Meter.Clock = clock
		}
	}
}

// Trace has the set explain a key of one of its rules. It must have one worker.
func (s *Set) Trace(p *plan.Plan, r *Rule, key string) *operator.Tracer {
	r.stage.Reporter.Tracing = true
	tracer := r.stage.workers[0].Trace(p, r.Rule, key)
	s.Chain.traced, s.Chain.tracer = nil, nil
	if r.stage != s.First() {
		s.Chain.traced, s.Chain.tracer = r, tracer
	}
	if r.Rule.Feature != nil {
		s.Chain.timed = s.Stages[plan.FeatureStage:]
	}
	return tracer
}

// IsRouted reports whether one of an event's routes leads to the rule.
func (r *Rule) IsRouted(routes []plan.Route) bool {
	for _, route := range routes {
		if route.Class == r.class.Index && route.Start != plan.FilterFailed {
			return true
		}
	}
	return false
}

// InChain reports whether the rule is a feature or reads other rules.
func (r *Rule) InChain() bool { return r.Rule.Feature != nil || r.Rule.ReadsRules() }
