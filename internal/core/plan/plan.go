// Package plan compiles an engine's settings and rules to a [Plan], and uses that to prepare messages: it scans each,
// finds its time, and routes it to the keys of the rules that can use it. It keeps no state between messages.
//
// Package engine exports Config, its parts and Message, so their exported fields and methods are promised.
package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/logline"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// Plan is a compiled Config. It is immutable but for the entries of its Lists, so batches can be prepared while the engine applies another.
type Plan struct {
	Config Config
	// Stages has only FirstStage, unless there are features or rules that read others.
	Stages []*Stage
	// Classes has those of all stages, in the order in which they take an event.
	Classes []*Class
	// ChainReadsSource says that a stage after the first takes the source's events, and ChainTakesLate also late ones.
	ChainReadsSource, ChainTakesLate bool
	Lists                            *cond.Lists
	// Fields are those that the settings and the running rules read.
	Fields []*event.Field

	rules map[string]*rule.Compiled // by id, with the inner parts of queries
	// early is routed to by Prepare. deferred needs features for that, so the chain does it. readers take records.
	early, deferred *classSet
	readers         map[rule.Feed]*classSet

	parser              logline.Parser // nil for JSON
	time                *timeExtractor
	lastYears           *atomic.Pointer[[]int64] // the Compiler's
	dedupe, partitionBy *cond.Expr               // either may be nil
	readsEnvelope       bool
	unseen              unseen
	preparers           sync.Pool
	abandoned           atomic.Bool
}

// Compiler makes the successive plans of one engine. They share a schema, so events scanned under one can be read under the next.
type Compiler struct {
	schema          *event.Schema
	cond            *cond.Compiler
	seen, seenTwice sightings[*event.Field]
	seenSecrets     sightings[string]
	// The rules of the last plan, by id, and the limits and time fields that they were compiled under.
	rules  map[string]*rule.Compiled
	limits pattern.Limits
	times  []string
	lists  *cond.Lists // of the last plan
	// lastYears has the last stamps without a year that were applied.
	lastYears atomic.Pointer[[]int64]
}

// NewCompiler returns a compiler that has made no plan yet.
func NewCompiler() *Compiler {
	schema := event.NewSchema()
	return &Compiler{
		schema: schema, cond: cond.NewCompiler(schema),
		seen: sightings[*event.Field]{}, seenTwice: sightings[*event.Field]{}, seenSecrets: sightings[string]{},
	}
}

// Compile returns a plan, or all the problems of config. A rule that is unchanged since the last plan is not compiled again.
func (c *Compiler) Compile(config Config) (*Plan, error) {
	if l := config.Limits; min(l.EventBytes, l.EventDepth, l.Attempts) <= 0 || min(l.BufferBytes, l.StateBytes) <= 0 {
		return nil, errors.New("limits: each must be above zero; start from DefaultConfig")
	}
	if config.Input.EventsAt != "" && len(config.Files) > 0 {
		return nil, errors.New("eventsAt: it is for streams; make a message of each event of a file")
	}
	p := &Plan{Config: config, Lists: rule.ByName(config.Lists), lastYears: &c.lastYears}
	errs := c.compileSettings(p)
	rules, times := make([]*rule.Compiled, len(config.Rules)), TimeFields(config.Time)
	for i := range config.Rules {
		r := &config.Rules[i]
		compiled, problems := c.compileRule(r, config.Limits.Pattern, times)
		problems = slices.Concat(problems, compiled.CheckLists(config.Lists))
		errs = append(errs, errorsOf(problems, "rule %q: ", r.ID)...)
		rules[i] = compiled
	}
	slices.SortFunc(rules, compareIDs)
	byID := make(map[string]*rule.Compiled, len(rules))
	for _, r := range rules {
		if byID[r.ID] != nil {
			errs = append(errs, fmt.Errorf("rule %q: two rules have this id", r.ID))
		}
		byID[r.ID] = r
	}
	if len(errs) == 0 {
		errs = checkTogether(rules, config.Partition)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	for _, r := range rules {
		for _, part := range r.Parts() {
			byID[part.ID] = part
		}
	}
	rules = slices.SortedFunc(maps.Values(byID), compareIDs)
	c.rules, c.limits, c.times, p.rules = byID, config.Limits.Pattern, times, byID
	p.Lists.SetEntries(config.entries, c.lists)
	c.lists, p.Config.entries = p.Lists, cond.Entries{} // the lists have them, also when they change
	p.placeRules(rules, c.cond)
	c.collectFields(p, rules)
	return p, nil
}

func compareIDs(a, b *rule.Compiled) int { return strings.Compare(a.ID, b.ID) }

// ReadsList reports whether a rule that runs reads a list.
func (p *Plan) ReadsList(name string) bool {
	return slices.ContainsFunc(p.Classes, func(c *Class) bool {
		return slices.ContainsFunc(c.Rules, func(r *rule.Compiled) bool { return r.ReadsList(name) })
	})
}

// checkTogether returns the problems that depend on what the rules read of each other.
func checkTogether(rules []*rule.Compiled, partition Partition) (errs []error) {
	problems := rule.CheckCompiled(rules)
	if len(problems) == 0 {
		problems = partition.checkAll(rules)
	}
	for _, id := range slices.Sorted(maps.Keys(problems)) {
		errs = append(errs, errorsOf(problems[id], "rule %q: ", id)...)
	}
	return errs
}

func (c *Compiler) compileSettings(p *Plan) []error {
	var inputProblems, timeProblems, dedupeProblems, partitionProblems []pattern.Problem
	p.parser, inputProblems = p.Config.Input.compile()
	p.time, timeProblems = compileTime(p.Config.Time, c.schema, c.cond)
	if p.Config.Input == (Input{Format: logline.Text}) && p.Config.Time.Field == "" {
		p.time.missing = errNoTimeInText
	}
	p.time.secret = p.time.reads(p.Config.Redact)
	p.dedupe, dedupeProblems = p.Config.Dedupe.compile(c.cond)
	p.partitionBy, partitionProblems = p.Config.Partition.compile(c.cond)
	return slices.Concat(errorsOf(inputProblems, ""), errorsOf(timeProblems, "time."), errorsOf(dedupeProblems, "dedupe."), errorsOf(partitionProblems, "partitions."))
}

func (c *Compiler) compileRule(r *rule.Rule, limits pattern.Limits, times []string) (*rule.Compiled, []pattern.Problem) {
	if last := c.rules[r.ID]; last != nil && limits == c.limits && slices.Equal(times, c.times) &&
		(rule.IsCopy(r, &last.Given) || reflect.DeepEqual(r, &last.Given)) {
		return last, nil
	}
	return rule.CompileWithTimes(*r, c.cond, limits, times)
}

func errorsOf(problems []pattern.Problem, prefix string, args ...any) (errs []error) {
	for _, p := range problems {
		errs = append(errs, fmt.Errorf("%s%w", fmt.Sprintf(prefix, args...), p))
	}
	return errs
}

// collectFields works out what the scanner must pick out of each message.
func (c *Compiler) collectFields(p *Plan, rules []*rule.Compiled) {
	p.Fields = slices.Clone(p.time.fields())
	for _, x := range []*cond.Expr{p.time.expression, p.dedupe, p.partitionBy} {
		if x != nil {
			p.Fields = append(p.Fields, x.Fields()...)
			p.readsEnvelope = p.readsEnvelope || x.ReadsSubject() || x.ReadsHeaders()
		}
	}
	for _, r := range rules {
		if !r.Paused {
			p.Fields = append(p.Fields, r.EventFields...)
			p.readsEnvelope = p.readsEnvelope || r.ReadsSubject || r.ReadsHeaders
		}
	}
	slices.SortFunc(p.Fields, func(a, b *event.Field) int { return a.Slot() - b.Slot() })
	p.Fields = slices.Compact(p.Fields)
	c.seekUnseen(p)
}
