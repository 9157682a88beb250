package cond

import "strings"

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
	path := strings.Join(n.path, ".")
	switch {
	case n.form == formFeature:
		return secret(FeatureName(n.name, n.path...))
	case n.computed && secret(ComputedName(path)):
		return true
	// A step's event may be older than the rule's field, which then reads the event's own.
	case n.form == formField && (!n.computed || n.args[0].form != formEvent) && secret(path):
		return true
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
