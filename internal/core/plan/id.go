package plan

import (
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
)

// IDOf returns what Config.Dedupe.By gives for an event, or "" if there is none.
func (p *Plan) IDOf(e *event.Event) (id string) {
	if p.dedupe != nil {
		id, _, _ = p.dedupe.Key(&cond.Env{Event: e})
	}
	return id
}
