package analysis

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/text/suggest"
)

const (
	// These bound a sample's memory. An inner object with more than maxMembers keys is a map, whose keys are data.
	maxFields, maxMembers, maxKeyBytes, maxFieldDepth = 5000, 200, 128, 8
	// A check goes on with what is known after sampleTimeout.
	sampleTimeout = 2 * time.Second
	// After a reading of busyEvents, the next waits for sampleRest.
	busyEvents = 100
	sampleRest = 10 * time.Second
)

// sample is the names of the fields in some of a source's stored events. Checks read those from the stream,
// so matching pays nothing for it, and any node can tell.
type sample struct {
	input   engine.Input
	secrets redact.Paths

	mu     sync.Mutex
	root   shape
	events int
	fields int
	// last is how far the stream that was made at created has been sampled. next is when it may be again.
	last          uint64
	created, next time.Time
}

// shape is the keys that an object has had.
type shape struct {
	members map[string]*shape
	// open says that it may hold anything: it is secret, a list or a map, or it is past a limit.
	open bool
}

func newSamples(sources []config.Source) map[string]*sample {
	samples := map[string]*sample{}
	for _, s := range sources {
		samples[s.Name] = &sample{input: s.Input(), secrets: s.Redact}
	}
	return samples
}

// refresh adds some of the events that were stored since the last time.
func (s *sample) refresh(ctx context.Context, conn *source.Client, in source.Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !in.Created.Equal(s.created) {
		s.last, s.created = 0, in.Created
	}
	if in.Stream == "" || time.Now().Before(s.next) {
		return
	}
	reading, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	reader, before := plan.NewReader(s.input, event.NewScanner(nil, 0)), s.events
	last, err := conn.Sample(reading, in, s.last, func(m *engine.Message) { s.add(reader, m) })
	if err == nil {
		s.last = last
	} else if s.last == 0 { // a part of the first sample would give false warnings
		s.events = 0
	}
	if ctx.Err() == nil && (err != nil || s.events-before >= busyEvents) {
		s.next = time.Now().Add(sampleRest)
	}
}

func (s *sample) add(reader *plan.Reader, message *engine.Message) {
	for _, m := range reader.Split(nil, *message) {
		if e, err := reader.Read(&m); err == nil && m.Invalid == "" {
			s.events++
			s.learn(&s.root, event.Value{Kind: event.Object, Text: s.secrets.Hide(e.Raw())}, 0)
		}
	}
}

func (s *sample) learn(into *shape, v event.Value, depth int) {
	if v.Kind == event.Array || v.Kind == event.String && v.Text == redact.Mask || depth == maxFieldDepth {
		into.open = true
	}
	if depth > 0 && into.open {
		return
	}
	for key, value := range v.Members() {
		switch {
		case into.members[key] != nil:
		case depth > 0 && len(into.members) == maxMembers:
			s.fields -= into.size()
			*into = shape{open: true}
			return
		case s.fields == maxFields || len(key) > maxKeyBytes:
			into.open = true
			continue
		default:
			if into.members == nil {
				into.members = map[string]*shape{}
			}
			into.members[strings.Clone(key)] = &shape{}
			s.fields++
		}
		s.learn(into.members[key], value, depth+1)
	}
}

func (s *shape) size() (fields int) {
	for _, member := range s.members {
		fields += 1 + member.size()
	}
	return fields
}

// lacks reports whether the sample has events, and none has a field at any of its paths. If so, it also returns how many, and the field that may be meant.
func (s *sample) lacks(paths ...[]string) (lacks bool, events int, meant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events == 0 || slices.ContainsFunc(paths, s.root.mayHave) {
		return false, 0, ""
	}
	at, path := &s.root, paths[0]
	for i, key := range path {
		if at.members[key] != nil {
			at = at.members[key]
			continue
		}
		keys := slices.Sorted(maps.Keys(at.members))
		if nearest := suggest.Nearest(key, keys); nearest != "" {
			meant = strings.Join(slices.Concat(path[:i], []string{nearest}, path[i+1:]), ".")
		} else if flat := suggest.Nearest(strings.Join(path[i:], "."), keys); flat != "" {
			meant = strings.Join(append(path[:i:i], flat), ".")
		}
		break
	}
	return true, s.events, meant
}

// mayHave reports whether a path may lead to something, also by keys that are joined with dots.
func (s *shape) mayHave(path []string) bool {
	for i := range min(len(path), maxKeyBytes) {
		if member := s.members[strings.Join(path[:i+1], ".")]; member != nil && member.mayHave(path[i+1:]) {
			return true
		}
	}
	return len(path) == 0 || s.open && s.members[path[0]] == nil
}

// names returns the fields that an expression can read without quotes.
func (s *sample) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.root.appendNames(nil, "")
}

func (s *shape) appendNames(names []string, prefix string) []string {
	for _, key := range slices.Sorted(maps.Keys(s.members)) {
		if !slices.ContainsFunc(strings.Split(key, "."), needsQuotes) {
			names = s.members[key].appendNames(append(names, prefix+key), prefix+key+".")
		}
	}
	return names
}

func needsQuotes(key string) bool {
	return key == "" || !rule.IsWord(key, "_") || key[0] >= '0' && key[0] <= '9'
}
