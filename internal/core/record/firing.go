package record

import (
	"slices"
	"sort"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// FiringQuery picks firing alerts.
type FiringQuery struct {
	// Key, if set, has a text for each part of the key as records show it, so that no query can test a guess of a secret.
	Key []string
	// Match, if set, is the id of the match that began the alert.
	Match string
	// Shadows includes the alerts that began under a shadow rule.
	Shadows bool
	// After is the place of the last alert of an earlier page, or the zero value.
	After state.Place
	Limit int
}

// Firing is an alert that has not ended.
type Firing struct {
	state.Place
	Rule string
	// Key is masked as in records, which show it as a list if KeyIsList is set.
	Key       []string
	KeyIsList bool
	// Fields are the match's labels, data and message, as members of a JSON object that each follow a comma.
	Fields string
	Shadow bool
}

// MergeFiring adds the rule's alerts that a query picks to a page, which it keeps in order and within the query's limit.
func (a *Alerts) MergeFiring(page []Firing, q FiringQuery) []Firing {
	if q.After == (state.Place{}) {
		q.After.Since = nanos.Never
	}
	add := func(place state.Place, e *state.Entry) bool {
		if len(page) == q.Limit && !place.Before(page[len(page)-1].Place) {
			return false
		}
		if q.Match != "" && q.Match != place.MatchID || e.State.Shadow && !q.Shadows {
			return true
		}
		key := a.Rule.maskKey(rule.SplitKey(nil, e.Key(), a.Rule.KeyParts))
		if q.Key == nil || slices.Equal(q.Key, key) {
			at := sort.Search(len(page), func(i int) bool { return place.Before(page[i].Place) })
			page = slices.Insert(page, at, Firing{place, a.Rule.ID, key, a.Rule.KeyParts > 1 || a.Rule.KeyIsList, e.State.Labels + e.State.Details, e.State.Shadow})
			page = page[:min(len(page), q.Limit)]
		}
		return true
	}
	if q.Key == nil || slices.Contains(q.Key, redact.Mask) {
		a.Firing.VisitAlerts(q.After, add)
	} else if e := a.Firing.Get(rule.JoinKey(q.Key)); e != nil {
		if place := (state.Place{Since: e.State.Since, MatchID: e.State.MatchID}); q.After.Before(place) {
			add(place, e)
		}
	}
	return page
}
