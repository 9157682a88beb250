package journal

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
)

// A change that has rules to warm takes effect as a whole, when they have caught up. Until then it is held. Later
// changes of other rules and lists pass it, so that a long warm-up keeps nobody from pausing a rule or updating a list.

// heldChange is settings that wait for a warm-up. It is immutable.
type heldChange struct {
	settings engine.Config
	// rules and lists name those that stay as they are until the switch.
	rules, lists map[string]bool
	warmup       *warmup
}

// Change is [Journal.Reconfigure], except that rules which need history first read it. It does not wait for that:
// [Journal.Warming] tells how far they are. After a crash, the same call begins the warm-up again.
func (j *Journal) Change(ctx context.Context, settings engine.Config, o WarmupOptions) error {
	return j.generations.locked(ctx, func() error {
		inForce, earlier := j.machine.Generation.Settings, j.held.Load()
		if earlier == nil {
			earlier = &heldChange{settings: inForce}
		}
		w, err := j.warmupFor(ctx, settings, earlier.warmup, o)
		if err != nil {
			return err
		}
		var held *heldChange
		if w != nil {
			held, settings = earlier.then(settings, w, inForce)
		} else {
			j.unwarmed = nil // there is nothing to fill them from
		}
		defer j.hold(held) // also after an error, or the earlier warm-up could undo this change
		return j.reconfigure(ctx, settings)
	})
}

// hold replaces the held change, which may be nil, and with it the warm-up. The lock of the generations must be held.
func (j *Journal) hold(next *heldChange) {
	var running *warmup
	if old := j.held.Swap(next); old != nil {
		running = old.warmup
	}
	if running != nil && (next == nil || next.warmup != running) {
		running.stop()
	}
	if next != nil && next.warmup != running {
		next.warmup.start()
	}
}

// then returns what is held after a further change, and the settings that are in force meanwhile.
func (c *heldChange) then(settings engine.Config, w *warmup, inForce engine.Config) (*heldChange, engine.Config) {
	rules := differing(c.settings.Rules, settings.Rules, ruleID, func(a, b engine.Rule) bool { return reflect.DeepEqual(&a, &b) })
	lists := differing(c.settings.Lists, settings.Lists, (*engine.List).Name, func(a, b *engine.List) bool { return a == b || a.JSON() == b.JSON() })
	for _, id := range w.targets {
		if !c.rules[id] { // it may be in force as it is, and lack only its history
			rules[id] = true
		}
	}
	if !slices.ContainsFunc(w.targets, func(id string) bool { return rules[id] }) {
		passing := &heldChange{settings: settings, rules: maps.Clone(c.rules), lists: maps.Clone(c.lists), warmup: w}
		maps.DeleteFunc(passing.rules, func(id string, _ bool) bool {
			return rules[id] && !slices.ContainsFunc(settings.Rules, func(r engine.Rule) bool { return r.ID == id })
		})
		maps.DeleteFunc(passing.lists, func(name string, _ bool) bool { return lists[name] })
		meanwhile := passing.meanwhile(inForce)
		if _, err := engine.New(meanwhile); err == nil { // or else it needs something that is held, or takes it away
			return passing, meanwhile
		}
	}
	maps.Copy(rules, c.rules)
	maps.Copy(lists, c.lists)
	next := &heldChange{settings: settings, rules: rules, lists: lists, warmup: w}
	return next, next.meanwhile(inForce)
}

// meanwhile returns the settings without what is held. A pause is never held.
func (c *heldChange) meanwhile(inForce engine.Config) engine.Config {
	s, paused := c.settings, map[string]bool{}
	for _, r := range s.Rules {
		paused[r.ID] = r.Paused
	}
	s.Rules = withHeld(s.Rules, inForce.Rules, ruleID, c.rules)
	s.Lists = withHeld(s.Lists, inForce.Lists, (*engine.List).Name, c.lists)
	for i := range s.Rules {
		s.Rules[i].Paused = s.Rules[i].Paused || paused[s.Rules[i].ID]
	}
	return s
}

func ruleID(r engine.Rule) string { return r.ID }

// differing returns the names of the items that are only in one of two lists, or not the same in both.
func differing[T any](before, after []T, name func(T) string, same func(a, b T) bool) map[string]bool {
	old, names := map[string]T{}, map[string]bool{}
	for _, item := range before {
		old[name(item)], names[name(item)] = item, true
	}
	for _, item := range after {
		names[name(item)] = true
		if was, found := old[name(item)]; found && same(was, item) {
			delete(names, name(item))
		}
	}
	return names
}

// withHeld returns the wanted items that are not held, and the held ones as they are in force.
func withHeld[T any](wanted, inForce []T, name func(T) string, held map[string]bool) []T {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(wanted), func(item T) bool { return held[name(item)] }),
		slices.DeleteFunc(slices.Clone(inForce), func(item T) bool { return !held[name(item)] }))
}

// WithoutRules returns the settings without some rules and all that read them.
func WithoutRules(settings engine.Config, ids []string) engine.Config {
	if all := settings.Rules; len(ids) > 0 {
		settings.Rules = slices.DeleteFunc(slices.Clone(all), func(r engine.Rule) bool {
			return slices.ContainsFunc(rule.WithInputs(r, all), func(input engine.Rule) bool { return slices.Contains(ids, input.ID) })
		})
	}
	return settings
}
