// Package pipeline is the implementation of package engine, which documents its methods for users. cepd's own packages
// use it directly where they need more than that API promises.
//
// An event's way starts at [Pipeline.Apply]: package plan has scanned and routed it, it waits in the buffer until the
// watermark reaches it, the stages turn it into results, and the encoders turn those into records.
//
// Package engine exports Status, Image and Snapshot, so their exported fields and methods are promised.
package pipeline

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/stage"
	"github.com/cepd/cepd/internal/core/state"
)

// Pipeline matches the events of one source.
type Pipeline struct {
	compiler *plan.Compiler
	plan     atomic.Pointer[plan.Plan]
	config   *plan.Config // the plan's

	arrivals      uint64     // counts the messages since the input began
	recentIDs     *state.Map // for Config.Dedupe
	watermark     *buffer.Watermark
	stalled       bool
	buffered      waiting
	bufferedBytes int64
	nearlyFull    int64    // see bufferLimits
	givenUp       []uint64 // the arrivals of the events that the last snapshot has and a full buffer has given up since
	stale         staleRoutes
	progress      record.Progress
	earliest      int64 // the least time of an event that was not late, or nanos.Never

	stages   *stage.Set
	expected expectedKeys
	encoders []*record.Encoder // one for each worker

	records     []record.Record // of the current call, since the last flush
	from        []int           // the current batch's From, by which the causes of records become messages again
	recordBytes atomic.Int64
	flush       func([]record.Record) error
	interrupted atomic.Bool
	err         error

	// These are nil unless the pipeline explains a key.
	traced   *stage.Rule
	tracer   *operator.Tracer
	observer Observer

	// warming says that the pipeline is a warm-up's.
	warming bool

	budget    budget
	storeIDs  state.IDs
	snapshot  *Snapshot    // the last one
	entries   atomic.Int64 // in all stores, as of the last check of the budget
	countedAt uint64       // the arrivals when entries was set
	cutBuffer atomic.Pointer[keyed.CutBuffer]

	leaps  leaps
	counts Status // only its counters are kept up
}

// New returns a pipeline with no state.
func New(config plan.Config) (*Pipeline, error) {
	p := &Pipeline{compiler: plan.NewCompiler(), config: &plan.Config{}, progress: record.Progress{Frontier: nanos.Dawn, InputEnd: nanos.Never}, earliest: nanos.Never}
	first, err := p.compiler.Compile(config)
	if err != nil {
		return nil, err
	}
	workers := min(cmp.Or(max(0, config.Workers), runtime.GOMAXPROCS(0)), keyed.Groups)
	p.stages = stage.NewSet(workers, &p.progress, &p.storeIDs, &p.interrupted)
	p.encoders = make([]*record.Encoder, workers)
	p.watermark = buffer.NewWatermark(watermarkConfig(&config))
	p.leaps = newLeaps(len(config.Files))
	p.forgetIDs()
	p.setPlan(first)
	return p, nil
}

// Update changes the settings between two messages.
func (p *Pipeline) Update(config plan.Config) ([]record.Record, error) {
	next, err := p.compileUpdate(config)
	if err != nil {
		return nil, err
	}
	p.setPlan(next)
	return p.catchUp(false), p.err
}

func (p *Pipeline) compileUpdate(config plan.Config) (*plan.Plan, error) {
	if p.config.FixedRules || p.tracer != nil {
		return nil, errors.New("the engine was made with FixedRules")
	}
	config.Source, config.Files, config.FixedRules, config.Workers = p.config.Source, p.config.Files, false, p.config.Workers
	return p.compiler.Compile(plan.WithEntries(config, p.Entries()))
}

func (p *Pipeline) setPlan(next *plan.Plan) {
	old := p.config
	p.config = &next.Config
	_, p.nearlyFull = bufferLimits(&p.config.Limits)
	replaced := p.plan.Swap(next)
	if replaced != nil {
		replaced.Abandon()
	}
	p.stages.SetPlan(next)
	p.expected = newExpectedKeys(p.config.Rules)
	p.beginCoverage()
	for i := range p.encoders {
		p.encoders[i] = record.NewEncoder(next)
	}
	if !rule.SameExpression(old.Dedupe.By, p.config.Dedupe.By) {
		p.forgetIDs()
	} else if old.Dedupe.For != p.config.Dedupe.For {
		p.recentIDs.Expire(p.progress.Frontier)
		p.recentIDs.Reschedule()
	}
	p.watermark.Reconfigure(watermarkConfig(p.config), !slices.Equal(old.Time.Lanes, p.config.Time.Lanes))
	next.Reroute(p.buffered.All())
	p.stale = staleRoutes{}
}

func (p *Pipeline) forgetIDs() {
	p.recentIDs = state.NewMap(p.storeIDs.Next(), func(v *state.Value) int64 { return nanos.Add(v.Since, int64(p.config.Dedupe.For)) })
}

func watermarkConfig(config *plan.Config) buffer.Config {
	c := buffer.Config{OutOfOrderness: config.Time.OutOfOrderness, Idle: config.Time.Idle, StallAfter: config.Time.StallAfter, Lanes: len(config.Files)}
	if len(config.Files) == 0 {
		c.Stream, c.Lanes = true, len(config.Time.Lanes)
	}
	return c
}

// Plan returns the current plan. Any goroutine may call it.
func (p *Pipeline) Plan() *plan.Plan { return p.plan.Load() }
