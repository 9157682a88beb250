package cond

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/core/event"
)

func readOffered(env *Env, _ *node, _ []value) value { return env.eventValue(env.Event) }

func readStep(env *Env, n *node, _ []value) value { return env.eventValue(env.stepEvent(n.index, 0)) }

func readSteps(env *Env, n *node, _ []value) value {
	first, start := len(env.events), len(env.cells)
	if !env.charge(n, 1+env.stepLen(n.index)) {
		return value{}
	}
	if env.History != nil {
		env.events = env.History.AppendEvents(env.events, n.index)
	}
	for i := first; i < len(env.events); i++ {
		env.cells = append(env.cells, value{Kind: kindEvent, Bits: uint64(i)})
	}
	return env.listFrom(start)
}

func readValue(env *Env, n *node, _ []value) value {
	if env.Values == nil {
		return value{}
	}
	return env.Values.Value(n.index)
}

func readKey(env *Env, n *node, _ []value) value {
	switch {
	case env.KeyIsList:
		base := len(env.stack)
		for _, part := range env.Key {
			env.push(keyPart(part))
		}
		return env.popList(n, base)
	case len(env.Key) == 0:
		return value{}
	}
	return keyPart(env.Key[0])
}

func keyPart(text string) value {
	if text == NullKey {
		return value{}
	}
	return event.StringValue(text)
}

// fieldOf returns n's field of e. In a loop it charges for the text, which Get may have had to unescape.
func (env *Env) fieldOf(n *node, e *event.Event) value {
	if e == nil || env.err != nil {
		return value{}
	}
	v := e.Get(n.field)
	if n.inPredicate && v.Kind == event.String {
		env.chargeText(n, len(v.Text))
	}
	return v
}

func (env *Env) metaOf(n *node, e *event.Event, name string) value {
	switch {
	case e == nil:
		return value{}
	case name == "_time":
		return value{Kind: event.Time, Bits: uint64(e.Time)}
	case name == "_subject":
		return subjectOf(e)
	case !e.Envelope.FromNATS():
		return value{}
	}
	pairs := make([]pair, 0, len(e.Envelope.Headers))
	for name, values := range e.Envelope.Headers {
		if len(values) > 0 {
			pairs = append(pairs, pair{name, event.StringValue(values[0])})
		}
	}
	// newMap charges for each comparison of its sort. Sorting first keeps that charge independent of map order.
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	return env.newMap(n, pairs)
}

func subjectOf(e *event.Event) value {
	if e.Envelope == nil || e.Envelope.Subject == "" {
		return value{}
	}
	return event.StringValue(e.Envelope.Subject)
}

// readHeader looks for the exact name first, and then ignores case.
func readHeader(env *Env, n *node, args []value) value {
	headers, name := args[0], args[1]
	if exact := env.member(n, headers, name); !isNil(exact) || isNil(headers) || name.Kind != event.String {
		return exact
	}
	for _, p := range env.pairs(n, headers) {
		if strings.EqualFold(p.key, name.Text) {
			return p.value
		}
	}
	return value{}
}

// headerOf is readHeader without building the map of headers.
func headerOf(e *event.Event, name string) value {
	if e == nil || e.Envelope == nil {
		return value{}
	}
	if values := e.Envelope.Headers[name]; len(values) > 0 {
		return event.StringValue(values[0])
	}
	var found value
	least := ""
	for other, values := range e.Envelope.Headers {
		if len(values) > 0 && strings.EqualFold(other, name) && (isNil(found) || other < least) {
			found, least = event.StringValue(values[0]), other
		}
	}
	return found
}

func readMember(env *Env, n *node, args []value) value { return env.member(n, args[0], args[1]) }

func (n *node) isNamedMember() bool {
	return n.form == formMember && n.args[1].isText() && n.args[0].form != formMeta
}

// compilePath compiles a row of named members, whose keys an object may have joined with dots.
func compilePath(n *node) valueFunc {
	var path []string
	base := n
	for ; base.isNamedMember(); base = base.args[0] {
		path = append(path, base.args[1].value.Text)
	}
	slices.Reverse(path)
	source := compileValue(base)
	return func(env *Env) value {
		v := source(env)
		for i, name := range path {
			if v.Kind == event.Object && env.chargeText(n, len(v.Text)) {
				return v.At(path[i:])
			}
			whole := env.eventOf(v)
			v = env.member(n, v, event.StringValue(name))
			if whole != nil && isNil(v) {
				return whole.Root().At(path[i:])
			}
		}
		return v
	}
}

// member is base[key]. A missing member is nil, like a missing field.
func (env *Env) member(n *node, base, key value) value {
	switch {
	case isNil(base) || isNil(key):
		return value{}
	case isMap(base):
		return env.named(n, base, env.keyText(n, key))
	case key.Kind == event.String:
		return value{}
	}
	i, whole := asIndex(key)
	if !isList(base) || !whole {
		return env.mismatch(n, base, key)
	}
	items := env.elements(n, base)
	if at, ok := position(i, len(items)); ok {
		return items[at]
	}
	return value{}
}

func (env *Env) named(n *node, m value, name string) value {
	if e := env.eventOf(m); e != nil {
		if metaNames[name] != anything {
			return env.metaOf(n, e, name)
		}
		if v, found := env.computedOf(e, name); found {
			return v
		}
		m = e.Root()
	}
	if !env.chargeText(n, len(m.Text)+len(name)) {
		return value{}
	}
	if m.Kind == event.Object {
		return m.Member(name)
	}
	for cell := range slices.Chunk(env.cellsOf(m), 2) {
		if env.charge(n, 1) && cell[0].Text == name {
			return cell[1]
		}
	}
	return value{}
}

// asIndex reads a whole number. A number beyond int64 becomes an index that no list has.
func asIndex(v value) (i int64, whole bool) {
	v = hashable(v)
	if v.Kind == event.Uint {
		return 1 << 62, true
	}
	return v.Int(), v.Kind == event.Int
}

// sliceOf cuts a list, or a string by characters, as len counts them.
func sliceOf(env *Env, n *node, args []value) value {
	base := args[0]
	var items []value
	length := 0
	switch {
	case isNil(base):
		return base
	case isList(base):
		items = env.elements(n, base)
		length = len(items)
	case base.Kind != event.String:
		return env.mismatch(n, base)
	case env.chargeText(n, len(base.Text)):
		length = utf8.RuneCountInString(base.Text)
	}
	bounds := [2]int{0, length}
	for i, bound := range args[1:] {
		at, whole := asIndex(bound)
		switch {
		case n.args[1+i].isNilLiteral():
			continue
		case !whole:
			return env.nilOrMismatch(n, base, bound)
		case at < 0:
			at += int64(length)
		}
		bounds[i] = int(min(max(at, 0), int64(length)))
	}
	from, to := min(bounds[0], bounds[1]), bounds[1]
	if isList(base) {
		return env.newList(n, items[from:to])
	}
	return event.StringValue(base.Text[runeOffset(base.Text, from):runeOffset(base.Text, to)])
}

func runeOffset(text string, runes int) int {
	for offset := range text {
		if runes == 0 {
			return offset
		}
		runes--
	}
	return len(text)
}

func makeList(env *Env, n *node, args []value) value { return env.newList(n, args) }

func makeMap(env *Env, n *node, args []value) value {
	pairs := make([]pair, 0, len(args)/2)
	for member := range slices.Chunk(args, 2) {
		if !isNil(member[0]) {
			pairs = append(pairs, pair{env.keyText(n, member[0]), member[1]})
		}
	}
	return env.newMap(n, pairs)
}
