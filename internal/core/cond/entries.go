package cond

import (
	"cmp"
	"iter"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/persistent"
)

// Entry says of one value that it is in a list, or that it is not, whatever the list's own values say. It is stored as JSON.
type Entry struct {
	List string `json:"list"`
	// Value is a key text.
	Value string `json:"value"`
	// State is empty where there is no entry.
	State EntryState `json:"state,omitempty"`
	// Data is the JSON that a lookup table gives for the value.
	Data string `json:"data,omitempty"`
}

// EntryState is what an entry does to its value.
type EntryState string

// The states of an entry.
const (
	Added  EntryState = "added"
	Hidden EntryState = "hidden"
)

// Entries is the entries of all lists. It is immutable, and the zero value has none.
type Entries struct {
	byList persistent.Map[string, overlay]
}

// overlay is the entries of one list, by value.
type overlay = persistent.Map[string, override]

type override struct {
	state EntryState
	data  string
	// parsed is data as a value.
	parsed value
}

// With returns the entries after some changes. One without a State removes an entry.
func (e Entries) With(changes ...Entry) Entries {
	for _, change := range changes {
		var next override
		if change.State != "" {
			next.state, next.data = change.State, change.Data
		}
		if next.data != "" {
			next.parsed = parseJSON(next.data)
		}
		e.byList = e.byList.With(change.List, e.byList.Get(change.List).With(change.Value, next))
	}
	return e
}

func parseJSON(text string) value { return event.FromRaw(`{"v":` + text + "}").Root().Member("v") }

// ChangesSince returns what [Entries.With] needs to make e of old, sorted. Where e was made of old, that takes time only for the changes.
func (e Entries) ChangesSince(old Entries) (changes []Entry) {
	for list, entries := range e.byList.ChangesSince(old.byList) {
		for text, o := range entries.ChangesSince(old.byList.Get(list)) {
			changes = append(changes, Entry{List: list, Value: text, State: o.state, Data: o.data})
		}
	}
	slices.SortFunc(changes, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.List, b.List), cmp.Compare(a.Value, b.Value)) })
	return changes
}

// Get returns the entry of a value, which has no State if there is none.
func (e Entries) Get(list, value string) Entry {
	o := e.byList.Get(list).Get(value)
	return Entry{List: list, Value: value, State: o.state, Data: o.data}
}

// Count returns how many entries a list has.
func (e Entries) Count(list string) int { return e.byList.Get(list).Len() }

// Lists yields the names of the lists that have entries, in no particular order.
func (e Entries) Lists() iter.Seq[string] { return keysOf(e.byList.All()) }

// Values yields those of a list's entries, in no particular order.
func (e Entries) Values(list string) iter.Seq[string] { return keysOf(e.byList.Get(list).All()) }

func keysOf[V any](pairs iter.Seq2[string, V]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range pairs {
			if !yield(key) {
				return
			}
		}
	}
}
