package cond

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// This file has feature("name"[, key]), and the sets that features and windows keep.

// FeatureUse is one mention of a feature in an expression.
type FeatureUse struct {
	Name string
	// Slot is the same for all of a Compiler's uses of that name, which count from 0.
	Slot int
	// Aggregate is empty if all of them are read.
	Aggregate string
	// Key has the source of each part of the key that is looked up. It is nil for the feature's own.
	Key []string
	// KeyMayBeList says that Key is one expression, which could give a list of parts.
	KeyMayBeList bool
	Offset       int // in bytes, from the start of the source
}

// Features gives features' values as they were before the offered event. Each result is valid until the next call,
// and is nil where all the values are.
type Features interface {
	// Own looks up the key that the feature's own expressions give on the offered event.
	Own(slot int) Aggregates
	// Parts returns how many parts the feature's key has, whether it is written as a list, and whether there is anything to read.
	Parts(slot int) (count int, isList, running bool)
	// Of looks up a key with that many parts, in a feature that is running.
	Of(slot int, parts []string) Aggregates
}

// Aggregates are a feature's values for one key.
type Aggregates interface {
	Names() []string
	Values
	Sets
}

// Sets is implemented by Values of which some are sets, so that in and len need not list their members.
type Sets interface {
	// Set returns nil if the value is no set.
	Set(index int) Set
}

// Set is a set of key texts.
type Set interface {
	Has(key string) bool
	Len() int
}

func (r *resolver) feature(call *node) *node {
	const example = `feature("spend").total or feature("spend", card).total`
	switch args := call.args; {
	case len(args) == 0 || len(args) > 2:
		return r.report(call.offset, "feature takes a name and an optional key, as in %s; write a key of several parts as a list", example)
	case args[0].form != formLiteral || !args[0].isText():
		return r.report(args[0].offset, "feature needs a name in quotes, as in %s", example)
	case r.scope.Match:
		return r.report(call.offset, "no event is offered here, so a feature cannot be read; put it in fields, as in fields: {usual: feature(%q).NAME}, and %s",
			shorten(args[0].value.Text, 64), r.howToReadFields())
	case len(args) == 2:
		r.requireScalar(args[1])
	}
	name := call.args[0]
	return &node{form: formFeature, name: name.value.Text, args: slices.Concat([]*node{offered()}, call.args[1:]), offset: name.offset}
}

// namesFeature reports whether a let only gives a name to a read of a feature. Each use then stands for that read,
// so that only the aggregates that are used are worked out, and no set is listed.
func (n *node) namesFeature() bool {
	const most = 32 // the key is worked out for each use
	read := n.args[0]
	if read.form != formFeature || read.cost() > most {
		return false
	}
	return len(read.args) == 1 || !read.args[1].has(formFeature, formVariable, formPointer)
}

func (r *resolver) howToReadFields() string {
	if len(r.scope.Steps) == 0 {
		return "read that through an aggregate, as in last(usual)"
	}
	return "read that on a step, as in " + r.exampleStep() + ".usual"
}

func (n *node) featureUse() FeatureUse {
	use := FeatureUse{Name: n.name, Slot: n.index, Offset: n.offset}
	if len(n.path) > 0 {
		use.Aggregate = n.path[0]
	}
	if len(n.args) == 1 {
		return use
	}
	parts := n.args[1:]
	if key := parts[0]; key.form == formArray {
		parts = key.args
	} else {
		use.KeyMayBeList = key.static == anything || key.static == aList
	}
	use.Key = []string{}
	for _, part := range parts {
		use.Key = append(use.Key, part.String())
	}
	return use
}

// readsFeatures reports whether n reads a feature, also through one of the rule's fields.
func (n *node) readsFeatures() bool {
	return !n.walk(func(below *node) bool { return below.form != formFeature && !below.fromFeature })
}

// aggregatesFunc returns the values of a feature, or nil.
type aggregatesFunc func(*Env) Aggregates

func compileLookup(n *node) aggregatesFunc {
	if len(n.args) == 1 {
		return func(env *Env) Aggregates {
			if env.Features == nil {
				return nil
			}
			return env.Features.Own(n.index)
		}
	}
	key := compileValue(n.args[1])
	return func(env *Env) Aggregates {
		if v := key(env); env.Features != nil && !isNil(v) && env.err == nil {
			return env.lookUp(n, v)
		}
		return nil
	}
}

func (env *Env) lookUp(n *node, key value) Aggregates {
	parts := []value{key}
	count, asList, running := env.Features.Parts(n.index)
	if !running {
		return nil
	}
	if isList(key) && (asList || count != 1 || n.args[1].form == formArray) {
		parts = env.elements(n, key)
	}
	if len(parts) != count {
		env.fail(n, "the feature's key has %d parts, not %d", count, len(parts))
		return nil
	}
	env.keyParts = env.keyParts[:0]
	for _, part := range parts {
		if isNil(part) {
			return nil
		}
		env.keyParts = append(env.keyParts, env.keyText(n, part))
	}
	return env.Features.Of(n.index, env.keyParts)
}

func compileFeature(n *node) valueFunc {
	if len(n.path) > 0 {
		source := compileAggregate(n)
		return func(env *Env) value {
			values, at := source(env)
			return env.valueAt(n, values, at)
		}
	}
	lookup := compileLookup(n)
	return func(env *Env) value {
		all := lookup(env)
		if all == nil {
			return value{}
		}
		pairs := make([]pair, len(all.Names()))
		for i, name := range all.Names() {
			pairs[i] = pair{name, env.valueAt(n, all, i)}
		}
		return env.newMap(n, pairs)
	}
}

// valueAt returns one of values, which may be nil.
func (env *Env) valueAt(n *node, values Values, at int) value {
	if values == nil {
		return value{}
	}
	v := values.Value(at)
	if v.Kind == event.Array {
		env.chargeText(n, len(v.Text))
	}
	return v
}

// compileAggregate returns what finds the aggregate that n names, or nil if n is something else.
func compileAggregate(n *node) func(*Env) (values Values, at int) {
	switch {
	case n.form == formMatch && n.name != "key":
		return func(env *Env) (Values, int) { return env.Values, n.index }
	case n.form != formFeature || len(n.path) == 0:
		return nil
	}
	lookup, name := compileLookup(n), n.path[0]
	return func(env *Env) (Values, int) {
		if all := lookup(env); all != nil {
			return all, slices.Index(all.Names(), name)
		}
		return nil, 0
	}
}

// compileAggregateOr is compileAggregate that also takes `AGGREGATE ?? DEFAULT`. otherwise applies any default to the aggregate's value.
func compileAggregateOr(n *node) (source func(*Env) (Values, int), otherwise func(*Env, value) value) {
	if n.form != formDefault {
		return compileAggregate(n), func(_ *Env, v value) value { return v }
	}
	source = compileAggregate(n.args[0])
	if source == nil {
		return nil, nil
	}
	fallback := compileValue(n.args[1])
	return source, func(env *Env, v value) value {
		if isNil(v) {
			return fallback(env)
		}
		return v
	}
}

func setAt(values Values, at int) Set {
	if sets, ok := values.(Sets); ok {
		return sets.Set(at)
	}
	return nil
}

// compileInAggregate compiles `in` or `not in` an aggregate, or returns nil.
func compileInAggregate(n *node) testFunc {
	if n.name != "in" && n.name != "not in" {
		return nil
	}
	source, otherwise := compileAggregateOr(n.args[1])
	if source == nil {
		return nil
	}
	member, wanted := compileValue(n.args[0]), n.name == "in"
	return func(env *Env) bool {
		v := member(env)
		values, at := source(env)
		if set := setAt(values, at); set != nil {
			return !isNil(v) && set.Has(env.keyText(n, v)) == wanted
		}
		return n.holds(env, n, v, otherwise(env, env.valueAt(n, values, at)))
	}
}

// compileLenOfAggregate compiles len of an aggregate, or returns nil.
func compileLenOfAggregate(n *node) valueFunc {
	source, otherwise := compileAggregateOr(n.args[0])
	if source == nil {
		return nil
	}
	return func(env *Env) value {
		values, at := source(env)
		if set := setAt(values, at); set != nil {
			return intValue(set.Len())
		}
		base := len(env.stack)
		env.push(otherwise(env, env.valueAt(n, values, at)))
		return env.applyToStack(n, base)
	}
}

// FeatureValues calls visit with each feature value that x names and that needs no attempt, for an explanation.
// It gives the value as Why would, and passes over one whose key fails.
func (x *Expr) FeatureValues(env *Env, secret func(name string) bool, visit func(source string, json []byte)) {
	for n := range x.root.all() {
		if n.form != formFeature || n.has(formStep, formPointer, formVariable) {
			continue
		}
		v := compileValue(n)(env)
		switch {
		case mayShow(n, secret):
			v = event.StringValue(mask)
		case isList(v) && len(v.Text) > maxShownList:
			v = event.StringValue(env.describe(n, v))
		}
		if json := (jsonWriter{env: env, at: n}).append(nil, v, 0); env.finish() == nil {
			visit(n.source(), json)
		}
	}
}

// maxShownList is the length of the longest list that an explanation shows whole.
const maxShownList = 512
