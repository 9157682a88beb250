package recognize

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// MaxValues bounds the values that a condition remembers for one reading, and how far PREV looks back.
const MaxValues = 1_000

// tally is a reading's running value. The zero tally has had no row, and adding to a copy leaves the original as it was.
type tally struct {
	count   int         // of First
	value   event.Value // of First, and of Last without an offset
	running window.Running
	// values are the last few for Last, and all for Collect. seen has the key texts of a distinct reading, in order.
	values []event.Value
	seen   []string
	// key is the tally's stored form, which is empty for the zero tally, and hash is that of the key. seal sets them.
	key  string
	hash uint64
}

// add takes a row's value. One that it cannot take is left out, with an error.
func (t *tally) add(r *Reading, v event.Value) error {
	if r.Distinct {
		at, found := slices.BinarySearch(t.seen, distinctKey(v))
		if found || v.Kind == event.Nil && r.Func != Collect {
			return nil
		}
		if len(t.seen) >= MaxValues {
			return tooManyValues(r)
		}
		t.seen = slices.Insert(slices.Clip(t.seen), at, distinctKey(v))
	}
	switch {
	case r.Func == Last && r.Offset == 0:
		t.value = v
	case r.Func == Last:
		t.values = append(slices.Clip(t.values[max(0, len(t.values)-r.Offset):]), v)
	case r.Func == First:
		if t.count == r.Offset {
			t.value = v
		}
		t.count = min(t.count, r.Offset) + 1 // later rows must not tell ways apart
	case r.Func == Collect && len(t.values) >= MaxValues:
		return tooManyValues(r)
	case r.Func == Collect:
		t.values = append(slices.Clip(t.values), v)
	default:
		return addTo(&t.running, r, v)
	}
	return nil
}

func distinctKey(v event.Value) string {
	if v.Kind == event.Nil {
		return cond.NullKey
	}
	return v.Key()
}

func tooManyValues(r *Reading) error {
	return fmt.Errorf("%.200s: DEFINE keeps at most %d values, so a further one was left out", r.Text, MaxValues)
}

func addTo(running *window.Running, r *Reading, v event.Value) error {
	if v.Kind == event.Nil || running.Add(r.Aggregate.Func, v) {
		return nil
	}
	return fmt.Errorf("%.200s: a value of the wrong type was left out", r.Text)
}

func (t *tally) result(r *Reading) event.Value {
	switch {
	case r.Func == Aggregate:
		return t.running.Result(&r.Aggregate)
	case r.Func == Collect:
		var all list
		for _, v := range t.values {
			all.add(v)
		}
		return all.value()
	case len(t.values) > r.Offset:
		return t.values[0]
	}
	return t.value
}

// list is the result of ARRAY_AGG, which is NULL without rows.
type list struct {
	json []byte // without the last bracket
	kind event.Kind
}

func (l *list) add(v event.Value) {
	separator := byte(',')
	if len(l.json) == 0 {
		separator = '['
	}
	l.json = cond.AppendValue(append(l.json, separator), v)
	if v.Kind == event.Time || v.Kind == event.Duration {
		l.kind = v.Kind
	}
}

func (l *list) value() event.Value {
	if len(l.json) == 0 {
		return event.Value{}
	}
	return event.Value{Kind: event.Array, Bits: uint64(l.kind), Text: string(l.json) + "]"}
}

// emptyKey is how the zero tally would be stored.
var emptyKey = string(new(tally).append(nil))

// seal sets the key after a change. It returns its scratch.
func (t *tally) seal(scratch []byte) []byte {
	scratch = t.append(scratch[:0])
	switch string(scratch) {
	case t.key:
	case emptyKey:
		t.key, t.hash = "", 0
	default:
		t.key, t.hash = string(scratch), xxhash.Sum64(scratch)
	}
	return scratch
}

func (t *tally) append(dst []byte) []byte {
	dst = appendValue(t.running.Append(appendValue(wire.AppendCount(dst, t.count), t.value)), t.running.Extreme)
	dst = wire.AppendCount(dst, len(t.values))
	for _, v := range t.values {
		dst = appendValue(dst, v)
	}
	dst = wire.AppendCount(dst, len(t.seen))
	for _, text := range t.seen {
		dst = wire.AppendText(dst, text)
	}
	return dst
}

func (t *tally) size() int { return tallyBytes + valueBytes*(len(t.values)+len(t.seen)) + len(t.key) }

func appendValue(dst []byte, v event.Value) []byte {
	return wire.AppendText(wire.AppendUint(wire.AppendCount(dst, int(v.Kind)), v.Bits), v.Text)
}

// tallyOf returns the tally that has a key.
func tallyOf(key []byte) (t tally, ok bool) {
	if len(key) == 0 {
		return t, true
	}
	r := wire.NewReader(key)
	t.count, t.value, t.running = r.Below(maxNumber), readValue(r), window.ReadRunning(r)
	t.running.Extreme = readValue(r)
	for range r.Count() {
		t.values = append(t.values, readValue(r))
	}
	for range r.Count() {
		t.seen = append(t.seen, r.Text())
	}
	t.seal(nil)
	return t, r.Err() == nil && t.key == string(key)
}

func readValue(r *wire.Reader) event.Value {
	v := event.Value{Kind: event.Kind(r.Below(int(event.Duration) + 1)), Bits: r.Uint(), Text: r.Text()}
	r.Require(v.Kind != event.Array && v.Kind != event.Object || json.Valid([]byte(v.Text)))
	return v
}
