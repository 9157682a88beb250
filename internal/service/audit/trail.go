// Package audit is the trail of changes as a value: adding to it, dropping its oldest and paging through it. Start with [Trail].
// It stores nothing. The catalog keeps the trail in its state, so that one write stores a change together with its record.
package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/service/model"
)

const (
	// keptBytes is how much of the newest changes is kept, of each kind. So a flood of entries or silences pushes out no edit of a rule.
	keptBytes = 16 << 20
	// Segments are joined until they have fullBytes, so that there are few of them and yet a change rewrites little.
	smallBytes = 4 << 10
	fullBytes  = 256 << 10
)

// Trail is segments, ordered by kind and then by age. Neither it nor they may be changed.
type Trail []*Segment

// Segment is successive changes of one kind. They stay encoded, since they are copied far more often than read.
type Segment struct {
	Kind string `json:"kind"`
	// First and Last are serials, which count the changes of all kinds from 1.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Follows is the latest time of the kind's earlier changes, and Until the latest with these.
	Follows time.Time `json:"follows,omitzero"`
	Until   time.Time `json:"until"`
	// Items is an array of item that is not empty, with the oldest first.
	Items json.RawMessage `json:"items"`
}

type item struct {
	Serial uint64 `json:"serial"`
	model.Change
}

func kindOf(action string) string {
	kind, _, _ := strings.Cut(action, ".")
	return kind
}

func (s *Segment) items() (items []item, err error) {
	if err := json.Unmarshal(s.Items, &items); err != nil {
		return nil, fmt.Errorf("read the audit trail: %w", err)
	}
	return items, nil
}

// Valid reports whether a trail that was read from a file has the form that the methods rely on.
func (t Trail) Valid() bool {
	return !slices.ContainsFunc(t, func(s *Segment) bool { return s == nil || len(s.Items) <= len("[]") || s.Items[0] != '[' }) &&
		slices.IsSortedFunc(t, func(a, b *Segment) int { return strings.Compare(a.Kind, b.Kind) })
}

// span returns where the segments of a kind are, or would be.
func (t Trail) span(kind string) (from, to int) {
	from, _ = slices.BinarySearchFunc(t, kind, func(s *Segment, kind string) int { return strings.Compare(s.Kind, kind) })
	to = from
	for to < len(t) && t[to].Kind == kind {
		to++
	}
	return from, to
}

// With returns the trail with more changes, and without those that are then too old. It shares the segments that stay.
func (t Trail) With(changes ...model.Change) (Trail, error) {
	var serial uint64
	for _, s := range t {
		serial = max(serial, s.Last)
	}
	t = slices.Clone(t)
	for _, change := range changes {
		serial++
		encoded, err := json.Marshal([]item{{serial, change}})
		if err != nil {
			return nil, fmt.Errorf("add to the audit trail: %w", err)
		}
		next := &Segment{Kind: kindOf(change.Action), First: serial, Last: serial, Until: change.Time, Items: encoded}
		from, to := t.span(next.Kind)
		t = slices.Concat(t[:from], newest(appended(t[from:to:to], next)), t[to:])
	}
	return t, nil
}

// appended joins segments of like size, as a binary counter carries, so that each change is copied only a few times.
func appended(segments Trail, next *Segment) Trail {
	if len(segments) > 0 {
		next.Follows = segments[len(segments)-1].Until
		next.Until = latest(next.Follows, next.Until)
	}
	for len(segments) > 0 {
		last := segments[len(segments)-1]
		if size := len(last.Items); size >= fullBytes || size > max(smallBytes, 2*len(next.Items)) {
			break
		}
		next.First, next.Follows = last.First, last.Follows
		next.Items = slices.Concat(last.Items[:len(last.Items)-1], []byte(","), next.Items[1:])
		segments = segments[:len(segments)-1]
	}
	return append(slices.Clip(segments), next)
}

// newest returns the fewest segments that hold keptBytes.
func newest(segments Trail) Trail {
	bytes := 0
	for i, s := range slices.Backward(segments) {
		bytes += len(s.Items)
		if bytes >= keptBytes {
			return segments[i:]
		}
	}
	return segments
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Lacking returns those of some changes that the trail does not have, and has not dropped.
func (t Trail) Lacking(changes []model.Change) ([]model.Change, error) {
	type identity struct {
		time                      int64
		by, action, target, value string
		version                   int
	}
	identify := func(c model.Change) identity {
		return identity{c.Time.UnixNano(), c.By, c.Action, c.Target, c.Value, c.Version}
	}
	earliest := map[string]time.Time{}
	for _, c := range changes {
		if at, known := earliest[kindOf(c.Action)]; !known || c.Time.Before(at) {
			earliest[kindOf(c.Action)] = c.Time
		}
	}
	has := map[identity]bool{}
	for _, s := range t {
		if at, asked := earliest[s.Kind]; !asked || s.Until.Before(at) {
			continue
		}
		items, err := s.items()
		if err != nil {
			return nil, err
		}
		for _, one := range items {
			has[identify(one.Change)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c model.Change) bool {
		from, to := t.span(kindOf(c.Action))
		return has[identify(c)] || from < to && !c.Time.After(t[from].Follows)
	}), nil
}

// Changes returns the changes of some kinds, or else of all, with the oldest first.
func (t Trail) Changes(kinds ...string) (changes []model.Change, err error) {
	var all []item
	for _, s := range t {
		if len(kinds) == 0 || slices.Contains(kinds, s.Kind) {
			items, err := s.items()
			if err != nil {
				return nil, err
			}
			all = append(all, items...)
		}
	}
	slices.SortFunc(all, func(a, b item) int { return cmp.Compare(a.Serial, b.Serial) })
	for _, one := range all {
		changes = append(changes, one.Change)
	}
	return changes, nil
}

// FilledFrom returns the trail with those segments of an earlier one that fit into its gaps.
func (t Trail) FilledFrom(earlier Trail) Trail {
	filled := slices.Clone(t)
	for _, s := range earlier {
		if !slices.ContainsFunc(t, func(own *Segment) bool { return own.Kind == s.Kind && own.First <= s.Last && s.First <= own.Last }) {
			filled = append(filled, s)
		}
	}
	slices.SortFunc(filled, func(a, b *Segment) int { return cmp.Or(strings.Compare(a.Kind, b.Kind), cmp.Compare(a.First, b.First)) })
	return filled
}

// WithKindOf returns the trail with the changes of one kind as a later trail has them.
func (t Trail) WithKindOf(later Trail, kind string) Trail {
	from, to := t.span(kind)
	first, end := later.span(kind)
	return slices.Concat(t[:from], later[first:end], t[to:])
}
