// Package engine turns rules, events and the passing of time into records.
//
// It does no I/O and reads no clock: its records are a function of the calls made to it, and do not depend on how
// messages are batched or on the number of workers. A message is scanned and routed by [Engine.Prepare], waits in a
// buffer until the watermark reaches it, and is offered to the rules by the worker that owns its key.
//
// Most programs need only [DefaultConfig], [New], [Engine.Process], and [Engine.Silence] or [Engine.End] to move time
// when no message does. The rest is for those that also:
//
//   - edit rules while they run: [Engine.Update], [Rule.Validate];
//   - survive a restart: [Engine.Snapshot], [Restore], [Engine.Gap];
//   - read on several goroutines, or from several files: [Engine.Prepare], [Engine.TimeOf], [Engine.EndFile];
//   - split a source among engines: [Partition], [Redistribute];
//   - show what is going on: [Engine.Status], [Engine.Inspect], [Engine.Steps], [NewExplainer].
package engine

import (
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
)

// Engine matches the events of one source. One goroutine at a time may use it, except for Prepare, TimeOf and Reserve.
// It keeps no goroutine between calls, so there is nothing to close.
type Engine struct {
	config   Config
	schema   *event.Schema
	compiler *cond.Compiler
	plan     atomic.Pointer[plan]
	rules    []*rule // by id
	seen     map[*event.Field]*atomic.Bool

	arrivals  uint64 // messages since the input began
	recentIDs *ledger
	watermark *buffer.Watermark
	stalled   bool
	waiting   buffer.Queue[ticket]
	// waitingBytes is the logical size of the events in waiting.
	waitingBytes int64
	progress     progress
	budget       budget

	voice    voice
	workers  []*worker
	owners   [keyGroups]*worker
	reporter reporter
	tracer   *tracer // nil unless it explains

	stores   uint64       // how many stores have been given an id
	snapshot *Snapshot    // the last
	keys     atomic.Int64 // as of the last look at the budget
	room     atomic.Pointer[keyed.Room]

	messages, late, invalid, duplicates, forced uint64
}

// rule is a compiled rule and what it keeps between events. It lasts as long as its id does.
type rule struct {
	*compiledRule
	heading heading

	// A paused rule has none of these.
	space   *space
	runners []*runner // by worker
	runsID  uint64

	overflows, suppressed, firing *ledger

	// offset makes the tallies of its space and runners the rule's own, which do not start anew with those.
	offset tally
	counts ruleCounts
}

// New returns an engine with no state.
func New(config Config) (*Engine, error) {
	e := &Engine{schema: event.NewSchema(), seen: map[*event.Field]*atomic.Bool{}}
	e.compiler = cond.NewCompiler(e.schema)
	e.config = Config{Source: config.Source, Files: config.Files, FixedRules: config.FixedRules, Workers: config.Workers}
	e.progress.frontier = buffer.Dawn
	e.watermark = buffer.NewWatermark(watermarkConfig(config))
	e.reporter = reporter{writer: writer{voice: &e.voice}, engine: e, due: nanos.Never}
	e.recentIDs = e.newLedger(func(n *note) int64 { return nanos.Add(n.since, int64(e.config.Dedupe.For)) })
	workers := config.Workers
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	for i := range min(workers, keyGroups) {
		e.workers = append(e.workers, newWorker(e, i))
	}
	for group := range e.owners {
		e.owners[group] = e.workers[group%len(e.workers)]
	}
	g, err := e.compile(config)
	if err != nil {
		return nil, err
	}
	e.adopt(g)
	return e, nil
}

func watermarkConfig(config Config) buffer.Config {
	c := buffer.Config{OutOfOrderness: config.Time.OutOfOrderness, Idle: config.Time.Idle, Lanes: len(config.Files)}
	if len(config.Files) == 0 {
		c.Stream, c.Lanes = true, len(config.Time.Lanes)
	}
	return c
}

// Fields returns the names of the top-level fields that the rules and the settings read or redact, sorted.
// A program that makes events from another format can tell by them which of its columns matter, and how they are spelled.
func (e *Engine) Fields() []string {
	var names []string
	for _, field := range e.plan.Load().fields {
		if path := field.Path(); len(path) > 0 {
			names = append(names, path[0])
		}
	}
	for _, path := range e.config.Redact {
		top, _, _ := strings.Cut(path, ".")
		names = append(names, top, path) // a path also meets a key that holds dots
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *Engine) ruleByID(id string) *rule {
	if at, found := slices.BinarySearchFunc(e.rules, id, func(r *rule, id string) int { return strings.Compare(r.ID, id) }); found {
		return e.rules[at]
	}
	return nil
}
