package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
)

var errNoReply = errors.New("no reply")

// memoryStream is a Source and a HandoverSource.
type memoryStream struct {
	created  time.Time
	messages []engine.Message
	// evicted counts the first messages, which can no longer be read.
	evicted uint64
	// mu lets a warm-up call stored while messages are added.
	mu sync.Mutex
}

func (s *memoryStream) add(m engine.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, m)
}

func (s *memoryStream) stored() []engine.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.messages
}

// publish stores an event, a minute after the one before.
func (s *memoryStream) publish(key string, amount int) {
	position := uint64(len(s.messages) + 1)
	stamp := s.created.Add(time.Duration(position) * time.Minute)
	s.add(engine.Message{
		Data: fmt.Appendf(nil, `{"key":%q,"amount":%d,"ts":%d}`, key, amount, stamp.UnixMilli()), Position: position, Stamp: stamp,
	})
}

func (s *memoryStream) cursor(position uint64) Cursor {
	return Cursor{Stream: "IN", Created: s.created, Position: position}
}

func (s *memoryStream) Contains(c Cursor) bool { return c.Created.Equal(s.created) }

func (s *memoryStream) Start(context.Context) (Cursor, error) { return s.cursor(s.evicted), nil }

func (s *memoryStream) End(context.Context) (Cursor, error) {
	return s.cursor(uint64(len(s.messages))), nil
}

func (s *memoryStream) Follow(_ context.Context, old Cursor) (Cursor, error) {
	next := s.cursor(s.evicted)
	next.Epoch = old.Epoch + 1
	return next, nil
}

func (s *memoryStream) Reread(ctx context.Context, from, to Cursor, visit func([]engine.Message) error) error {
	if !s.Contains(to) {
		return nil
	}
	return s.ReadUpTo(ctx, from, to.Position, func(a Arrival) error { return visit(a.Messages) })
}

func (s *memoryStream) ReadUpTo(_ context.Context, from Cursor, end uint64, visit func(Arrival) error) error {
	if first := max(from.Position, s.evicted); first < end {
		return visit(Arrival{Messages: s.messages[first:end]})
	}
	return nil
}

// memoryOutput is an Output. Only one writer at a time may be at work on it.
type memoryOutput struct {
	limits Limits
	// around, if set, is given each write to do, to put off or to drop.
	around func(write func() (uint64, error)) (uint64, error)

	sequence, fence uint64
	commit          []byte
	records         []storedRecord
}

// outputsMu lets a warm-up call texts while records are written. It is no field, since tests copy an output.
var outputsMu sync.Mutex

type storedRecord struct {
	sequence    uint64
	json, label string
}

func (o *memoryOutput) String() string { return "memory" }

func (o *memoryOutput) Limits() Limits { return o.limits }

func (o *memoryOutput) LastCommit(context.Context) ([]byte, uint64, error) {
	return o.commit, o.fence, nil
}

func (o *memoryOutput) WriteBatch(ctx context.Context, fence uint64, records []Labelled, commit []byte) (uint64, error) {
	if len(records) > o.limits.BatchRecords {
		panic("the batch is too large")
	}
	return o.write(ctx, fence, slices.Clone(records), commit)
}

func (o *memoryOutput) WriteRecord(ctx context.Context, fence uint64, record Labelled) (uint64, error) {
	return o.write(ctx, fence, []Labelled{record}, nil)
}

func (o *memoryOutput) write(ctx context.Context, fence uint64, records []Labelled, commit []byte) (uint64, error) {
	write := func() (uint64, error) {
		outputsMu.Lock()
		defer outputsMu.Unlock()
		if fence != o.fence {
			return 0, ErrFenceMoved
		}
		for _, record := range records {
			o.sequence++
			o.records = append(o.records, storedRecord{sequence: o.sequence, json: string(record.JSON), label: record.Label})
		}
		if commit != nil {
			o.sequence++
			o.commit, o.fence = commit, o.sequence
		}
		return o.sequence, nil
	}
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case o.around != nil:
		return o.around(write)
	}
	return write()
}

func (o *memoryOutput) Labels(_ context.Context, first, end uint64, visit func(string)) error {
	for _, record := range o.records {
		if first <= record.sequence && record.sequence < end {
			visit(record.label)
		}
	}
	return nil
}

func (o *memoryOutput) loseCommit() { o.commit, o.fence = nil, 0 }

func (o *memoryOutput) texts() []string {
	outputsMu.Lock()
	defer outputsMu.Unlock()
	return convert(o.records, func(r storedRecord) string { return r.json })
}

// memoryObjects is an ObjectStore.
type memoryObjects map[string]string

func (m memoryObjects) Put(_ context.Context, objects map[string]string) error {
	maps.Copy(m, objects)
	return nil
}

func (m memoryObjects) Get(_ context.Context, hash string) (string, error) {
	if content, held := m[hash]; held {
		return content, nil
	}
	return "", ErrNoObject
}

func (m memoryObjects) Hashes(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(m)), nil
}

func (m memoryObjects) Remove(_ context.Context, hash string) error {
	delete(m, hash)
	return nil
}
