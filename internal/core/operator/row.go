package operator

import (
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/wire"
)

// rowPasses tests the row of a query that env has. An error is blamed on an event, which may be nil.
func (c *call) rowPasses(blamed *event.Event) bool {
	having := c.rule.Exprs.Having
	if having == nil {
		return true
	}
	passes, err := having.Test(&c.env)
	c.fail(err, blamed)
	return passes
}

// addRow adds the row of a query that env has, with its columns as the match's values. It changes what env has.
func (c *call) addRow(m *record.Match) {
	m.Values = make(record.Values, len(c.rule.Exprs.Columns))
	for i, x := range c.rule.Exprs.Columns {
		v, err := x.Value(&c.env)
		c.fail(err, m.Event)
		v.Text = strings.Clone(v.Text) // it may lie in a batch of events
		m.Values[i] = v
	}
	c.addMatch(m)
}

// stateless is the state of a query that has a row for each event.
type stateless struct{}

// selectOperator runs those queries. No key ever has an entry, so only Offer and Summary have anything to do.
type selectOperator struct{ *call }

func (o selectOperator) Offer(_ *stateless, t *Task, _ bool) (changed bool) {
	o.at(t.Instant(), trace.Event)
	o.addRow(&record.Match{Time: t.Time, Event: o.event, Position: o.event.Position})
	return false
}

func (selectOperator) Summary(*stateless) Summary { return Summary{Deadline: nanos.Never, Empty: true} }

func (selectOperator) Expire(*stateless)                     {}
func (selectOperator) End(*stateless)                        {}
func (selectOperator) Pieces(*stateless, func(int64, int64)) {}
func (selectOperator) Evict(*stateless, int)                 {}
func (selectOperator) Inspect(*stateless, *KeyState)         {}
func (selectOperator) CountOpen(*stateless, []StepStatus)    {}
func (selectOperator) Refit(*rule.Compiled) func(*stateless) { return nil }
func (selectOperator) Prefetch(*stateless, *prefetcher) bool { return false }
func (selectOperator) Encoder() state.Encoder[stateless]     { return nil }

func (selectOperator) Decode([]byte, func(uint64) *event.Event) (stateless, error) {
	return stateless{}, wire.ErrDamaged
}
