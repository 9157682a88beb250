package sink

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

const (
	// resendInterval is also how long a restarted Alertmanager, which keeps no alerts, goes without them.
	resendInterval = 15 * time.Second
	// longestDeferral is how long a resend waits for a backlog, which may hold the end of the alerts.
	longestDeferral = time.Minute
	resendBatch     = 200
	// unsureLife is how long an alert is kept firing whose resolved record may have been lost.
	unsureLife = 24 * time.Hour
)

// firingAlert is an alert that has been raised and not ended.
type firingAlert struct {
	// Match is the id that the resolved record will name. That record's own labels may differ, after an edit of the rule.
	Match string `json:"match"`
	Alert alert  `json:"alert"`
	// GiveUp is when to stop waiting for the resolved record, if ever.
	GiveUp time.Time `json:"giveUp,omitzero"`
}

func (f firingAlert) name() string { return digest(f.Alert.Labels) }

// alertmanager is the outlet that keeps alerts alive from their match to their resolved record.
type alertmanager struct {
	sink  *Sink
	store *natsio.SinkStore
	// firing has the stored alerts by name, and names their names by match.
	firing map[string]firingAlert
	names  map[string]string
	// resendAt is when the next resend is due, and deferred since when it has waited for a backlog.
	resendAt, deferred time.Time
}

func (s *Sink) openAlertmanager(ctx context.Context) (*alertmanager, error) {
	m := &alertmanager{sink: s, store: s.store, firing: map[string]firingAlert{}, names: map[string]string{}}
	stored, err := m.store.Alerts(ctx)
	for _, data := range stored {
		var f firingAlert
		if json.Unmarshal(data, &f) != nil || len(f.Alert.Labels) == 0 {
			s.log.Warn("passing over a stored alert that cannot be read", "bucket", natsio.SinkBucket)
			continue
		}
		m.firing[f.name()], m.names[f.Match] = f, f.name()
	}
	return m, err
}

func (m *alertmanager) deliver(ctx context.Context, r record) error {
	if r.Kind == engine.Resolved {
		return m.resolve(ctx, r)
	}
	a := alertOf(r)
	if err := m.post(ctx, r, a, alertLife); err != nil || !r.Firing {
		return err
	}
	return m.remember(ctx, firingAlert{Match: r.ID, Alert: a})
}

// passOver ends an alert that the sink has raised, even if its settings do not pick the resolved record.
func (m *alertmanager) passOver(ctx context.Context, r record) error {
	if _, raised := m.names[r.Match]; !raised || r.Kind != engine.Resolved {
		return nil
	}
	err := m.resolve(ctx, r)
	if isRefusal(err) {
		m.sink.log.Warn("the end of an alert was refused; it will expire", "id", r.ID, "error", err)
		return nil
	}
	return err
}

func (m *alertmanager) resolve(ctx context.Context, r record) error {
	f, raised := m.firing[m.names[r.Match]]
	if !raised {
		f.Alert = alertOf(r)
	}
	err := m.post(ctx, r, f.Alert, 0)
	if err != nil && !isRefusal(err) {
		return err
	}
	if err := m.forget(ctx, f.name()); err != nil {
		return err
	}
	return err
}

func (m *alertmanager) post(ctx context.Context, r record, a alert, life time.Duration) error {
	return m.sink.insist(ctx, r, func() []byte { return encode([]alert{a.ending(time.Now(), life)}) })
}

func (m *alertmanager) remember(ctx context.Context, f firingAlert) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	name := f.name()
	if err := m.store.SaveAlert(ctx, name, encode(f)); err != nil {
		return err
	}
	delete(m.names, m.firing[name].Match)
	m.firing[name], m.names[f.Match] = f, name
	return nil
}

func (m *alertmanager) forget(ctx context.Context, name string) error {
	f, raised := m.firing[name]
	if !raised {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if err := m.store.RemoveAlert(ctx, name); err != nil {
		return err
	}
	delete(m.firing, name)
	delete(m.names, f.Match)
	return nil
}

// noteLoss sets an end to the alerts so far, which would otherwise fire for ever if their resolved record was lost.
func (m *alertmanager) noteLoss(ctx context.Context) error {
	for _, f := range m.firing {
		if err := ctx.Err(); err != nil {
			return err
		}
		if f.GiveUp.IsZero() {
			f.GiveUp = time.Now().Add(unsureLife).UTC()
			if err := m.remember(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *alertmanager) tend(ctx context.Context, caughtUp bool) error {
	now := time.Now()
	if now.Before(m.resendAt) || now.Before(m.sink.endpoint.notBefore) {
		return nil
	}
	if m.deferred.IsZero() {
		m.deferred = now
	}
	if !caughtUp && now.Sub(m.deferred) < longestDeferral {
		return nil
	}
	for name, f := range m.firing {
		if !f.GiveUp.IsZero() && now.After(f.GiveUp) {
			if err := m.forget(ctx, name); err != nil {
				return err
			}
		}
	}
	m.resend(ctx)
	m.resendAt, m.deferred = time.Now().Add(m.sink.resendInterval), time.Time{}
	return nil
}

// resend tries once, so that it holds up no record. The next one comes long before an alert expires.
func (m *alertmanager) resend(ctx context.Context) {
	for batch := range slices.Chunk(slices.Collect(maps.Values(m.firing)), resendBatch) {
		alerts := make([]alert, len(batch))
		for i, f := range batch {
			alerts[i] = f.Alert.ending(time.Now(), alertLife)
		}
		if !m.resendSome(ctx, alerts) {
			return
		}
	}
}

// resendSome halves a batch that is refused, perhaps for its size. It reports whether to go on with other batches.
func (m *alertmanager) resendSome(ctx context.Context, alerts []alert) bool {
	if ctx.Err() != nil {
		return false
	}
	err := m.sink.try(ctx, record{}, encode(alerts))
	if !isRefusal(err) {
		return err == nil
	}
	if half := len(alerts) / 2; half > 0 {
		return m.resendSome(ctx, alerts[:half]) && m.resendSome(ctx, alerts[half:])
	}
	m.sink.edit(func(l *ledger) { l.noteError(err) })
	return true
}
