package host

import (
	"context"
	"encoding/json"
	"fmt"
	"sort"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/silence"
	"github.com/cepd/cepd/internal/service/unit"
)

// What is firing is asked of the units, whose state says so even when the records have left the stream or stayed behind in a move.

type firingRequest struct {
	record.FiringQuery
	// Stored waits for the records of the alerts.
	Stored bool
}

var firingCall = unitCall[unit.FiringPage]{
	method: "firing",
	answer: func(ctx context.Context, _ *slot, u *unit.Unit, r unitRequest) (unit.FiringPage, error) {
		return u.Firing(ctx, r.Rule, r.Firing.FiringQuery, r.Firing.Stored)
	},
}

// Alerts returns a page of what is firing. It fails if any unit does not answer, since the page would hide that unit's alerts.
func (h *Host) Alerts(ctx context.Context, query model.AlertQuery) (model.AlertPage, error) {
	page, err := h.firing(ctx, query, false)
	if err != nil {
		return page, err
	}
	set, err := h.silences.Read(ctx)
	if err != nil {
		return page, err
	}
	inForce := set.InForce()
	for i := range page.Alerts {
		a := &page.Alerts[i]
		a.Description, _ = h.Describe(a.Rule)
		target := silence.Target{Rule: a.Rule, Key: model.KeyParts(a.Key), Labels: a.Labels}
		for _, one := range inForce {
			if one.Fits(target) {
				a.Silenced, a.Silences = true, append(a.Silences, one.ID)
			}
		}
	}
	return page, nil
}

// StoredAlerts implements sink.Rules.
func (h *Host) StoredAlerts(ctx context.Context, query model.AlertQuery) (model.AlertPage, error) {
	isClosed(ctx, h.recovered) // most starts are over soon, and are then not logged as a failure
	return h.firing(ctx, query, true)
}

// Describe implements sink.Rules.
func (h *Host) Describe(id string) (description string, resolves bool) {
	stored, err := h.catalog.State().Rule(id)
	if err != nil {
		return "", false
	}
	rule := stored.EngineRule()
	return rule.Description, rule.Resolve != ""
}

func (h *Host) firing(ctx context.Context, query model.AlertQuery, stored bool) (model.AlertPage, error) {
	page := model.AlertPage{Alerts: []model.Alert{}}
	after, err := parsePlace(query.After)
	if err != nil {
		return page, err
	}
	slots := h.slots
	if rule, err := h.catalog.State().Rule(query.Rule); err == nil {
		slots = h.slotsOf(rule.Source)
	}
	// One more than the limit tells whether there is another page.
	request := firingRequest{record.FiringQuery{Key: query.Key, Match: query.Match, After: after, Limit: query.Limit + 1}, stored}
	parts := make([]unit.FiringPage, len(slots))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCalls)
	for i, s := range slots {
		group.Go(func() (err error) {
			parts[i], err = firingCall.call(ctx, h, unitRequest{Unit: s.name, Rule: query.Rule, Firing: request})
			if h.node == nil { // a cluster's call names the unit itself
				err = sourceError(s.name, err)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return page, err
	}
	var all []record.Firing
	for _, part := range parts {
		all, page.Total = append(all, part.Alerts...), page.Total+part.Total
	}
	sort.Slice(all, func(i, j int) bool { return all[i].Before(all[j].Place) })
	if len(all) > query.Limit {
		all = all[:query.Limit]
		last := all[len(all)-1]
		page.Next = fmt.Sprint(last.Since, ".", last.MatchID)
	}
	for _, f := range all {
		page.Alerts = append(page.Alerts, alertOf(f))
	}
	return page, nil
}

func parsePlace(cursor string) (state.Place, error) {
	if cursor == "" {
		return state.Place{}, nil
	}
	number, id, _ := strings.Cut(cursor, ".")
	since, err := strconv.ParseInt(number, 10, 64)
	if err != nil || id == "" {
		return state.Place{}, model.BadRequest("after must be the next of an earlier reply")
	}
	return state.Place{Since: since, MatchID: id}, nil
}

func alertOf(f record.Firing) model.Alert {
	a := model.Alert{Labels: map[string]string{}}
	_ = json.Unmarshal([]byte(`{"":0`+f.Fields+"}"), &a) // the engine has encoded them
	a.Rule, a.Since, a.Match, a.Shadow = f.Rule, time.Unix(0, f.Since).UTC(), f.MatchID, f.Shadow
	a.Key = model.KeyJSON(f.Key, f.KeyIsList)
	return a
}
