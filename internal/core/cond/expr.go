package cond

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// Expr is a compiled expression. It is immutable, and safe to run from several
// goroutines, each with its own Env. Its errors name types and parts of the
// expression, but never an event's values.
type Expr struct {
	test       testFunc
	value      valueFunc
	id         int
	root       *node
	text       string
	guard      *Expr
	plainGuard *Expr

	computed      []string
	features      []FeatureUse
	readsFeatures bool
	readsKey      bool
	watched       []event.Expectation // of its comparisons of a field with constants
	values        []int
	fields        []*event.Field
	lists         []ListUse
	readsSteps    bool
	onlyLast      int // see onlyLastOf
	readsSubject  bool
	readsEvent    bool
	headers       []string
	anyHeader     bool
}

// collectReads finds everything that x reads, for the methods below.
func (x *Expr) collectReads() {
	x.collectUses(&node{args: []*node{x.root}})
	x.readsFeatures = x.root.readsFeatures()
	for n := range x.root.all() {
		x.collectUses(n)
		if f, wanted := n.watched(); wanted != 0 {
			x.watched = append(x.watched, event.Expectation{Field: f, Kinds: kindsOf(wanted)})
		}
		if from := n.from; from != nil {
			x.readsEvent, x.readsSubject, x.anyHeader = x.readsEvent || from.readsEvent, x.readsSubject || from.readsSubject, x.anyHeader || from.anyHeader
			x.headers = append(x.headers, from.headers...)
		}
		switch {
		case n.computed:
			x.computed = append(x.computed, n.path[0])
		case n.form == formFeature:
			x.features = append(x.features, n.featureUse())
		case n.field != nil && !slices.Contains(x.fields, n.field):
			x.fields = append(x.fields, n.field)
		case n.form == formStep:
			x.readsSteps = true
		case n.form == formMatch && n.name == "key":
			x.readsKey = true
		case n.form == formMatch:
			x.values = append(x.values, n.index)
		case n.form == formMeta:
			x.readsSubject = x.readsSubject || n.name == "_subject"
		case n.form == formMember || n.form == formCall && n.name == "get": // the base may be an event
			name := n.args[1].value.Text
			x.readsSubject = x.readsSubject || name == "_subject"
			x.anyHeader = x.anyHeader || name == "_headers"
		case n.isListUse():
			x.lists = append(x.lists, ListUse{Name: n.args[0].value.Text, Table: n.name == "lookup", Offset: n.args[0].offset})
		}
	}
}

// collectUses looks at the arguments of n that are the offered event or a map of headers,
// and finds out whether n reads only named members of them or may read any.
func (x *Expr) collectUses(n *node) {
	for i, arg := range n.args {
		switch {
		case arg.form == formEvent:
			x.readsEvent = x.readsEvent || n.form != formField && n.form != formMeta && n.form != formFeature
		case arg.form != formMeta || arg.name != "_headers":
		case n.form == formMember && i == 0 && n.args[1].isText():
			x.headers = append(x.headers, n.args[1].value.Text)
		default:
			x.anyHeader = true
		}
	}
}

// ID returns x's number. A Compiler numbers its Exprs from 0.
func (x *Expr) ID() int { return x.id }

// String returns the canonical form.
func (x *Expr) String() string { return x.text }

// Source returns x for a message: as SQL if it was written so, and else in the canonical form.
func (x *Expr) Source() string { return x.root.source() }

// TimeKind returns event.Time or event.Duration if the result is known to be one, and else event.Nil.
func (x *Expr) TimeKind() event.Kind {
	return map[static]event.Kind{aTime: event.Time, aDuration: event.Duration}[x.root.static]
}

// ReadsSteps reports whether x reads Env.History.
func (x *Expr) ReadsSteps() bool { return x.readsSteps }

// ReadsSubject reports whether x reads the _subject of any event.
func (x *Expr) ReadsSubject() bool { return x.readsSubject }

// ReadsHeaders reports whether x reads the _headers of any event.
func (x *Expr) ReadsHeaders() bool { return x.anyHeader || len(x.headers) > 0 }

// Headers returns the names of the headers that x reads. If others is set, it may read any other too.
func (x *Expr) Headers() (names []string, others bool) { return x.headers, x.anyHeader }

// ReadsWholeEvent reports whether x uses the offered event other than by naming its fields.
func (x *Expr) ReadsWholeEvent() bool { return x.readsEvent }

// Fields returns the fields that x names, on the offered event or on steps.
// Callers must not change the slice.
func (x *Expr) Fields() []*event.Field { return x.fields }

// ReadsValues reports whether x reads Env.Values.
func (x *Expr) ReadsValues() bool { return len(x.values) > 0 }

// Values returns the indexes of those that it reads. Callers must not change the slice.
func (x *Expr) Values() []int { return x.values }

// ReadsKey reports whether x reads Env.Key.
func (x *Expr) ReadsKey() bool { return x.readsKey }

// Computed returns the names of the rule's fields that x names. Callers must not change the slice.
func (x *Expr) Computed() []string { return x.computed }

// Features returns each use of a feature. Callers must not change the slice.
func (x *Expr) Features() []FeatureUse { return x.features }

// ReadsFeatures reports whether x reads a feature for the offered event, also through one of the rule's fields.
func (x *Expr) ReadsFeatures() bool { return x.readsFeatures }

// Lists returns each use of a list or a table. Callers must not change the slice.
func (x *Expr) Lists() []ListUse { return x.lists }

// Guard returns the && of x's top-level parts that read the offered event
// alone: x itself if it reads no step, and nil if there are none. When the
// guard is false, x is not true in any attempt.
func (x *Expr) Guard() *Expr { return x.guard }

// PlainGuard is Guard without the parts that read features, so it can be tested before events are in order.
func (x *Expr) PlainGuard() *Expr { return x.plainGuard }

// Test runs x as a condition. Nil is false, and so is an error.
func (x *Expr) Test(env *Env) (bool, error) {
	holds := x.test(env)
	if err := env.finish(); err != nil {
		return false, err
	}
	return holds, nil
}

// Value returns the result, whose Text may alias an event. A list becomes an
// Array, and a map or an event becomes an Object.
func (x *Expr) Value(env *Env) (event.Value, error) {
	v := x.value(env)
	if v.Kind >= event.Time {
		v = env.export(x.root, v)
	}
	if err := env.finish(); err != nil {
		return event.Value{}, err
	}
	return v, nil
}

// export returns a copy of v that does not point into the Env's scratch.
func (env *Env) export(n *node, v value) value {
	kind := event.Object
	switch v.Kind {
	case event.Time, event.Duration:
		return value{Kind: v.Kind, Bits: v.Bits}
	case kindEvent:
		return env.eventOf(v).Root()
	case kindZone:
		return event.StringValue(v.Text)
	case kindList:
		kind = event.Array
	default:
	}
	exported := value{Kind: kind, Text: string(jsonWriter{env: env, at: n}.append(nil, v, 0))}
	if v.Kind == kindMap {
		for i, cells := 0, env.cellsOf(v); 2*i < len(cells); i++ {
			exported.Remember(i, cells[2*i+1])
		}
	}
	return exported
}

// Key returns the result as key text, in which 42, 42.0 and "42" are the same.
// ok is false if the result is nil. The text may alias an event.
func (x *Expr) Key(env *Env) (text string, ok bool, err error) {
	v := x.value(env)
	text = v.Text
	if v.Kind != event.String {
		text = env.keyText(x.root, v)
		if isList(v) && env.NotesKeys && x.root.form != formArray {
			env.mixed = Mixed{at: x.root, left: listType}
		}
	}
	if err := env.finish(); err != nil {
		return "", false, err
	}
	return text, !isNil(v), nil
}

// AppendKeys appends the key text of each element of a list that is not nil, or of the result itself if it is no list.
// A list of more than limit elements is an error.
func (x *Expr) AppendKeys(dst []string, env *Env, limit int) ([]string, error) {
	keys, items := dst, []value{x.value(env)}
	if isList(items[0]) {
		items = env.elements(x.root, items[0])
	}
	if len(items) > limit {
		env.fail(x.root, "has %d elements, and each takes %d at most", len(items), limit)
	}
	for _, v := range items {
		if !isNil(v) && env.err == nil {
			keys = append(keys, env.keyText(x.root, v))
		}
	}
	if err := env.finish(); err != nil {
		return dst, err
	}
	return keys, nil
}

// AppendValue appends a value that [Expr.Value] has returned, as [Expr.AppendJSON] would have.
func AppendValue(dst []byte, v event.Value) []byte {
	switch v.Kind {
	case event.String:
		return event.AppendString(dst, v.Text)
	case event.Array, event.Object:
		return append(dst, event.OneLine(v.Text)...)
	default:
		return appendScalar(dst, v)
	}
}

// AppendJSON appends the result, or null with an error. An event is its raw
// JSON, a time is RFC 3339, a duration is text such as "1m30s", and a number
// that JSON cannot hold is null.
func (x *Expr) AppendJSON(dst []byte, env *Env) ([]byte, error) {
	out := jsonWriter{env: env, at: x.root}.append(dst, x.value(env), 0)
	if err := env.finish(); err != nil {
		return append(dst, "null"...), err
	}
	return out, nil
}
