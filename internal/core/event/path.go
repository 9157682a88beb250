package event

import (
	"slices"
	"strings"
)

// This file finds a path whose keys an event may have joined with dots. a.b.c is the nested field if that has a value,
// and else "a.b.c", or "a.b" and then c, or a and then "b.c".

// At returns what lies at a path in an Object, or Nil.
func (v Value) At(path []string) Value {
	switch {
	case len(path) == 0:
		return v
	case len(path) == 1 || v.Kind != Object:
		return v.Member(path[0])
	}
	found, _ := find(v.Text, span(0, len(v.Text)), path)
	return parseValue(spanOf(v.Text, found))
}

func (e *Event) search(f *Field) Value {
	if f.outer != nil {
		if v := e.Get(f.outer); v.Kind != Nil {
			return v
		}
		return e.Get(f.inner)
	}
	if len(f.path) == 0 {
		return e.Root()
	}
	raw := e.Raw()
	return parseValue(spanOf(raw, f.find(raw)))
}

// find returns the span of the field's value in an event, or 0.
func (f *Field) find(raw string) uint64 {
	found, _ := find(raw, span(0, len(raw)), f.path)
	return found
}

// find returns the span of what lies at a path below the value that spans within, or 0 if that is nothing or null.
// nested says that no key on the way was flat. It enters each object once at most.
func find(text string, within uint64, path []string) (found uint64, nested bool) {
	literal := spanOf(text, within)
	switch {
	case literal == "" || literal == "null" || len(path) > 0 && literal[0] != '{':
		return 0, false
	case len(path) == 0:
		return within, true
	}
	var buf [8]uint64
	members := slices.Grow(buf[:0], len(path))[:len(path)] // at i, the one whose key joins path[:i+1]
	w := walker{text: text[:within>>32], at: int(uint32(within)) + 1}
	for key := w.next(); key != ""; key = w.next() {
		if size, joined := len(w.next()), keysJoinedIn(unquote(key), path); joined > 0 {
			members[joined-1] = span(w.at-size, w.at)
		}
	}
	found, nested = find(text, members[0], path[1:])
	for i := len(path) - 1; i > 0 && !nested; i-- {
		if flat, _ := find(text, members[i], path[i+1:]); flat != 0 {
			return flat, false
		}
	}
	return found, nested
}

// keysJoinedIn returns how many of a path's first keys make up key, or 0.
func keysJoinedIn(key string, path []string) int {
	for i, name := range path {
		rest, ok := strings.CutPrefix(key, name)
		if ok && rest == "" {
			return i + 1
		}
		if !ok || rest[0] != '.' {
			break
		}
		key = rest[1:]
	}
	return 0
}

// mostScannedKeys is the longest path that a Scanner looks out for, since its flat keys grow in number with its square.
const mostScannedKeys = 32

// flatUse says that a field may lie at or below a key that is not on its nested way.
type flatUse struct {
	field *Field
	rest  []string // the path from the key's value
	top   bool     // the key is one of the event's own
}

// flatKey is such a key that the event in hand has, with its value as a slot would hold it.
type flatKey struct {
	node    *node
	tag     slotTag
	payload uint64
}

// addField adds the keys on all ways to a field, whose slot is at an offset.
func (n *node) addField(f *Field, at int) {
	n.add(f.path, at)
	for i, name := range f.path {
		for end := i + 2; end <= len(f.path); end++ {
			key := n.child(strings.Join(f.path[i:end], "."))
			key.flat = append(key.flat, flatUse{field: f, rest: f.path[end:], top: i == 0})
		}
		n = n.child(name)
	}
}

func (s *Scanner) noteFlat(key *node, tag slotTag, payload uint64) {
	s.flatKeys = append(s.flatKeys, flatKey{key, tag, payload})
}

// fillFlat fills the slots of the fields to which the event's flat keys lead, unless the nested field has a value.
func (s *Scanner) fillFlat(raw string) {
	if s.ways == nil {
		s.ways = make([]int, len(s.blank)/slotSize)
	}
	for _, key := range s.flatKeys {
		for _, use := range key.node.flat {
			s.ways[use.field.slot]++
		}
	}
	for _, key := range s.flatKeys {
		for _, use := range key.node.flat {
			if ways := s.ways[use.field.slot]; ways > 0 {
				s.ways[use.field.slot] = 0
				s.fillSlot(raw, key, use, ways)
			}
		}
	}
}

func (s *Scanner) fillSlot(raw string, key flatKey, use flatUse, ways int) {
	f, at := use.field, use.field.slot*slotSize
	var found uint64
	switch {
	case s.hasValue(f):
	case ways > 1 || !use.top: // a repeated key further up may have replaced it
		found = f.find(raw)
	case len(use.rest) == 0:
		putSlot(s.slots, at, key.tag, key.payload)
	case key.tag == tagObject:
		found, _ = find(raw, key.payload, use.rest)
	}
	if found != 0 {
		putSlot(s.slots, at, tagLiteral, found)
	}
}

// hasValue reports whether a scanned field of the event in hand is neither missing nor null.
func (s *Scanner) hasValue(f *Field) bool {
	tag := slotTag(s.slots[f.slot*slotSize])
	return tag != tagMissing && tag != tagNull
}

// noteTwice drops from s.notTwice the fields that the event in hand has in both places.
func (s *Scanner) noteTwice() {
	for i := len(s.notTwice) - 1; i >= 0; i-- {
		if f := s.notTwice[i]; s.hasValue(f.inner) && s.hasValue(f.outer) {
			s.twice[f], s.notTwice = true, slices.Delete(s.notTwice, i, i+1)
		}
	}
}

// SeenTwice reports whether some event had a field of [Schema.EventField] in both places.
func (s *Scanner) SeenTwice(f *Field) bool { return s.twice[f] }
