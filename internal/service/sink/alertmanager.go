package sink

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
)

const (
	alertsPath = "/api/v2/alerts"
	// resendInterval is also how long a restarted Alertmanager, which keeps no alerts, goes without them.
	resendInterval = 15 * time.Second
	// longestDeferral is how long a resend waits for a backlog, which may hold the alerts' resolved records.
	longestDeferral = time.Minute
	resendBatch     = 200
	// lifeAfterLoss is how long an alert keeps firing if its resolved record may have been lost.
	lifeAfterLoss = 24 * time.Hour
)

// alertmanager is the writer that keeps an alert firing from its match to its resolved record, by sending it again and again.
type alertmanager struct {
	sink   *Sink
	firing *firingAlerts
	// resendAt is when the next resend is due. deferredSince is when a backlog began to hold it up.
	resendAt, deferredSince time.Time
}

func openAlertmanager(ctx context.Context, s *Sink) (writer, error) {
	firing, err := s.loadFiringAlerts(ctx)
	return &alertmanager{sink: s, firing: firing}, err
}

func (m *alertmanager) write(ctx context.Context, r record) error {
	if r.Kind == engine.Resolved {
		return m.resolve(ctx, r)
	}
	if err := m.heedGap(ctx, r); err != nil {
		return err
	}
	a := alertOf(r, m.sink.links)
	if err := m.post(ctx, r, a, alertLife); err != nil || !r.Firing {
		return err
	}
	return m.firing.put(ctx, firingAlert{Match: r.ID, Alert: a})
}

// skip ends an alert that the sink has raised, even though its filter does not pick the resolved record.
func (m *alertmanager) skip(ctx context.Context, r record) error {
	if !m.raised(r.Match) || r.Kind != engine.Resolved {
		return m.heedGap(ctx, r)
	}
	err := m.resolve(ctx, r)
	if isRefusal(err) {
		m.sink.log.Warn("the end of an alert was refused; it will expire", "id", r.ID, "error", err)
		return nil
	}
	return err
}

func (m *alertmanager) raised(match string) bool {
	_, raised := m.firing.ofMatch(match)
	return raised
}

// resolve lets an alert live on for a while if its rule has only lost track of the key. If the rule then fires again,
// Alertmanager sees one alert that has never ended.
func (m *alertmanager) resolve(ctx context.Context, r record) error {
	f, raised := m.firing.ofMatch(r.Match)
	if !raised {
		f.Alert = alertOf(r, m.sink.links)
	}
	life := -endedAgo
	if raised && (r.Reason == "edited" || r.Reason == "evicted") {
		life = alertLife
	}
	err := m.post(ctx, r, f.Alert.endedBy(r), life)
	if !raised || err != nil && !isRefusal(err) {
		return err
	}
	return cmp.Or(m.firing.remove(ctx, f.name()), err)
}

// post sends the alert a second time if the answer shows that its times were not on Alertmanager's clock.
func (m *alertmanager) post(ctx context.Context, r record, a alert, life time.Duration) error {
	e := m.sink.endpoint
	var assumed time.Duration
	body := func() []byte {
		assumed = e.clockAhead
		return encode([]alert{a.endingIn(life, e.now())})
	}
	if err := m.sink.postUntilAnswered(ctx, r, body); err != nil || (e.clockAhead-assumed).Abs() <= dateError {
		return err
	}
	return m.sink.postUntilAnswered(ctx, r, body)
}

// recordsLost gives each firing alert a deadline. If its resolved record was among the lost, it would otherwise fire for ever.
func (m *alertmanager) recordsLost(ctx context.Context) error {
	return m.giveDeadlines(ctx, func(firingAlert) bool { return true })
}

// heedGap does the same for the alerts of rules that a replay has left out, since no resolved record will end those.
func (m *alertmanager) heedGap(ctx context.Context, r record) error {
	if r.Kind != engine.Gap {
		return nil
	}
	rules := journal.LeftOutRules(r.Reason)
	return m.giveDeadlines(ctx, func(f firingAlert) bool { return slices.Contains(rules, f.Alert.Labels["alertname"]) })
}

func (m *alertmanager) giveDeadlines(ctx context.Context, picks func(firingAlert) bool) error {
	for _, f := range m.firing.byName {
		if err := ctx.Err(); err != nil {
			return err
		}
		if f.GiveUp.IsZero() && picks(f) {
			f.GiveUp = time.Now().Add(lifeAfterLoss).UTC()
			if err := m.firing.put(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *alertmanager) tick(ctx context.Context, caughtUp bool) error {
	now := time.Now()
	if now.Before(m.resendAt) || now.Before(m.sink.endpoint.notBefore) {
		return nil
	}
	if m.deferredSince.IsZero() {
		m.deferredSince = now
	}
	if !caughtUp && now.Sub(m.deferredSince) < longestDeferral {
		return nil
	}
	if err := m.firing.removeIf(ctx, func(f firingAlert) bool { return !f.GiveUp.IsZero() && now.After(f.GiveUp) }); err != nil {
		return err
	}
	for batch := range slices.Chunk(slices.Collect(maps.Values(m.firing.byName)), resendBatch) {
		if !m.resend(ctx, batch) {
			break
		}
	}
	m.resendAt, m.deferredSince = time.Now().Add(m.sink.resendInterval), time.Time{}
	return nil
}

// resend does not retry, so that it holds up no record: the next resend comes long before an alert expires.
// It halves a batch that is refused, perhaps for its size, and reports whether to go on with other batches.
func (m *alertmanager) resend(ctx context.Context, batch []firingAlert) bool {
	if ctx.Err() != nil {
		return false
	}
	alerts := make([]alert, len(batch))
	for i, f := range batch {
		alerts[i] = f.Alert.endingIn(alertLife, m.sink.endpoint.now())
	}
	_, err := m.sink.postOnce(ctx, record{}, encode(alerts))
	if !isRefusal(err) {
		return err == nil
	}
	if half := len(batch) / 2; half > 0 {
		return m.resend(ctx, batch[:half]) && m.resend(ctx, batch[half:])
	}
	m.sink.withProgress(func(p *progress) { p.setLastError(err) })
	return true
}
