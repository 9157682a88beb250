package silence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	formatVersion = 1
	// All silences are one message of NATS, so they are bounded. Ended ones get as much room again.
	maxInForce      = 1000
	maxBytesInForce = 384 << 10
	// usualBytes is the size of the message that the bounds are for.
	usualBytes = 1 << 20
	// keepEnded is how long a silence stays stored after its end, for the sinks that are behind.
	keepEnded = 7 * 24 * time.Hour
)

// document is the stored format.
type document struct {
	Version int `json:"version"`
	// Silences has the oldest first.
	Silences []Silence `json:"silences"`
	// Origin names the savepoint whose silences were last added.
	Origin string `json:"origin,omitempty"`
	// Outbox has the changes that the audit trail may lack.
	Outbox []model.Change `json:"outbox,omitempty"`
}

func decode(data []byte) (d document, err error) {
	var header struct{ Version int } // read by itself, since a newer format's other fields may not decode
	if json.Unmarshal(data, &header) == nil && header.Version > formatVersion {
		return d, fmt.Errorf("%w: the silences have format %d, and this one reads up to %d", engine.ErrNewerFormat, header.Version, formatVersion)
	}
	if json.Unmarshal(data, &d) != nil { // silences that cannot be read must hold no alert back
		return document{}, nil
	}
	for i := range d.Silences {
		d.Silences[i].KeyParts = model.KeyParts(d.Silences[i].Key)
	}
	return d, nil
}

// Set is all silences at one moment, also those that have ended lately. It must not be changed.
type Set struct {
	document
	stored output.Silences
	// read is stored.Read on this process's clock.
	read time.Time
}

// Now returns the time on the clock of NATS, which all times of silences and stamps of records are on.
func (s *Set) Now() time.Time { return s.stored.Read.Add(time.Since(s.read)).UTC() }

// AsOf returns a time before which no change is missing from the set.
func (s *Set) AsOf() time.Time { return s.stored.Read }

// Changed returns when the silences last changed, or the zero time if NATS has never had any.
func (s *Set) Changed() time.Time { return s.stored.Stored }

// Export returns what [Store.Import] takes.
func (s *Set) Export() json.RawMessage { return s.stored.Data }

// InForce returns the silences that have not ended, the newest first.
func (s *Set) InForce() []Silence {
	now := s.Now()
	inForce := slices.DeleteFunc(slices.Clone(s.Silences), func(one Silence) bool { return !now.Before(one.End) })
	slices.Reverse(inForce)
	return inForce
}

// Store keeps the silences in NATS. Any number of goroutines and processes may use it.
type Store struct {
	records *output.Records
	last    atomic.Pointer[Set]
	// collect moves the outbox to the audit trail, and collected is what it last returned.
	collect   func(context.Context) ([]model.Change, error)
	collected atomic.Pointer[[]model.Change]
}

// NewStore returns the store of the silences that go with a stream of records.
func NewStore(records *output.Records) *Store {
	s := &Store{records: records}
	s.last.Store(&Set{})
	return s
}

// Read returns the set with every change that was acknowledged before the call. It can fail with engine.ErrNewerFormat.
func (s *Store) Read(ctx context.Context) (*Set, error) {
	last := s.last.Load()
	stored, err := s.records.Silences(ctx, last.stored)
	if err != nil {
		return nil, err
	}
	if stored.Data == nil && last.stored.Data != nil { // the stream has been lost, and they with it
		if err := s.records.SwapSilences(ctx, stored, last.stored.Data); err != nil && !errors.Is(err, stores.ErrMoved) {
			return nil, err
		}
		stored, err = s.records.Silences(ctx, stored)
		if err != nil {
			return nil, err
		}
	}
	set := &Set{document: last.document, stored: stored, read: time.Now()}
	if !stored.Stored.Equal(last.stored.Stored) {
		set.document, err = decode(stored.Data)
		if err != nil {
			return nil, err
		}
	}
	s.last.CompareAndSwap(last, set)
	return set, nil
}

// change stores what edit makes of the newest set. It calls edit again if another change comes between.
func (s *Store) change(ctx context.Context, edit func(d *document, now time.Time) error) error {
	for {
		set, err := s.Read(ctx)
		if err != nil {
			return err
		}
		d, now := document{Version: formatVersion, Silences: slices.Clone(set.Silences), Origin: set.Origin, Outbox: slices.Clip(set.Outbox)}, set.Now()
		if err := edit(&d, now); err != nil {
			return err
		}
		d.forgetEnded(now, s.fitted(maxBytesInForce))
		data, err := json.Marshal(d)
		if err == nil {
			err = s.records.SwapSilences(ctx, set.stored, data)
		}
		if err == nil {
			_, _ = s.Read(ctx) // so that it can be stored again if the stream is lost; the next read does that too
		}
		if !errors.Is(err, stores.ErrMoved) {
			return err
		}
		s.last.Store(&Set{}) // NATS may have lost the known value, in which case no later one would ever be found
	}
}

// fitted lowers a bound in proportion where NATS takes only a smaller message.
func (s *Store) fitted(bytes int) int {
	return int(int64(bytes) * int64(min(s.records.SilenceBytes(), usualBytes)) / usualBytes)
}

func sizeOf[T Silence | model.Change](values ...T) int {
	data, _ := json.Marshal(values) // the keys of silences have been read as JSON
	return len(data)
}

// forgetEnded keeps the silences that have ended last, as far as there is room.
func (d *document) forgetEnded(now time.Time, mostBytes int) {
	ended := slices.DeleteFunc(slices.Clone(d.Silences), func(s Silence) bool { return now.Before(s.End) })
	slices.SortFunc(ended, func(a, b Silence) int { return b.End.Compare(a.End) })
	forgotten, bytes := map[string]bool{}, 0
	for i, s := range ended {
		bytes += sizeOf(s)
		forgotten[s.ID] = i >= maxInForce || bytes > mostBytes || now.Sub(s.End) > keepEnded
	}
	d.Silences = slices.DeleteFunc(d.Silences, func(s Silence) bool { return forgotten[s.ID] })
}

// Silences returns the silences in force, the newest first.
func (s *Store) Silences(ctx context.Context) (inForce []model.Silence, err error) {
	set, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, one := range set.InForce() {
		inForce = append(inForce, one.Silence)
	}
	return inForce, nil
}

// AddSilence returns once the silence holds for every sink.
func (s *Store) AddSilence(ctx context.Context, request model.SilenceRequest) (model.Silence, error) {
	return s.audited(ctx, "silence.add", func(d *document, now time.Time) (model.Silence, error) {
		added, err := newSilence(request, now)
		if err != nil {
			return model.Silence{}, err
		}
		added.By = access.From(ctx).Name
		d.Silences = append(d.Silences, added)
		inForce := slices.DeleteFunc(slices.Clone(d.Silences), func(s Silence) bool { return !now.Before(s.End) })
		if len(inForce) > maxInForce || sizeOf(inForce...) > s.fitted(maxBytesInForce) {
			return model.Silence{}, model.Refusal{Status: http.StatusConflict, Detail: fmt.Sprintf(
				"at most %d silences of %d KiB in all can be in force; end some, or silence a rule or a label in place of many keys",
				maxInForce, s.fitted(maxBytesInForce)>>10)}
		}
		return added.Silence, nil
	})
}

// EndSilence ends a silence now, and returns it.
func (s *Store) EndSilence(ctx context.Context, id string) (model.Silence, error) {
	return s.audited(ctx, "silence.end", func(d *document, now time.Time) (model.Silence, error) {
		i := slices.IndexFunc(d.Silences, func(s Silence) bool { return s.ID == id && now.Before(s.End) })
		if i < 0 {
			return model.Silence{}, model.Refusal{Status: http.StatusNotFound, Detail: fmt.Sprintf("no silence %.64q is in force", id)}
		}
		d.Silences[i].End = now
		return d.Silences[i].Silence, nil
	})
}

// Import adds the silences of an export that the store lacks, unless it has had those of the same origin before.
func (s *Store) Import(ctx context.Context, export json.RawMessage, origin string) error {
	imported, err := decode(export)
	if err != nil {
		return err
	}
	return s.change(ctx, func(d *document, _ time.Time) error {
		for _, one := range imported.Silences {
			if d.Origin != origin && !slices.ContainsFunc(d.Silences, func(s Silence) bool { return s.ID == one.ID }) {
				d.Silences = append(d.Silences, one)
			}
		}
		if d.Origin != origin {
			d.Outbox = append(d.Outbox, without(imported.Outbox, d.Outbox)...)
		}
		d.Origin = origin
		return nil
	})
}
