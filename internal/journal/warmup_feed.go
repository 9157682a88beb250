package journal

import (
	"errors"
	"slices"
	"sync"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

const (
	// feedBytes bounds a feed. Each message counts messageBytes beside its data.
	feedBytes    = 32 << 20
	messageBytes = 256
)

var errFellBehind = errors.New("the journal is too far ahead")

// feed hands a warm-up the messages that the journal applies, and how its watermark stood at them. It never makes the
// journal wait: a feed that grows too large breaks, and the warm-up goes back to the stream. A nil feed drops everything.
type feed struct {
	mu       sync.Mutex
	messages []engine.Message
	advances []pipeline.Advance
	late     [][]byte
	bytes    int
	broken   bool
}

// startFeed replaces the journal's feed, and returns the mark that the new one follows.
func (j *Journal) startFeed() (*feed, Mark) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f := new(feed)
	j.feed.Store(f)
	return f, j.machine.Mark
}

// through returns an emitter for a batch that a machine is about to apply. The batch joins the feed with its last entry.
func (f *feed) through(emit emitter, m *Machine, messages []engine.Message) emitter {
	if f == nil {
		return emit
	}
	before := pipeline.Advance{Position: messages[0].Position, Frontier: m.pipeline().Frontier()}
	var late [][]byte
	return func(entries ...Entry) error {
		for _, e := range entries {
			for _, r := range e.Records {
				if r.Kind == engine.Late {
					late = append(late, r.JSON)
				}
			}
		}
		if !entries[len(entries)-1].More {
			f.add(messages, before, late)
		}
		return emit(entries...)
	}
}

func (f *feed) add(messages []engine.Message, before pipeline.Advance, late [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bytes > feedBytes {
		f.messages, f.advances, f.late, f.broken = nil, nil, nil, true
		return
	}
	for i := range messages {
		f.bytes += len(messages[i].Data) + messageBytes
	}
	f.messages, f.advances, f.late = append(f.messages, messages...), append(f.advances, before), append(f.late, late...)
}

// skip says that the journal's cursor has jumped.
func (f *feed) skip() {
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.broken = true
	}
}

// take returns what has come since the last call, or errFellBehind.
func (f *feed) take() ([]engine.Message, []pipeline.Advance, error) {
	f.mu.Lock()
	if f.broken {
		f.mu.Unlock()
		return nil, nil, errFellBehind
	}
	messages, advances, late := f.messages, f.advances, f.late
	f.messages, f.advances, f.late, f.bytes = nil, nil, nil, 0
	f.mu.Unlock()
	for _, record := range late {
		if a, ok := pipeline.AdvanceOf(record); ok {
			advances = append(advances, a)
		}
	}
	slices.SortFunc(advances, pipeline.Advance.Compare)
	return messages, advances, nil
}
