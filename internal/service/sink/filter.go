package sink

import (
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// filter picks a sink's records.
type filter struct {
	Kinds, Rules []string
	Labels       map[string]string
	// followsAlerts makes the sink read every resolved record, to end the alerts that it has raised.
	followsAlerts bool
}

func newFilter(settings config.Sink) filter {
	return filter{Kinds: settings.Kinds, Rules: settings.Rules, Labels: settings.Labels, followsAlerts: settings.Format == formatAlertmanager}
}

func (f filter) fingerprint() string { return digest(f) }

func (f filter) kindsRead() []string {
	if f.followsAlerts {
		return append(slices.Clip(f.Kinds), string(engine.Resolved))
	}
	return f.Kinds
}

// pick reads an entry's record, and reports whether the sink owes it to its receiver.
// A message that is no record is owed too, so that it is counted as refused.
func (f filter) pick(entry natsio.TailEntry) (r record, owed bool) {
	if entry.Record == nil {
		return r, false
	}
	r = readRecord(entry)
	return r, !r.isValid() || f.picks(r)
}

func (f filter) picks(r record) bool {
	if r.Shadow || !slices.Contains(f.Kinds, string(r.Kind)) {
		return false
	}
	if r.Rule == "" { // a source's record has neither rule nor labels, and was asked for by its kind
		return true
	}
	for name, wanted := range f.Labels {
		if value, ok := r.Labels[name]; !ok || value != wanted {
			return false
		}
	}
	return len(f.Rules) == 0 || slices.Contains(f.Rules, r.Rule)
}
