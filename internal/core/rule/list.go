package rule

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/pattern"
)

// List is a set of values for list("name"), or a table for lookup("name", key). It is immutable, so engines can share one.
type List struct {
	name   string
	values string
	list   *cond.List
}

// NewList makes a list of a JSON array, or a lookup table of a JSON object.
// Its name is 1 to 64 of the characters A-Z, a-z, 0-9, _ and -.
func NewList(name string, values []byte) (*List, error) {
	if !validName(name) {
		return nil, errors.New("a list's name is 1 to 64 letters, digits, _ or -, as in trusted-shops")
	}
	field := event.NewSchema().Field("v")
	wrapped, err := event.NewScanner([]*event.Field{field}, 0).Scan(slices.Concat([]byte(`{"v":`), values, []byte(`}`)))
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", name, err)
	}
	value := wrapped.Get(field)
	l := &List{name: name, values: value.Text}
	switch {
	case value.Kind == event.Array && len(value.Text) == len(bytes.TrimSpace(values)):
		members := slices.Collect(value.Elements())
		if at := slices.IndexFunc(members, func(v event.Value) bool { return v.Kind == event.Array || v.Kind == event.Object }); at >= 0 {
			return nil, fmt.Errorf("list %s: value %d is a list or a map; write texts and numbers, or make values a map for a lookup table", name, at+1)
		}
		l.list = cond.NewList(members)
	case value.Kind == event.Object && len(value.Text) == len(bytes.TrimSpace(values)):
		l.list = cond.NewTable(value.Members())
	default:
		return nil, fmt.Errorf("list %s: write its values as a list, or as a map for a lookup table", name)
	}
	return l, nil
}

// Name returns the name that rules use.
func (l *List) Name() string { return l.name }

// IsTable reports whether it is a lookup table.
func (l *List) IsTable() bool { return l.list.IsTable() }

// Len returns how many distinct values or keys it has.
func (l *List) Len() int { return l.list.Len() }

// JSON returns the values as they were given.
func (l *List) JSON() string { return l.values }

// ByName returns lists in the form in which expressions read them.
func ByName(lists []*List) *cond.Lists {
	byName := make(map[string]*cond.List, len(lists))
	for _, l := range lists {
		byName[l.name] = l.list
	}
	return cond.NewLists(byName)
}

// ValuesOf returns a list in the form in which expressions read it.
func ValuesOf(l *List) *cond.List { return l.list }

// listUse is a mention of a list in one of a rule's expressions.
type listUse struct {
	cond.ListUse
	path []string
}

// ListNames returns the names of the lists that the rule reads, sorted.
func (r *Compiled) ListNames() (names []string) {
	for _, use := range r.lists {
		names = append(names, use.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ReadsList reports whether the rule reads a list.
func (r *Compiled) ReadsList(name string) bool {
	return slices.ContainsFunc(r.lists, func(use listUse) bool { return use.Name == name })
}

// CheckLists returns a problem for each list that the rule names and that is missing or of the wrong sort.
func (r *Compiled) CheckLists(lists []*List) (problems []pattern.Problem) {
	for _, use := range r.lists {
		var format string
		switch at := slices.IndexFunc(lists, func(l *List) bool { return l.name == use.Name }); {
		case at < 0 && use.Table:
			format = "there is no lookup table %q; add the document {list: %[1]q, values: {key: value}}"
		case at < 0:
			format = "there is no list %q; add the document {list: %[1]q, values: [a, b]}"
		case use.Table && !lists[at].IsTable():
			format = "%q is a list, not a lookup table; write x in list(%[1]q)"
		default:
			continue
		}
		problems = append(problems, pattern.Problem{Path: use.path, Offset: use.Offset, Message: fmt.Sprintf(format, use.Name)})
	}
	return problems
}
