// Package engine turns rules, events and the passing of time into records.
//
// It does no I/O and reads no clock: its records are a function of the calls made to it, and do not depend on how
// messages are batched or on the number of workers. A message is scanned and routed by [Engine.Prepare], waits in a
// buffer until the watermark reaches it, and is offered to the rules by the worker that owns its key.
package engine

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/cond"
	"github.com/cepd/cepd/internal/event"
)

// Engine matches the events of one source. One goroutine at a time may use it, except for Prepare and TimeOf.
// It keeps no goroutine between calls, so there is nothing to close.
type Engine struct {
	config   Config
	schema   *event.Schema
	compiler *cond.Compiler
	plan     atomic.Pointer[plan]
	rules    []*rule // by id
	spaces   map[string]*space
	seen     map[*event.Field]*atomic.Bool

	watermark *buffer.Watermark
	waiting   buffer.Queue[*arrival]
	// waitingBytes is the logical size of the events in waiting.
	waitingBytes int64
	progress     progress

	workers  []*worker
	reporter reporter

	messages, late, invalid, forced uint64
}

// rule is a compiled rule and what it keeps between events.
type rule struct {
	*compiledRule
	version int
	heading heading
	space   *space
	runners []*runner // by worker
	reports reports
}

// New returns an engine with no state.
func New(config Config) (*Engine, error) {
	if config.Workers <= 0 {
		config.Workers = runtime.GOMAXPROCS(0)
	}
	if l := config.Limits; min(l.EventBytes, l.EventDepth, l.Attempts) <= 0 || l.BufferBytes <= 0 {
		return nil, errors.New("limits: each must be above zero; start from DefaultConfig")
	}
	e := &Engine{config: config, schema: event.NewSchema(), spaces: map[string]*space{}, seen: map[*event.Field]*atomic.Bool{}}
	e.compiler = cond.NewCompiler(e.schema)
	e.reporter = reporter{writer: newWriter(config), progress: &e.progress, attemptLimit: config.Limits.Attempts}
	for range min(config.Workers, keyGroups) {
		e.workers = append(e.workers, newWorker(e, len(e.workers)))
	}
	timing, problems := compileTime(config.Time, e.schema, e.compiler)
	if len(problems) > 0 {
		return nil, fmt.Errorf("time.%w", problems[0])
	}
	if err := e.addRules(config.Rules); err != nil {
		return nil, err
	}
	e.watermark = buffer.NewWatermark(watermarkConfig(config))
	e.progress.frontier = buffer.Dawn
	e.plan.Store(e.makePlan(timing))
	return e, nil
}

func watermarkConfig(config Config) buffer.Config {
	c := buffer.Config{OutOfOrderness: config.Time.OutOfOrderness, Idle: config.Time.Idle, Lanes: len(config.Files)}
	if len(config.Files) == 0 {
		c.Stream, c.Lanes = true, len(config.Time.Lanes)
	}
	return c
}

func (e *Engine) addRules(rules []Rule) error {
	var errs []error
	for _, r := range slices.SortedFunc(slices.Values(rules), func(a, b Rule) int { return strings.Compare(a.ID, b.ID) }) {
		compiled, problems := compileRule(r, e.compiler, e.config.Limits.Pattern)
		for _, p := range problems {
			errs = append(errs, fmt.Errorf("rule %q: %w", r.ID, p))
		}
		if len(e.rules) > 0 && e.rules[len(e.rules)-1].ID == r.ID {
			errs = append(errs, fmt.Errorf("rule %q: two rules have this id", r.ID))
		}
		if len(problems) == 0 {
			e.rules = append(e.rules, e.newRule(compiled))
		}
	}
	return errors.Join(errs...)
}

func (e *Engine) newRule(compiled *compiledRule) *rule {
	name := compiled.spaceName()
	if e.spaces[name] == nil {
		e.spaces[name] = newSpace(len(e.workers))
	}
	r := &rule{compiledRule: compiled, version: 1, space: e.spaces[name]}
	r.heading = newHeading(r)
	r.reports = e.reporter.newReports(r)
	for _, w := range e.workers {
		r.runners = append(r.runners, w.newRunner(r))
	}
	return r
}

// Fields returns the names of the top-level fields that the rules and the time settings read, sorted.
func (e *Engine) Fields() []string {
	var names []string
	for _, field := range e.plan.Load().fields {
		if path := field.Path(); len(path) > 0 {
			names = append(names, path[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
