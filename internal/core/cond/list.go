package cond

import (
	"encoding/json"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/persistent"
)

// List is a set of values or a lookup table, with any [Entries] that lie over it. Its members compare as key text.
// It is immutable and safe for concurrent use.
type List struct {
	*ownValues
	overlay overlay
	// growth is how many members the entries add, less those that they hide. rangeGrowth is the same for each CIDR range.
	growth       int
	rangeGrowth  persistent.Map[netip.Prefix, int]
	rangeLengths prefixLengths

	itemsOnce sync.Once
	items     []value
}

// ownValues is a list without its entries.
type ownValues struct {
	members map[string]member
	rows    map[string]event.Value // only in a table
	// hasText is set if a member is a text.
	hasText bool

	networksOnce sync.Once
	networks     networks
}

// member is what it takes to list a member again.
type member struct {
	index  int32
	isText bool
}

// NewList returns the set of the values that are not nil.
func NewList(values []event.Value) *List {
	own := &ownValues{members: make(map[string]member, len(values))}
	env, at := &Env{}, literal(value{})
	for _, v := range values {
		text := env.keyText(at, v)
		if _, repeated := own.members[text]; env.finish() == nil && !isNil(v) && !repeated {
			own.members[text] = member{int32(len(own.members)), v.Kind == event.String}
			own.hasText = own.hasText || v.Kind == event.String
		}
	}
	return &List{ownValues: own}
}

// NewTable returns a lookup table. Of a repeated key, the last row wins.
func NewTable(rows iter.Seq2[string, event.Value]) *List {
	return &List{ownValues: &ownValues{rows: maps.Collect(rows)}}
}

// IsTable reports whether l is a lookup table.
func (l *List) IsTable() bool { return l.rows != nil }

// IsNumeric reports whether the list has values of its own, none of which is a text.
func (l *List) IsNumeric() bool { return len(l.members) > 0 && !l.hasText }

// Len returns the number of different members or keys.
func (l *List) Len() int { return len(l.members) + len(l.rows) + l.growth }

// Has reports whether a key text is a member, or a key of the table.
func (l *List) Has(key string) bool {
	_, found := l.Find(key)
	return found
}

// Find is Has that also returns what a table has for the key.
func (l *List) Find(key string) (v event.Value, found bool) {
	if l.overlay.Len() == 0 {
		return l.findOwn(key)
	}
	switch o := l.overlay.Get(key); {
	case o.state == Hidden:
		return v, false
	case o.data != "":
		return o.parsed, true
	default: // a table that was a list when the entry was made keeps its own row
		v, found = l.findOwn(key)
		return v, found || o.state == Added
	}
}

func (own *ownValues) findOwn(key string) (v value, found bool) {
	if own.rows != nil {
		v, found = own.rows[key]
	} else {
		_, found = own.members[key]
	}
	return v, found
}

// OwnKeys yields the texts of the list's own values or keys, in no particular order.
func (own *ownValues) OwnKeys() iter.Seq[string] {
	if own.rows != nil {
		return maps.Keys(own.rows)
	}
	return maps.Keys(own.members)
}

// Keys returns the texts of the members or of the table's keys, sorted.
func (l *List) Keys() []string {
	keys := slices.AppendSeq(l.addedKeys(), l.OwnKeys())
	keys = slices.DeleteFunc(keys, l.hides)
	slices.Sort(keys)
	return keys
}

func (l *List) hides(key string) bool { return l.overlay.Get(key).state == Hidden }

// addedKeys returns the members that only entries make, sorted.
func (l *List) addedKeys() (keys []string) {
	for key, o := range l.overlay.All() {
		if _, own := l.findOwn(key); !own && o.state == Added {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// ChangedKeys returns the keys whose entries differ in an old list, sorted. It is not ok unless both have the same own values.
func (l *List) ChangedKeys(old *List) (keys []string, ok bool) {
	if l == nil || old == nil || l.ownValues != old.ownValues {
		return nil, false
	}
	return slices.Sorted(keysOf(l.overlay.ChangesSince(old.overlay))), true
}

// Under returns the list with the entries that there are for its name. It takes time only for those that l does not have.
func (l *List) Under(entries Entries, name string) *List {
	next := &List{ownValues: l.ownValues, overlay: entries.byList.Get(name), growth: l.growth, rangeGrowth: l.rangeGrowth, rangeLengths: l.rangeLengths}
	if next.overlay == l.overlay {
		return l
	}
	for key := range next.overlay.ChangesSince(l.overlay) {
		growth := 1
		if has := next.Has(key); has == l.Has(key) {
			continue
		} else if !has {
			growth = -1
		}
		next.growth += growth
		if prefix, ok := parseNetwork(key); ok {
			next.rangeGrowth = next.rangeGrowth.With(prefix, next.rangeGrowth.Get(prefix)+growth)
			next.rangeLengths.add(prefix)
		}
	}
	return next
}

// hasAddress reports whether a member is the address, or a CIDR range with it.
func (l *List) hasAddress(addr netip.Addr) bool {
	l.networksOnce.Do(func() {
		for text := range l.OwnKeys() {
			l.networks.add(text)
		}
	})
	isListed := func(prefix netip.Prefix) bool { return l.networks.counts[prefix]+l.rangeGrowth.Get(prefix) > 0 }
	return l.networks.lengths.anyAround(addr, isListed) || l.rangeLengths.anyAround(addr, isListed)
}

// asItems returns a table's keys in order, or a list's own members in the order in which they were given and then the
// added ones. Callers must not change the slice.
func (l *List) asItems() []value {
	l.itemsOnce.Do(func() {
		item := func(text string, isText bool) value {
			if isText || !json.Valid([]byte(text)) {
				return event.StringValue(text)
			}
			return parseJSON(text)
		}
		if l.IsTable() {
			for _, key := range l.Keys() {
				l.items = append(l.items, item(key, true))
			}
			return
		}
		l.items = make([]value, len(l.members))
		for text, m := range l.members {
			if !l.hides(text) {
				l.items[m.index] = item(text, m.isText)
			}
		}
		l.items = slices.DeleteFunc(l.items, isNil)
		for _, text := range l.addedKeys() {
			_, isNumber := NumberKey(text)
			l.items = append(l.items, item(text, !isNumber || !l.IsNumeric()))
		}
	})
	return l.items
}

// NumberKey returns the key text of a number in JSON, which is 1.5 for 1.50.
func NumberKey(text string) (key string, ok bool) {
	if text == "" || text[0] != '-' && (text[0] < '0' || text[0] > '9') || !json.Valid([]byte(text)) {
		return text, false
	}
	return string(parseJSON(text).AppendKey(nil)), true
}

// Lists is a set of lists and tables by name. Only their entries can change. Any goroutine may read it meanwhile.
type Lists struct{ current atomic.Pointer[listSet] }

type listSet struct {
	byName   map[string]*List
	entries  Entries
	revision uint64
}

// NewLists returns a set of the given lists. It copies the map.
func NewLists(byName map[string]*List) *Lists {
	l := new(Lists)
	l.current.Store(&listSet{byName: maps.Clone(byName)})
	return l
}

// Named returns a list, or nil.
func (l *Lists) Named(name string) *List { return l.current.Load().byName[name] }

// Entries returns those that were last set.
func (l *Lists) Entries() Entries { return l.current.Load().entries }

// Revision counts the calls of SetEntries. It is 0 for nil.
func (l *Lists) Revision() uint64 {
	if l == nil {
		return 0
	}
	return l.current.Load().revision
}

// SetEntries replaces the entries, and returns the names of the lists that this concerns. It builds on the lists of
// earlier, which may be l or nil, where they have the same own values.
func (l *Lists) SetEntries(entries Entries, earlier *Lists) (changed []string) {
	old := l.current.Load()
	next := &listSet{byName: maps.Clone(old.byName), entries: entries, revision: old.revision + 1}
	for name := range entries.byList.ChangesSince(old.entries.byList) {
		list := old.byName[name]
		if list == nil {
			continue
		}
		if earlier != nil && earlier.Named(name) != nil && earlier.Named(name).ownValues == list.ownValues {
			list = earlier.Named(name)
		}
		next.byName[name], changed = list.Under(entries, name), append(changed, name)
	}
	l.current.Store(next)
	return changed
}

// list fails, and returns an empty list, if there is none of that name.
func (env *Env) list(n *node, name string) *List {
	if env.Lists != nil {
		if l := env.Lists.Named(name); l != nil {
			return l
		}
	}
	env.fail(n, "there is no list %q", name)
	return NewList(nil)
}

func (env *Env) findIn(n *node, name string, key value) (v value, found bool) {
	l := env.list(n, name)
	if key.Kind == event.String {
		env.chargeText(n, len(key.Text))
		return l.Find(key.Text)
	}
	env.text = env.appendKey(env.text[:0], n, key)
	return l.Find(string(env.text))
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
