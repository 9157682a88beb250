package entries

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
)

const (
	maxValueBytes, maxDataBytes = 1 << 10, 16 << 10
	maxInList, maxInAll         = 100_000, 250_000
	// maxBytes bounds the values and the data of all entries.
	maxBytes = 32 << 20
	// diffLines is how many values the audit trail shows of one change.
	diffLines = 200
)

func refuse(status int, format string, args ...any) error {
	return model.Refusal{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// checkLimits refuses a change to a list's entries that takes them past a limit.
func checkLimits(before, after *state, list string) error {
	const advice = "; remove some, or put those that stay among the list's own values"
	switch grows := after.rows.Len() > before.rows.Len(); {
	case grows && after.entries.Count(list) > maxInList:
		return refuse(http.StatusConflict, "a list can have %d entries"+advice, maxInList)
	case grows && after.rows.Len() > maxInAll:
		return refuse(http.StatusConflict, "all lists together can have %d entries"+advice, maxInAll)
	case after.bytes > max(before.bytes, maxBytes):
		return refuse(http.StatusConflict, "the entries of all lists can take %d MiB"+advice, maxBytes>>20)
	}
	return nil
}

// list is a list's own values.
type list struct {
	*cond.List
	name string
}

func (s *Store) list(name string) (list, error) {
	found, err := s.service.Catalog.State().List(name)
	if err != nil {
		return list{}, err
	}
	return list{rule.ValuesOf(found.Values), name}, nil
}

// keyOf returns the key of a value as a person has written it. In a list of numbers, 1.50 is 1.5.
func (l list) keyOf(in *state, value string) key {
	if number, ok := cond.NumberKey(value); ok && l.IsNumeric() && in.rows.Get(key{l.name, value}).State == "" {
		value = number
	}
	return key{l.name, value}
}

func checkValue(value string) error {
	switch {
	case value == "":
		return model.BadRequest("the value is empty")
	case len(value) > maxValueBytes:
		return model.BadRequest("the value %.64q is over %d bytes", value, maxValueBytes)
	case !utf8.ValidString(value):
		return model.BadRequest("the value %.64q is not UTF-8", value)
	}
	return nil
}

// dataOf returns what a value maps to, as an entry holds it.
func (l list) dataOf(value string, data []byte) (string, error) {
	var compact bytes.Buffer
	switch empty := len(bytes.TrimSpace(data)) == 0; {
	case !l.IsTable() && empty:
		return "", nil
	case !l.IsTable():
		return "", model.BadRequest("%s is a list and not a lookup table, so its values have no data", l.name)
	case empty:
		return "", model.BadRequest(`%s is a lookup table, so %.64q needs data: the JSON that lookup gives for it, such as "gold" or {"limit": 500}`, l.name, value)
	case json.Compact(&compact, data) != nil || !utf8.Valid(data):
		return "", model.BadRequest(`the data of %.64q is not JSON; a text needs its quotes, as in "gold"`, value)
	case compact.Len() > maxDataBytes:
		return "", model.BadRequest("the data of %.64q is over %d bytes", value, maxDataBytes)
	}
	if _, err := engine.NewList(l.name, fmt.Appendf(nil, `{"":%s}`, compact.Bytes())); err != nil { // it may be nested too deeply
		return "", model.BadRequest("the data of %.64q: %v", value, err)
	}
	return compact.String(), nil
}

// edit stores what plan makes of a list's newest entries, and returns once that is in force.
// The caller and the time are added to the rows that it returns, and to its record for the audit trail.
func (s *Store) edit(ctx context.Context, name string, length time.Duration, plan func(list, *state) ([]cond.Entry, model.Change, error)) (l list, rows []row, err error) {
	l, err = s.list(name)
	if err != nil {
		return l, nil, err
	}
	by := access.From(ctx).Name
	err = s.change(ctx, func(newest *state, now time.Time) (body, error) {
		changes, audit, err := plan(l, newest)
		audit.Time, audit.By, audit.Target = now, by, name
		var expires time.Time
		if length > 0 {
			expires = now.Add(length)
			audit.Detail = strings.TrimPrefix(audit.Detail+", until "+expires.Format(time.RFC3339), ", ")
		}
		rows = make([]row, len(changes))
		for i, change := range changes {
			rows[i].Entry = change
			if change.State != "" {
				rows[i].By, rows[i].Time, rows[i].Expires = by, now, expires
			}
		}
		return body{Rows: rows, Audit: []model.Change{audit}}, err
	})
	if err == nil {
		err = s.service.Await(ctx)
	}
	return l, rows, err
}

// editOne is edit for one value. plan is given its entry, which has no State if there is none, and changes that.
func (s *Store) editOne(ctx context.Context, e model.EntryEdit, action string, plan func(list, *cond.Entry) (detail string, err error)) (model.Entry, error) {
	if err := checkValue(e.Value); err != nil {
		return model.Entry{}, err
	}
	l, rows, err := s.edit(ctx, e.List, e.For, func(l list, newest *state) ([]cond.Entry, model.Change, error) {
		entry := newest.row(l.keyOf(newest, e.Value)).Entry
		detail, err := plan(l, &entry)
		return []cond.Entry{entry}, model.Change{Action: action, Value: entry.Value, Detail: detail}, err
	})
	if err != nil {
		return model.Entry{}, err
	}
	return l.describe(rows[0]), nil
}

// AddEntry puts a value in a list, in place of any entry that it has. data is the JSON that a lookup table gives for it.
func (s *Store) AddEntry(ctx context.Context, e model.EntryEdit, data []byte) (model.Entry, error) {
	return s.editOne(ctx, e, "entry.add", func(l list, entry *cond.Entry) (detail string, err error) {
		entry.State = cond.Added
		entry.Data, err = l.dataOf(e.Value, data)
		if entry.Data != "" {
			detail = fmt.Sprintf("it gives %.200s", entry.Data)
		}
		return detail, err
	})
}

// RemoveEntry takes a value out of a list: it hides one of the list's own, and drops the entry of any other.
func (s *Store) RemoveEntry(ctx context.Context, e model.EntryEdit) (model.Entry, error) {
	return s.editOne(ctx, e, "entry.remove", func(l list, entry *cond.Entry) (string, error) {
		switch {
		case l.Has(entry.Value):
			entry.State, entry.Data = cond.Hidden, ""
			return "the list's own value is hidden", nil
		case entry.State != cond.Added:
			return "", l.lacks(entry.Value)
		case e.For > 0:
			return "", model.BadRequest("only an entry puts %.64q in the list, so it cannot come back by itself; remove it without for", e.Value)
		}
		entry.State, entry.Data = "", ""
		return "", nil
	})
}

// ResetEntry drops a value's entry, so that the list's own values decide again.
func (s *Store) ResetEntry(ctx context.Context, list, value string) (model.Entry, error) {
	return s.editOne(ctx, model.EntryEdit{List: list, Value: value}, "entry.reset", resetEntry)
}

func resetEntry(l list, entry *cond.Entry) (string, error) {
	was := entry.State
	if was == "" {
		return "", refuse(http.StatusNotFound, "the list %s has no entry for %.64q", l.name, entry.Value)
	}
	entry.State, entry.Data = "", ""
	return "it was " + string(was), nil
}

// ImportEntries is AddEntry for all the values of a JSON array, or for the members of an object if the list is a lookup table.
func (s *Store) ImportEntries(ctx context.Context, name string, values []byte, length time.Duration) (model.EntryImport, error) {
	l, err := s.list(name)
	if err != nil {
		return model.EntryImport{}, err
	}
	added, err := l.read(values)
	if err != nil {
		return model.EntryImport{}, err
	}
	_, rows, err := s.edit(ctx, name, length, func(l list, newest *state) ([]cond.Entry, model.Change, error) {
		for i := range added {
			added[i].Value = l.keyOf(newest, added[i].Value).value
		}
		return added, model.Change{Action: "entry.import", Detail: countEntries(len(added)), Diff: diffOf(added)}, nil
	})
	if err != nil {
		return model.EntryImport{}, err
	}
	return model.EntryImport{List: name, Added: len(rows), Expires: rows[0].Expires}, nil
}

// read returns the entries of an import, of which there is at least one.
func (l list) read(values []byte) (added []cond.Entry, err error) {
	parsed, err := engine.NewList(l.name, values)
	switch {
	case err != nil:
		return nil, model.BadRequest("%v", err)
	case parsed.IsTable() && !l.IsTable():
		return nil, model.BadRequest("%s is a list and not a lookup table, so send its values as a JSON array", l.name)
	case l.IsTable() && !parsed.IsTable():
		return nil, model.BadRequest("%s is a lookup table, so send a JSON object with the data of each value", l.name)
	case parsed.Len() == 0:
		return nil, model.BadRequest("there are no values to add")
	case parsed.Len() > maxInList:
		return nil, refuse(http.StatusConflict, "a list can have %d entries; make so many values the list's own instead", maxInList)
	}
	read := rule.ValuesOf(parsed)
	for _, value := range read.Keys() {
		entry := cond.Entry{List: l.name, Value: value, State: cond.Added}
		if err := checkValue(value); err != nil {
			return nil, err
		}
		entry.Data, err = l.dataOf(value, list{List: read}.data(value))
		if err != nil {
			return nil, err
		}
		added = append(added, entry)
	}
	return added, nil
}

func (l list) lacks(value string) error {
	return refuse(http.StatusNotFound, "the list %s has no value %.64q", l.name, value)
}

func countEntries(count int) string { return quantity.Count(count, "entry", "entries") }

// diffOf returns the first of some changes as the lines of a diff.
func diffOf(changes []cond.Entry) string {
	var diff strings.Builder
	for _, change := range changes[:min(len(changes), diffLines)] {
		sign := "-"
		if change.State == cond.Added {
			sign = "+"
		}
		fmt.Fprintf(&diff, "%s%.64q\n", sign, change.Value)
	}
	if len(changes) > diffLines {
		diff.WriteString("\\ The rest is left out\n")
	}
	return diff.String()
}
