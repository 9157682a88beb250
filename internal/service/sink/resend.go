package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/silence"
)

// This file sends the alerts that are firing out of turn: when a silence ends, and when a receiver that keeps alerts lacks some.

const (
	// askTimeout bounds how long a unit that does not answer holds a sink's records up.
	askTimeout = 2 * time.Second
	alertPage  = 500
)

var askBackoff = retry.Backoff{First: 250 * time.Millisecond, Longest: 15 * time.Second}

var errNoAnswer = errors.New("a unit does not say what is firing")

// Rules is what sinks need to know of the rules that run.
type Rules interface {
	// Describe returns a rule's description, and whether resolved records end its alerts.
	Describe(rule string) (description string, resolves bool)
	// StoredAlerts returns a page of what is firing, once the records of those alerts have been stored.
	StoredAlerts(ctx context.Context, query model.AlertQuery) (model.AlertPage, error)
}

// catchUp sends the firing alerts that are due. The sender has had every record that was stored before a time.
func (d *sender) catchUp(ctx context.Context, through time.Time) error {
	if time.Now().Before(d.askAt) {
		return nil
	}
	err := d.raiseMissing(ctx)
	if err == nil {
		err = d.finishSilences(ctx, through)
	}
	if errors.Is(err, errNoAnswer) && ctx.Err() == nil {
		d.askAt = time.Now().Add(d.asking.Failed(err))
		return nil
	}
	return err
}

// raiseMissing gives a receiver that keeps alerts those that it has not had from this sink: after a move by savepoint,
// after a loss of records, and when the sink is new.
func (d *sender) raiseMissing(ctx context.Context) error {
	keeper, keeps := d.writer.(alertKeeper)
	if !keeps || !d.mayLackAlerts {
		return nil
	}
	wanted := func(r record) bool { return r.Firing && !keeper.raised(r.ID) && !d.silences.holds(r.ID) }
	err := d.eachFiring(ctx, "", model.AlertQuery{}, wanted, func(r record, waiting int) error {
		// A match that is not stored may have been sent from another NATS, and no silence may then make its alert expire.
		if r.position > 0 && d.silences.find(r, func(silence.Silence) bool { return true }) != "" {
			return nil
		}
		return d.sendAgain(ctx, r, waiting)
	})
	d.mayLackAlerts = err != nil
	return err
}

// finishSilences sends the alerts that still fire at the end of a silence.
func (d *sender) finishSilences(ctx context.Context, through time.Time) error {
	all := d.silences
	if err := all.refresh(ctx, time.Time{}); err != nil {
		return err
	}
	for _, ended := range all.set.Silences {
		if through.Before(ended.End) || all.finished[ended.ID] {
			continue
		}
		fits := func(r record) bool { return ended.Fits(r.target()) }
		if err := d.release(ctx, ended, fits); err != nil {
			return err
		}
		if err := all.finish(ctx, ended.ID); err != nil {
			return err
		}
	}
	if len(all.forgotten) == 0 {
		return nil
	}
	unknown := silence.Silence{Silence: model.Silence{ID: "forgotten"}}
	if err := d.release(ctx, unknown, func(r record) bool { return all.forgotten[all.held[r.ID]] }); err != nil {
		return err
	}
	return all.dropForgotten(ctx)
}

// release sends the firing alerts that an ended silence fits, unless another silence will see to them.
func (d *sender) release(ctx context.Context, ended silence.Silence, fits func(record) bool) error {
	return d.eachFiring(ctx, ended.ID, model.AlertQuery{Rule: ended.Rule, Key: ended.KeyParts}, fits, func(r record, waiting int) error {
		held, other := d.silences.holds(r.ID), d.silences.find(r, func(one silence.Silence) bool { return one.ID != ended.ID })
		beganLater := r.position > 0 && !r.stored.Before(ended.End)
		switch {
		case held && other != "":
			return d.silences.hold(ctx, r.ID, other)
		case !held && (other != "" || beganLater):
			return nil
		}
		r.afterSilence = true
		return d.sendAgain(ctx, r, waiting)
	})
}

// eachFiring visits the matches of the wanted firing alerts, except those that the sender has yet to come to.
// waiting is how many it is about to visit. A call with the name of one that has failed goes on where that stopped.
func (d *sender) eachFiring(ctx context.Context, name string, query model.AlertQuery, wanted func(record) bool, visit func(r record, waiting int) error) error {
	if err := errors.Join(d.flush(ctx), d.save(ctx)); err != nil {
		return err
	}
	done, _ := d.cursors()
	query.After, query.Limit = d.resumeAfter[name], alertPage
	for more := true; more; more = query.After != "" {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		page, err := d.Rules.StoredAlerts(asking, query)
		cancel()
		if err != nil {
			d.resumeAfter[name] = query.After
			return cmp.Or(d.flush(ctx), fmt.Errorf("%w: %w", errNoAnswer, err))
		}
		var matches []record
		for _, alert := range slices.Backward(page.Alerts) {
			if r := d.matchOf(alert); d.filter.picks(r) && wanted(r) {
				matches = append(matches, r)
			}
		}
		for _, r := range matches {
			stored, err := d.storedMatch(ctx, r.ID)
			if stored.isValid() {
				r = stored
			}
			if err == nil && r.position <= done.Position {
				err = visit(r, len(matches))
			}
			if err != nil {
				return err
			}
		}
		query.After = page.Next
	}
	delete(d.resumeAfter, name)
	d.asking.Succeeded()
	return d.flush(ctx)
}

// storedMatch returns the zero record if the stream does not have it.
func (d *sender) storedMatch(ctx context.Context, id string) (record, error) {
	entry, err := d.Index.Match(ctx, id)
	return readRecord(entry), err
}

// matchOf makes the record of an alert's match from what the rule has kept of it, which is not its events.
func (d *sender) matchOf(a model.Alert) record {
	_, resolves := d.Rules.Describe(a.Rule)
	data := encode(struct {
		ID        string            `json:"id"`
		Kind      engine.Kind       `json:"kind"`
		Rule      string            `json:"rule"`
		Key       json.RawMessage   `json:"key"`
		Time      time.Time         `json:"time"`
		Message   string            `json:"message,omitempty"`
		Data      json.RawMessage   `json:"data,omitempty"`
		Truncated bool              `json:"truncated"`
		Firing    bool              `json:"firing,omitempty"`
		Labels    map[string]string `json:"labels,omitempty"`
		Shadow    bool              `json:"shadow,omitempty"`
	}{a.Match, engine.Match, a.Rule, a.Key, a.Since, a.Message, a.Data, true, resolves, a.Labels, a.Shadow})
	r := readRecord(output.TailEntry{Record: data[:len(data)-len("\n")]})
	r.stored = d.silences.set.Now()
	return r
}

// sendAgain sends a match that the sender has passed.
func (d *sender) sendAgain(ctx context.Context, r record, waiting int) error {
	id := r.ID
	r.outOfTurn = true
	return d.deliver(ctx, r, uint64(waiting), func(err error) error {
		d.withProgress(func(p *progress) { p.countAnswer(err) })
		return d.silences.forget(ctx, id)
	})
}
