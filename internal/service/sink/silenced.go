package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/silence"
)

const (
	// silencesAge is how old the silences may be that a backlog is tested against.
	silencesAge     = 250 * time.Millisecond
	silencedVersion = 1
)

// Silenced is what silences have done to one sink. Its JSON is a stored format, in savepoints and piece by piece in NATS.
type Silenced struct {
	Version int `json:"version"`
	// Held has the matches whose alerts the receiver has not heard of, each with the id of a silence that fitted it.
	Held map[string]string `json:"held,omitempty"`
	// Finished has the ids of the silences that have ended, and whose firing alerts have been sent.
	Finished []string `json:"finished,omitempty"`
}

// Silenced reads what the sink has stored, whichever process sends for it.
func (s *Sink) Silenced(ctx context.Context) (Silenced, error) {
	all := Silenced{Version: silencedVersion, Held: map[string]string{}}
	pieces, err := s.currentStore().Values(ctx, stores.Silenced)
	for _, data := range pieces {
		var piece Silenced
		_ = json.Unmarshal(data, &piece) // the loss of a piece sends a record too many, and none too few
		if piece.Version > silencedVersion {
			return all, fmt.Errorf("%w: a sink's silences in the bucket %s have format %d, and this one reads up to %d",
				engine.ErrNewerFormat, stores.SinkBucket, piece.Version, silencedVersion)
		}
		maps.Copy(all.Held, piece.Held)
		all.Finished = append(all.Finished, piece.Finished...)
	}
	return all, err
}

// SilencedChanges counts this process's changes to what Silenced returns.
func (s *Sink) SilencedChanges() uint64 { return s.silencedChanges.Load() }

// RestoreSilenced stores what another sink of this name had. Call it before Run.
func (s *Sink) RestoreSilenced(ctx context.Context, state Silenced) error {
	if state.Version > silencedVersion {
		return journal.NewerFormat("a sink's saved silences have", state.Version, silencedVersion)
	}
	for match, id := range state.Held {
		if err := s.saveHeld(ctx, match, id); err != nil {
			return err
		}
	}
	return s.saveFinished(ctx, state.Finished)
}

func (s *Sink) saveHeld(ctx context.Context, match, silenceID string) error {
	return s.saveSilenced(ctx, digest(match), Silenced{Held: map[string]string{match: silenceID}})
}

func (s *Sink) saveFinished(ctx context.Context, ids []string) error {
	return s.saveSilenced(ctx, "finished", Silenced{Finished: ids})
}

func (s *Sink) saveSilenced(ctx context.Context, name string, piece Silenced) error {
	defer s.silencedChanges.Add(1)
	ctx, cancel := saveContext(ctx)
	defer cancel()
	piece.Version = silencedVersion
	return s.currentStore().Save(ctx, stores.Silenced, name, encode(piece))
}

// SkipEndedSilences keeps a new sink from sending the alerts of silences that ended before its time.
func (s *Sink) SkipEndedSilences(ctx context.Context) error {
	set, err := s.Silences.Read(ctx)
	if err != nil || len(set.Silences) == 0 {
		return err
	}
	var ended []string
	for _, one := range set.Silences {
		if !set.Now().Before(one.End) {
			ended = append(ended, one.ID)
		}
	}
	return s.saveFinished(ctx, ended)
}

// silences is a sender's view of the silences. It writes each change of its own through to NATS.
type silences struct {
	sink *Sink
	set  *silence.Set
	// held and finished are those of [Silenced].
	held     map[string]string
	finished map[string]bool
	// forgotten has the ids of silences that hold alerts, but that the store no longer has.
	forgotten map[string]bool
}

func (s *Sink) loadSilences(ctx context.Context) (*silences, error) {
	state, err := s.Silenced(ctx)
	if err != nil {
		return nil, err
	}
	all := &silences{sink: s, held: state.Held, finished: map[string]bool{}}
	for _, id := range state.Finished {
		all.finished[id] = true
	}
	return all, all.read(ctx)
}

func (all *silences) read(ctx context.Context) error {
	set, err := all.sink.Silences.Read(ctx)
	if err != nil {
		return err
	}
	if all.set == nil || !set.Changed().Equal(all.set.Changed()) {
		all.forgotten = map[string]bool{}
		for _, id := range all.held {
			all.forgotten[id] = true
		}
		for _, one := range set.Silences {
			delete(all.forgotten, one.ID)
		}
	}
	all.set = set
	return nil
}

// refresh gets the silences that were there at a time, and those of a moment ago.
func (all *silences) refresh(ctx context.Context, at time.Time) error {
	if asOf := all.set.AsOf(); at.Before(asOf) && all.set.Now().Sub(asOf) < silencesAge {
		return nil
	}
	return all.read(ctx)
}

// find returns the id of a silence that is not finished, fits a record and passes a test, or "".
func (all *silences) find(r record, test func(silence.Silence) bool) string {
	if len(all.set.Silences) == 0 {
		return ""
	}
	target := r.target()
	for _, one := range all.set.Silences {
		if one.Fits(target) && !all.finished[one.ID] && test(one) {
			return one.ID
		}
	}
	return ""
}

// covering returns the id of a silence that keeps a record back, or "". One that is in force now also stops a backlog,
// since that is what it is made for during a flood.
func (all *silences) covering(ctx context.Context, r record) (string, error) {
	if r.Rule == "" {
		return "", nil
	}
	err := all.refresh(ctx, r.stored)
	now := all.set.Now()
	return all.find(r, func(one silence.Silence) bool { return now.Before(one.End) || one.InForce(r.stored) }), err
}

func (all *silences) holds(match string) bool { return all.held[match] != "" }

func (all *silences) hold(ctx context.Context, match, silenceID string) error {
	err := all.sink.saveHeld(ctx, match, silenceID)
	if err == nil {
		all.held[match] = silenceID
	}
	return err
}

func (all *silences) forget(ctx context.Context, match string) error {
	if !all.holds(match) {
		return nil
	}
	defer all.sink.silencedChanges.Add(1)
	ctx, cancel := saveContext(ctx)
	defer cancel()
	err := all.sink.currentStore().Remove(ctx, stores.Silenced, digest(match))
	if err == nil {
		delete(all.held, match)
	}
	return err
}

// finish records that a stored silence is done with.
func (all *silences) finish(ctx context.Context, id string) error {
	finished := map[string]bool{id: true}
	for _, one := range all.set.Silences {
		if all.finished[one.ID] {
			finished[one.ID] = true
		}
	}
	err := all.sink.saveFinished(ctx, slices.Sorted(maps.Keys(finished)))
	if err == nil {
		all.finished = finished
	}
	return err
}

// dropForgotten forgets what forgotten silences still hold: alerts that have ended, and whose records of that were lost.
func (all *silences) dropForgotten(ctx context.Context) error {
	for match, id := range all.held {
		if !all.forgotten[id] {
			continue
		}
		if err := all.forget(ctx, match); err != nil {
			return err
		}
	}
	clear(all.forgotten)
	return nil
}

// passesOver reports whether a silence keeps a record from the receiver. picked says that the sink's filter picks it.
func (d *sender) passesOver(ctx context.Context, r record, picked bool) (bool, error) {
	held := d.silences.holds(r.Match)
	switch {
	case r.Kind == engine.Resolved && held:
		return d.passesOverEnd(ctx, r)
	case r.Kind == engine.Resolved || !picked:
		return false, nil
	case r.Kind == engine.Reminder && held: // the start must come first
		return true, nil
	}
	id, err := d.silences.covering(ctx, r)
	if err == nil && id != "" && r.Kind == engine.Match && r.Firing {
		err = d.silences.hold(ctx, r.ID, id)
	}
	return id != "", err
}

// passesOverEnd is for the end of an alert whose start was passed over. If that has outlasted its silence, the start is sent first.
func (d *sender) passesOverEnd(ctx context.Context, end record) (bool, error) {
	if id, err := d.silences.covering(ctx, end); err != nil || id != "" {
		return true, err
	}
	start, err := d.storedMatch(ctx, end.Match)
	if err != nil || !start.isValid() {
		return false, err
	}
	return false, d.sendAgain(ctx, start, 0)
}
