package cond

import (
	"slices"
	"strings"
	"weak"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/nfa"
)

// attempt is the one History whose folds are carried over, since it is immutable and tells what it grew from.
type attempt = nfa.Attempt[*event.Event]

const (
	// longStep is how many events a step must have for its folds to be carried over.
	longStep = 16
	// keepEvery is how many events a fold must have taken to be kept again. Keeping costs as much as taking several.
	keepEvery = 8
	// generationSize bounds each of the two generations of partial folds, at about 5 MiB.
	generationSize = 1 << 15
	// maxKeptText is the longest text that a kept partial fold may have as its value.
	maxKeptText = 256
	// maxSummaries bounds the summaries of shared runs, at about 12 MiB.
	maxSummaries = 1 << 17
)

// runningFolds is an Env's cache of partial folds. It lies beside the attempts, which therefore do not grow, and it
// keeps none of them alive. Losing it changes no result.
type runningFolds struct {
	// The folds have read this revision of these lists.
	lists    weak.Pointer[Lists]
	revision uint64
	// When recent is full it becomes older, so a partial fold goes once it has not been used for a generation.
	recent, older map[foldKey]cached[partial]
	shared        map[foldKey]cached[*suffixes]
	summaries     int // in shared

	path   []*attempt
	events []*event.Event
}

// foldKey names a fold, and an attempt by its first and last event. Attempts can have both in common.
type foldKey struct {
	fold        *node
	first, last uint64
}

type cached[T any] struct {
	of    weak.Pointer[attempt]
	value T
}

func keyOf(f *fold, a *attempt) foldKey { return foldKey{f.root, a.First().Arrival, a.Last().Arrival} }

func isLong(a *attempt, step int) bool {
	events := 0
	for a = a.Through(step); a != nil && events < longStep; a = a.Through(step) {
		prefix, _, shared := a.Split()
		a, events = prefix, events+1+shared
	}
	return events >= longStep
}

func (env *Env) runningFolds() *runningFolds {
	if env.folds == nil || env.folds.lists.Value() != env.Lists || env.folds.revision != env.Lists.Revision() {
		env.folds = &runningFolds{lists: weak.Make(env.Lists), revision: env.Lists.Revision(), recent: map[foldKey]cached[partial]{}}
	}
	return env.folds
}

// partialOf folds all of a step's events, from the longest prefix whose fold is known. It overwrites env.work and env.item.
func (r *runningFolds) partialOf(env *Env, f *fold, a *attempt) partial {
	p, taken := partial{work: f.baseWork}, 0
	for at := a.Through(f.step); at != nil; at = at.Through(f.step) {
		if known, ok := r.find(f, at); ok {
			p = known
			break
		}
		r.path = append(r.path, at)
		at, _, _ = at.Split()
	}
	for i, at := range slices.Backward(r.path) {
		_, shared, count := at.Split()
		if count > 0 {
			r.takeShared(env, f, &p, shared, count)
		}
		f.take(env, &p, at.Last())
		taken += count + 1
		// The prefix halfway is kept too, since the prefixes of an attempt may be asked about from the longest down.
		if (i == 0 || i == len(r.path)/2) && taken >= keepEvery && len(p.value.Text) <= maxKeptText {
			p.value.Text = strings.Clone(p.value.Text) // it may lie in a large event
			r.keep(keyOf(f, at), cached[partial]{weak.Make(at), p})
		}
	}
	r.path = emptied(r.path)
	return p
}

func (r *runningFolds) find(f *fold, a *attempt) (p partial, ok bool) {
	key := keyOf(f, a)
	if c, ok := r.recent[key]; ok && c.of.Value() == a {
		return c.value, true
	}
	if c, ok := r.older[key]; ok && c.of.Value() == a {
		r.keep(key, c)
		return c.value, true
	}
	return partial{}, false
}

func (r *runningFolds) keep(key foldKey, c cached[partial]) {
	if len(r.recent) >= generationSize {
		r.older, r.recent = r.recent, map[foldKey]cached[partial]{}
	}
	r.recent[key] = c
}

// takeShared adds the last count events of a run that attempts share.
func (r *runningFolds) takeShared(env *Env, f *fold, p *partial, run *attempt, count int) {
	if count >= longStep && count <= maxSummaries && r.suffixesOf(env, f, run, count).addTo(env, f, p, count) {
		return
	}
	for _, e := range slices.Backward(r.lastEvents(run, count)) {
		f.take(env, p, e)
	}
	r.events = emptied(r.events)
}

// suffixesOf returns the summaries of a run, back to count events if it can.
func (r *runningFolds) suffixesOf(env *Env, f *fold, run *attempt, count int) *suffixes {
	if r.shared == nil || r.summaries > maxSummaries {
		r.shared, r.summaries = map[foldKey]cached[*suffixes]{}, 0
	}
	key := keyOf(f, run)
	c := r.shared[key]
	if c.of.Value() != run {
		c = cached[*suffixes]{weak.Make(run), &suffixes{}}
		r.shared[key] = c
		r.summaries += longStep
	}
	s := c.value
	if !s.ended && len(s.summaries) < count {
		for events := r.lastEvents(run, count); !s.ended && len(s.summaries) < count; r.summaries++ {
			s.extend(env, f, events[len(s.summaries)])
		}
		r.events = emptied(r.events)
	}
	return s
}

// lastEvents returns the last events of a run in r.events, the last first.
func (r *runningFolds) lastEvents(run *attempt, count int) []*event.Event {
	for ; len(r.events) < count; run = run.Prefix() {
		r.events = append(r.events, run.Last())
	}
	return r.events
}
