package record

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/recognize"
	"github.com/cepd/cepd/nfa"
)

// Rows are the events that a row of MATCH_RECOGNIZE shows. Their variables are the rule's steps.
type Rows struct {
	recognize.Rows
	// Start is the time of the first row of the match.
	Start int64
	// AtInputEnd says that the match has waited for a further row until none could come.
	AtInputEnd bool
}

// takeRows leaves rows in e.taken, for [Encoder.attempt] to write: all, or only the first and the last of each variable.
func (e *Encoder) takeRows(rows *Rows, truncated bool) {
	e.taken = e.taken[:0]
	for variable, events := range rows.Runs {
		if truncated && len(events) > 2 {
			events = []*event.Event{events[0], events[len(events)-1]}
		}
		for _, row := range events {
			e.taken = append(e.taken, nfa.Taken[*event.Event]{Step: variable, Event: row})
		}
	}
	e.sortTaken()
	if !truncated {
		return
	}
	all := slices.Clone(e.taken)
	clear(e.taken)
	e.taken = e.taken[:0]
	for i, t := range all {
		if i == 0 || i == len(all)-1 || all[i-1].Step != t.Step || all[i+1].Step != t.Step {
			e.taken = append(e.taken, t)
		}
	}
}
