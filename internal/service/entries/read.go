package entries

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/service/model"
)

// row returns a value's entry, which has no State if there is none.
func (s *state) row(k key) row {
	if r := s.rows.Get(k); r.State != "" {
		return r
	}
	return k.removal()
}

// data returns what a table has for one of its own values, or nil.
func (l list) data(value string) json.RawMessage {
	v, found := l.Find(value)
	switch text := v.AppendKey(nil); {
	case !found || !l.IsTable():
		return nil
	case v.Kind == event.Nil:
		return json.RawMessage("null")
	case v.Kind == event.String || !json.Valid(text):
		return event.AppendString(nil, string(text))
	default:
		return text
	}
}

func (l list) describe(r row) model.Entry {
	e := model.Entry{List: r.List, Value: r.Value, State: string(r.State), Own: l.Has(r.Value), By: r.By, Time: r.Time, Expires: r.Expires}
	switch {
	case r.State == "" && e.Own:
		e.State = "own"
	case r.State == "":
		e.State = "absent"
	}
	e.Data = l.data(r.Value)
	if r.Data != "" {
		e.Data = json.RawMessage(r.Data)
	}
	return e
}

// ListDetails adds to the descriptions of lists what their entries make of them, and which rules read them.
func (s *Store) ListDetails(lists []model.List) (detailed []model.ListDetails) {
	entries, readers := s.InForce(), s.service.Catalog.State().ListReaders()
	for _, described := range lists {
		d := model.ListDetails{List: described, Members: described.Size, Entries: entries.Count(described.Name)}
		d.Readers = append([]string{}, readers[d.Name]...)
		if l, err := s.list(d.Name); err == nil {
			d.Members = l.Under(entries, l.name).Len()
		}
		detailed = append(detailed, d)
	}
	return detailed
}

// Entry describes one value, which is the list's own or has an entry.
func (s *Store) Entry(_ context.Context, name, value string) (model.Entry, error) {
	l, err := s.list(name)
	if err != nil {
		return model.Entry{}, err
	}
	current := s.current.Load()
	r := current.row(l.keyOf(current, value))
	if r.State == "" && !l.Has(r.Value) {
		return model.Entry{}, l.lacks(value)
	}
	return l.describe(r), nil
}

// Entries returns a page of a list's own values and entries. It visits them all once, and keeps only that page.
func (s *Store) Entries(_ context.Context, q model.EntryQuery) (page model.EntryPage, err error) {
	l, err := s.list(q.List)
	if err != nil {
		return page, err
	}
	current, search := s.current.Load(), strings.ToLower(q.Search)
	after, isFirst := strings.TrimPrefix(q.After, cursorPrefix), q.After == ""
	var first []string // sorted, and one more than the page if there is another
	offer := func(value string) {
		if search != "" && !strings.Contains(strings.ToLower(value), search) {
			return
		}
		page.Total++
		if (isFirst || value > after) && (len(first) <= q.Limit || value < first[q.Limit]) {
			at, _ := slices.BinarySearch(first, value)
			first = slices.Insert(first[:min(len(first), q.Limit)], at, value)
		}
	}
	for value := range current.entries.Values(l.name) {
		if q.OnlyEntries || !l.Has(value) {
			offer(value)
		}
	}
	if !q.OnlyEntries {
		for value := range l.OwnKeys() {
			offer(value)
		}
	}
	if len(first) > q.Limit {
		first, page.Next = first[:q.Limit], cursorPrefix+first[q.Limit-1]
	}
	for _, value := range first {
		page.Entries = append(page.Entries, l.describe(current.row(key{l.name, value})))
	}
	return page, nil
}

// cursorPrefix keeps the cursor after a list's own empty text from meaning the last page.
const cursorPrefix = "v"
