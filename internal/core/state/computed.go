package state

import (
	"encoding/json"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// This file stores the fields that a rule has attached to an event. Rules share the event, and each has its own fields.

// storeEvent names one store's copy of an event.
type storeEvent struct{ store, arrival uint64 }

// ComputedBytes returns the logical size of an event's attached fields.
func ComputedBytes(fields []event.Computed) (bytes int64) {
	const fieldBytes = 56
	for i := range fields {
		bytes += fieldBytes + int64(len(fields[i].Value.Text))
	}
	return bytes
}

func appendComputed(dst []byte, of storeEvent, fields []event.Computed) []byte {
	dst = wire.AppendCount(wire.AppendUint(wire.AppendUint(dst, of.store), of.arrival), len(fields))
	for _, f := range fields {
		dst = wire.AppendCount(wire.AppendBool(wire.AppendText(dst, f.Name), f.Secret), int(f.Value.Kind))
		dst = wire.AppendText(wire.AppendUint(dst, f.Value.Bits), f.Value.Text)
	}
	return dst
}

func readComputed(in *wire.Reader) (of storeEvent, fields []event.Computed) {
	of = storeEvent{in.Uint(), in.Uint()}
	for range in.Count() {
		f := event.Computed{Name: in.Text(), Secret: in.Bool()}
		f.Value = event.Value{Kind: event.Kind(in.Below(int(event.Duration) + 1)), Bits: in.Uint(), Text: in.Text()}
		in.Require(f.Value.Kind != event.Array && f.Value.Kind != event.Object || json.Valid([]byte(f.Value.Text)))
		fields = append(fields, f)
	}
	return of, fields
}
