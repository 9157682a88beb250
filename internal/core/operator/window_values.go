package operator

import (
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/window"
)

// lazyValues works out each aggregate of a test when it is first read, since some are costly.
type lazyValues struct {
	test       *window.Test
	aggregates []rule.Aggregate
	values     []event.Value
	known      []bool
	lastSet    windowSet
}

func (v *lazyValues) reset(t *window.Test, aggregates []rule.Aggregate) {
	if len(v.values) < len(aggregates) {
		v.values, v.known = make([]event.Value, len(aggregates)), make([]bool, len(aggregates))
	}
	v.test, v.aggregates = t, aggregates
	clear(v.known[:len(aggregates)])
}

func (v *lazyValues) Value(i int) event.Value {
	if t := v.test; i >= len(v.aggregates) {
		times := [...]int64{rule.TestTime: t.Time, rule.WindowStart: t.Start, rule.WindowEnd: t.End, rule.WindowTime: t.End - int64(time.Millisecond)}
		return event.Value{Kind: event.Time, Bits: uint64(times[i-len(v.aggregates)])}
	}
	if !v.known[i] {
		v.values[i], v.known[i] = v.test.Value(i), true
	}
	return v.values[i]
}

func (v *lazyValues) Set(i int) cond.Set {
	if i >= len(v.aggregates) || v.aggregates[i].Func != window.Set {
		return nil
	}
	v.lastSet = windowSet{v.test, i}
	return &v.lastSet
}

type windowSet struct {
	of    *window.Test
	index int
}

func (s *windowSet) Has(key string) bool { return s.of.Has(s.index, key) }

func (s *windowSet) Len() int { return s.of.Len(s.index) }
