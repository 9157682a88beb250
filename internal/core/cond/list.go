package cond

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/cepd/cepd/internal/core/event"
)

// List is a set of values or a lookup table. Its members compare as key text.
// It is immutable and safe for concurrent use.
type List struct {
	members map[string]member
	entries map[string]event.Value // only in a table

	networksOnce sync.Once
	networks     *networks
	itemsOnce    sync.Once
	items        []value
}

// member is what it takes to list a member again.
type member struct {
	index  int32
	isText bool
}

// NewList returns the set of the values that are not nil.
func NewList(values []event.Value) *List {
	l := &List{members: make(map[string]member, len(values))}
	env, at := &Env{}, literal(value{})
	for _, v := range values {
		text := env.keyText(at, v)
		if _, repeated := l.members[text]; env.finish() == nil && !isNil(v) && !repeated {
			l.members[text] = member{int32(len(l.members)), v.Kind == event.String}
		}
	}
	return l
}

// NewTable returns a lookup table. Of a repeated key, the last entry wins.
func NewTable(entries iter.Seq2[string, event.Value]) *List {
	return &List{entries: maps.Collect(entries)}
}

// IsTable reports whether l is a lookup table.
func (l *List) IsTable() bool { return l.entries != nil }

// Len returns the number of different members or keys.
func (l *List) Len() int { return len(l.members) + len(l.entries) }

// Has reports whether a key text is a member, or a key of the table.
func (l *List) Has(key string) bool {
	_, found := l.find(key)
	return found
}

// Keys returns the texts of the members or of the table's keys, sorted.
func (l *List) Keys() []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(l.members)), maps.Keys(l.entries))
	slices.Sort(keys)
	return keys
}

func (l *List) find(key string) (v value, found bool) {
	if l.IsTable() {
		v, found = l.entries[key]
	} else {
		_, found = l.members[key]
	}
	return v, found
}

// asNetworks returns the members that are addresses or CIDR ranges.
func (l *List) asNetworks() *networks {
	l.networksOnce.Do(func() {
		l.networks = &networks{}
		for text := range l.members {
			l.networks.add(text)
		}
		for text := range l.entries {
			l.networks.add(text)
		}
	})
	return l.networks
}

// asItems returns the members in the order in which they were given, or a table's keys in order. Callers must not change the slice.
func (l *List) asItems() []value {
	l.itemsOnce.Do(func() {
		l.items = make([]value, len(l.members), l.Len())
		for text, m := range l.members {
			l.items[m.index] = event.StringValue(text)
			if !m.isText && json.Valid([]byte(text)) {
				l.items[m.index] = event.FromRaw(`{"v":` + text + "}").Root().Member("v")
			}
		}
		for _, key := range slices.Sorted(maps.Keys(l.entries)) {
			l.items = append(l.items, event.StringValue(key))
		}
	})
	return l.items
}

// Lists is an immutable set of lists and tables by name.
type Lists struct{ byName map[string]*List }

// NewLists returns a set of the given lists. It copies the map.
func NewLists(byName map[string]*List) *Lists { return &Lists{maps.Clone(byName)} }

// Named returns a list, or nil.
func (l *Lists) Named(name string) *List { return l.byName[name] }

// list fails, and returns an empty list, if there is none of that name.
func (env *Env) list(n *node, name string) *List {
	if env.Lists != nil {
		if l := env.Lists.byName[name]; l != nil {
			return l
		}
	}
	env.fail(n, "there is no list %q", name)
	return &List{}
}

func (env *Env) findIn(n *node, name string, key value) (v value, found bool) {
	l := env.list(n, name)
	if key.Kind == event.String {
		env.chargeText(n, len(key.Text))
		return l.find(key.Text)
	}
	env.text = env.appendKey(env.text[:0], n, key)
	return l.find(string(env.text))
}

func (n *node) isListUse() bool {
	return n.form == formCall && (n.name == "list" || n.name == "lookup")
}

func (r *resolver) requireName(call *node) {
	if name := call.args[0]; name.form != formLiteral || !name.isText() {
		r.report(name.offset, `%s needs a name in quotes, as in %[1]s("trusted"%s`,
			call.name, map[string]string{"list": ")", "lookup": ", key)"}[call.name])
	}
}

// checkListUses allows list("name") only in a look-up, in len and as the list of a loop. Anywhere else its members would be silently ignored.
func (r *resolver) checkListUses(n *node, allowed bool) {
	if n.form == formCall && n.name == "list" && !allowed {
		r.report(n.offset, "a named list can only stand after in or not in, in inCIDR or len, or first in a function with a predicate; "+
			"for an ordinary list of its members, write map(%s, #)", shorten(n.String(), 80))
	}
	for i, arg := range n.args {
		switch n.form {
		case formIf:
			r.checkListUses(arg, allowed && i > 0)
		case formLoop:
			r.checkListUses(arg, i == 0)
		case formBinary:
			r.checkListUses(arg, i == 1 && (n.name == "in" || n.name == "not in"))
		default:
			r.checkListUses(arg, n.form == formCall && (n.name == "len" || n.name == "inCIDR" && i == 1))
		}
	}
}

func prepareList(r *resolver, call *node) applyFunc {
	r.requireName(call)
	return func(_ *Env, _ *node, args []value) value { return value{Kind: kindNamed, Text: args[0].Text} }
}

func prepareLookup(r *resolver, call *node) applyFunc {
	r.requireName(call)
	return func(env *Env, n *node, args []value) value {
		v, _ := env.findIn(n, args[0].Text, args[1])
		return v
	}
}
