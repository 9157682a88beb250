package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/stores"
)

const alertVersion = 1

// firingAlert is an alert that was sent to Alertmanager and has not ended. Its JSON is a stored format.
type firingAlert struct {
	// Version may be missing from a stored alert, which means 1.
	Version int `json:"version,omitempty"`
	// Match is the id that the resolved record will name. That record's own labels may differ, after an edit of the rule.
	Match string `json:"match"`
	Alert alert  `json:"alert"`
	// GiveUp is when to stop waiting for the resolved record, if ever.
	GiveUp time.Time `json:"giveUp,omitzero"`
}

func (f firingAlert) name() string { return digest(f.Alert.Labels) }

// firingAlerts holds a sink's firing alerts in memory, and writes each change through to NATS.
type firingAlerts struct {
	store       *stores.Sink
	byName      map[string]firingAlert
	nameByMatch map[string]string
}

// loadFiringAlerts skips a damaged alert, but fails with engine.ErrNewerFormat on an alert that a newer cepd stored.
func (s *Sink) loadFiringAlerts(ctx context.Context) (*firingAlerts, error) {
	all := &firingAlerts{store: s.store, byName: map[string]firingAlert{}, nameByMatch: map[string]string{}}
	stored, err := s.store.Values(ctx, stores.Alerts)
	for _, data := range stored {
		var header struct{ Version int } // read by itself, since a newer format's other fields may not decode
		if err := json.Unmarshal(data, &header); err == nil && header.Version > alertVersion {
			return nil, fmt.Errorf("%w: an alert in the bucket %s has format %d, and this one reads up to %d",
				engine.ErrNewerFormat, stores.SinkBucket, header.Version, alertVersion)
		}
		var f firingAlert
		if err := json.Unmarshal(data, &f); err != nil || len(f.Alert.Labels) == 0 {
			s.log.Warn("passing over a stored alert that cannot be read", "bucket", stores.SinkBucket)
			continue
		}
		all.byName[f.name()], all.nameByMatch[f.Match] = f, f.name()
	}
	return all, err
}

func (all *firingAlerts) ofMatch(id string) (firingAlert, bool) {
	f, found := all.byName[all.nameByMatch[id]]
	return f, found
}

// put replaces any alert with the same labels.
func (all *firingAlerts) put(ctx context.Context, f firingAlert) error {
	ctx, cancel := saveContext(ctx)
	defer cancel()
	f.Version = alertVersion
	name := f.name()
	err := all.store.Save(ctx, stores.Alerts, name, encode(f))
	if errors.Is(err, stores.ErrTooLarge) { // after a restart, the alert then goes on without the annotations of its fields
		short, texts := f, f.Alert.Annotations
		short.Alert.Annotations = map[string]string{"record": texts["record"], "summary": texts["summary"], "description": texts["description"]}
		err = all.store.Save(ctx, stores.Alerts, name, encode(short))
	}
	if err != nil {
		return err
	}
	delete(all.nameByMatch, all.byName[name].Match)
	all.byName[name], all.nameByMatch[f.Match] = f, name
	return nil
}

func (all *firingAlerts) remove(ctx context.Context, name string) error {
	f, found := all.byName[name]
	if !found {
		return nil
	}
	ctx, cancel := saveContext(ctx)
	defer cancel()
	if err := all.store.Remove(ctx, stores.Alerts, name); err != nil {
		return err
	}
	delete(all.byName, name)
	delete(all.nameByMatch, f.Match)
	return nil
}

func (all *firingAlerts) removeIf(ctx context.Context, wanted func(firingAlert) bool) error {
	for name, f := range all.byName {
		if !wanted(f) {
			continue
		}
		if err := all.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
