package event

import (
	"fmt"
	"slices"
	"strings"
)

// Schema is the table of the fields that rules read. It only grows, so a
// field's slot never changes. It is not safe for concurrent change.
type Schema struct {
	fields map[string]*Field
}

// NewSchema returns an empty table.
func NewSchema() *Schema {
	return &Schema{fields: map[string]*Field{}}
}

// Field returns the field at a path of object keys, the same one each time.
// A path and its prefix may both be fields.
func (s *Schema) Field(path ...string) *Field { return s.field(slices.Clone(path)) }

// EventField returns the field at a path, or else at that path in the field named event.
func (s *Schema) EventField(path ...string) *Field {
	outer, inner := s.Field(path...), s.Field(append([]string{"event"}, path...)...)
	f := s.field(outer.path, inner.path)
	if f.outer == nil {
		f.outer, f.inner = outer, inner
	}
	return f
}

func (s *Schema) field(paths ...[]string) *Field {
	key := fmt.Sprintf("%q", paths) // A key may itself hold a dot.
	f, known := s.fields[key]
	if !known {
		f = &Field{slot: len(s.fields), path: paths[0], paths: paths}
		s.fields[key] = f
	}
	return f
}

// Field is a path into an event. It is immutable, and only means something to
// events scanned for fields of the same Schema.
type Field struct {
	slot  int
	path  []string
	paths [][]string // path, and any other at which it is looked for after that
	// outer and inner are set in a field of [Schema.EventField]. They are scanned in its place.
	outer, inner *Field
}

// Slot returns the field's index in its Schema, counted from 0.
func (f *Field) Slot() int { return f.slot }

// Path returns the keys that lead to the field. Callers must not change it.
func (f *Field) Path() []string { return f.path }

// Paths returns Path, and then any other at which the field is looked for. Callers must not change them.
func (f *Field) Paths() [][]string { return f.paths }

// String returns the path joined by dots.
func (f *Field) String() string { return strings.Join(f.path, ".") }
