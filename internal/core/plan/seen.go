package plan

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
)

// This file notes what events have had, so that a name which meets nothing can be reported.

// sought is something that no event had shown when the plan was made.
type sought[T any] struct {
	what T
	seen *atomic.Bool
}

// sightings says what the events of all of a compiler's plans have shown.
type sightings[T comparable] map[T]*atomic.Bool

func (s sightings[T]) has(what T) bool { return s[what] != nil && s[what].Load() }

// seek returns those of all that are still to be seen.
func (s sightings[T]) seek(all []T) (left []sought[T]) {
	for _, what := range all {
		if s[what] == nil {
			s[what] = new(atomic.Bool)
		}
		if !s.has(what) {
			left = append(left, sought[T]{what, s[what]})
		}
	}
	return left
}

// unseen is what a plan looks out for.
type unseen struct {
	fields, twice []sought[*event.Field]
	secrets       []sought[string]
}

func (c *Compiler) seekUnseen(p *Plan) {
	inTwoPlaces := slices.DeleteFunc(slices.Clone(p.Fields), func(f *event.Field) bool { return len(f.Paths()) == 1 })
	p.unseen = unseen{c.seen.seek(p.Fields), c.seenTwice.seek(inTwoPlaces), c.seenSecrets.seek(p.Config.Redact)}
}

// NoteSeen notes which fields a scanner has found in some event. Any goroutine may call it.
func (p *Plan) NoteSeen(scanner *event.Scanner) {
	for _, u := range p.unseen.fields {
		if !u.seen.Load() && scanner.Seen(u.what) {
			u.seen.Store(true)
		}
	}
	for _, u := range p.unseen.twice {
		if scanner.SeenTwice(u.what) {
			u.seen.Store(true)
		}
	}
}

// noteSecrets notes the paths of Config.Redact that mask something in a message's event.
func (p *Plan) noteSecrets(e *event.Event, m *Message) {
	for _, u := range p.unseen.secrets {
		if !u.seen.Load() && redact.Meets(u.what, e, m.Subject, m.Headers) {
			u.seen.Store(true)
		}
	}
}

// Seen reports whether any event has had a field that a plan reads.
func (c *Compiler) Seen(field *event.Field) bool { return c.seen.has(field) }

// SeenTwice reports whether any event has had a field both at its top and in its field named event.
func (c *Compiler) SeenTwice(field *event.Field) bool { return c.seenTwice.has(field) }

// LearnSeen counts the fields that the events of another compiler's plans have had as seen.
func (c *Compiler) LearnSeen(other *Compiler) {
	names := map[string]bool{}
	for field, seen := range other.seen {
		names[nameOf(field)] = seen.Load()
	}
	for field, seen := range c.seen {
		if names[nameOf(field)] {
			seen.Store(true)
		}
	}
}

func nameOf(f *event.Field) string { return strings.Join(slices.Concat(f.Paths()...), ".") }

// UnseenInSettings returns the fields that a plan's settings name and no event has had, by the setting's key.
// valid says whether any message has been an event: without a partition's key, none is.
func (c *Compiler) UnseenInSettings(p *Plan, valid bool) (unseen map[string][]string) {
	add := func(setting, name string) {
		if unseen == nil {
			unseen = map[string][]string{}
		}
		unseen[setting] = append(unseen[setting], name)
	}
	for setting, x := range map[string]*cond.Expr{"dedupe.by": p.dedupe, "partitions.by": p.partitionBy} {
		for i := 0; x != nil && (valid || x == p.partitionBy) && i < len(x.Fields()); i++ {
			if field := x.Fields()[i]; !c.Seen(field) {
				add(setting, field.String())
			}
		}
	}
	for _, path := range p.Config.Redact {
		if valid && !c.seenSecrets.has(path) {
			add("redact", path)
		}
	}
	return unseen
}

// DescribeUnseen returns a clause for each setting in what [Compiler.UnseenInSettings] has returned.
func DescribeUnseen(unseen map[string][]string) (clauses []string) {
	for _, s := range []struct{ key, effect string }{
		{"redact", "a misspelt path leaves its secret in the records"},
		{"dedupe.by", "an event without an id is never dropped"},
		{"partitions.by", "an event without it is invalid"},
	} {
		if names := unseen[s.key]; len(names) > 0 {
			clauses = append(clauses, "no event has had "+strings.Join(names, ", ")+", which "+s.key+" names; check the spelling, since "+s.effect)
		}
	}
	return clauses
}
