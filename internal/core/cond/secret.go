package cond

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// This file says which values a result can reveal, so that what is worked out from a secret stays hidden.

const mask = "[redacted]"

// ComputedName is what a secret function is asked about for one of a rule's fields.
func ComputedName(name string) string { return "_fields." + name }

// FeatureName is what a secret function is asked about for a feature, or for one of its aggregates.
func FeatureName(feature string, aggregate ...string) string {
	return strings.Join(append([]string{"_features", feature}, aggregate...), ".")
}

// MayShow reports whether x's result may derive from a value for whose dotted name secret is true. It assumes so if x
// reads an event other than by naming its fields. The key by which a feature is looked up does not count.
func (x *Expr) MayShow(secret func(name string) bool) bool {
	return x.root.static == anEvent || x.root.static == eventList || mayShow(x.root, secret)
}

// IsCount reports whether the result is a count, and so reveals none of the values counted.
func (x *Expr) IsCount() bool {
	n := x.root
	return n.form == formCall && n.name == "len" || n.form == formLoop && (n.name == "count" || n.name == "distinct")
}

// IsTest reports whether the result is true or false.
func (x *Expr) IsTest() bool { return x.root.static == aBool }

func mayShow(n *node, secret func(name string) bool) bool {
	switch base, paths := pathsOf(n); {
	case n.from != nil:
		return n.from.MayShow(secret)
	case n.form == formFeature:
		return secret(FeatureName(n.name, n.path...))
	case base == nil:
	case slices.ContainsFunc(paths, func(path string) bool { return base.isSecretAt(path, secret) }):
		return true
	default:
		n = base
	}
	for i, arg := range n.args {
		byName := n.form == formField || n.form == formMeta
		keepsType := n.static == anEvent || n.static == eventList
		counts := n.form == formLoop && i == 0 && n.name != "reduce" && n.name != "groupBy" || n.form == formCall && n.name == "len"
		if (arg.static == anEvent || arg.static == eventList) && !byName && !keepsType && !counts || mayShow(arg, secret) {
			return true
		}
	}
	return false
}

// isSecretAt is for a field, and a path that begins with its own.
func (n *node) isSecretAt(path string, secret func(name string) bool) bool {
	// A step's event may be older than the rule's field, which then reads the event's own.
	return n.computed && secret(ComputedName(path)) || (!n.computed || n.args[0].form != formEvent) && secret(path)
}

// pathsOf returns the field in which n selects by constants, as a.b[0].c does, or nil, and the dotted names of what it selects.
// There are several, since a name passes over the index of a list, but a number can be the key of a map too.
func pathsOf(n *node) (field *node, paths []string) {
	const most = 16
	if n.orInEvent {
		return n, []string{strings.Join(n.path, "."), "event." + strings.Join(n.path, ".")}
	}
	if n.form == formField {
		return n, []string{strings.Join(n.path, ".")}
	}
	if n.form != formMember || !n.args[1].isText() && (!n.args[1].constant || n.args[1].value.Kind != event.Int) {
		return nil, nil
	}
	field, outer := pathsOf(n.args[0])
	if !n.args[1].isText() {
		paths = slices.Clone(outer)
	}
	for _, path := range outer {
		paths = append(paths, path+"."+n.args[1].value.Key())
	}
	if len(paths) > most {
		return nil, nil
	}
	return field, paths
}
