package stage

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
)

// This file keeps secrets masked through edits. A reader's state outlasts an edit of its input, so it may hold
// a secret where the new input gives none.

// keepSecrets comes before the rules change to those of a plan, and finds their FormerSecrets.
func (s *Set) keepSecrets(p *plan.Plan) {
	given := p.Secrets(s.redacted, nil) // so that what leaves the source's redact is not taken for lost
	for _, r := range s.Rules {
		former := r.FormerSecrets
		r.FormerSecrets = nil
		if len(p.Config.Redact) == 0 {
			continue
		}
		for _, path := range r.Rule.Secrets.Without(given(r.Rule.Compiled)) {
			if !isField(path) || slices.Contains(former, path) { // other fields follow from the rest
				r.FormerSecrets = append(r.FormerSecrets, path)
			}
		}
	}
	s.redacted = p.Config.Redact
}

// keepSecretFields comes before an edit that gives the rule other secrets. The events of its attempts keep their fields.
func (r *Rule) keepSecretFields(next redact.Paths) {
	for _, path := range r.Rule.Secrets.Without(next) {
		if isField(path) && len(r.Rule.Steps) > 0 {
			r.FormerSecrets = append(r.FormerSecrets, path)
		}
	}
}

func isField(path string) bool { return strings.HasPrefix(path, cond.ComputedName("")) }

// forgetSecrets drops the FormerSecrets of the rules that an edit has left with no state.
func (s *Set) forgetSecrets(p *plan.Plan) {
	for _, r := range s.Rules {
		if r.shards == nil {
			r.FormerSecrets = nil
		}
	}
	s.Redact(p)
}

func (s *Set) secrets(p *plan.Plan) func(*rule.Compiled) redact.Paths {
	former := map[string]redact.Paths{}
	for _, r := range s.Rules {
		if r.FormerSecrets != nil {
			former[r.Rule.ID] = r.FormerSecrets
		}
	}
	return p.Secrets(p.Config.Redact, former)
}

// Redact gives each rule its secrets under a plan. It must follow a change of FormerSecrets.
func (s *Set) Redact(p *plan.Plan) {
	secretsOf := s.secrets(p)
	for _, r := range s.Rules {
		if secrets := secretsOf(r.Rule.Compiled); !slices.Equal(secrets, r.Rule.Secrets) {
			r.Redact(secrets)
		}
	}
}

// maskErrors masks the events of a stopped rule's last errors for good, since its next version may have other secrets.
func (r *Rule) maskErrors() {
	for _, c := range []*rule.Counters{&r.offset, &r.Counters} {
		if e := c.LastErrorEvent; e != nil && len(r.Rule.Secrets) > 0 {
			c.LastErrorEvent = event.FromRaw(r.Rule.Secrets.Hide(e.Raw()))
			c.LastErrorEvent.Position = e.Position
		}
	}
}
