package rule

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/pattern"
)

// This file compiles a rule's keys: its own, and those of its steps.

const (
	// maxKeys is how many different keys a rule's steps can have, since a [KeySet] has a bit for each.
	maxKeys = 16
	// maxEach bounds the keys that each gives one event, which all of them may keep.
	maxEach = 1_000
)

// Key is the expressions of a key.
type Key struct {
	Parts []*cond.Expr
	// Each is the index of the part that is written in each(), or NoEach.
	Each int
}

// NoEach is the Key.Each of a key that gives an event one text at most.
const NoEach = -1

// KeySet is some of a rule's keys, with a bit for each index of Exprs.Keys.
type KeySet uint16

// Append appends the texts that the key gives env's event. There are none if a part is nil.
func (k Key) Append(dst []string, env *cond.Env) ([]string, error) {
	if k.Each == NoEach {
		text, ok, err := KeyOf(k.Parts, env)
		if ok {
			dst = append(dst, text)
		}
		return dst, err
	}
	var before, after []byte
	for i, part := range k.Parts {
		if i == k.Each {
			before, after = after, nil
			continue
		}
		text, ok, err := part.Key(env)
		if !ok {
			return dst, err
		}
		after = wire.AppendText(after, text)
	}
	first := len(dst)
	dst, err := k.Parts[k.Each].AppendKeys(dst, env, maxEach)
	for i := first; i < len(dst) && len(k.Parts) > 1; i++ {
		dst[i] = string(append(wire.AppendText(slices.Clip(before), dst[i]), after...))
	}
	return dst, err
}

// KeyExprs returns the parts of all of the rule's keys.
func (r *Compiled) KeyExprs() (parts []*cond.Expr) {
	for _, key := range r.Exprs.Keys {
		parts = append(parts, key.Parts...)
	}
	return parts
}

// stepAt is a step with its path in a rule file.
type stepAt struct {
	*pattern.Element
	path []string
}

// stepsOf returns the steps of a pattern, as the NFA numbers them.
func stepsOf(elements []pattern.Element) []stepAt {
	return appendSteps(nil, elements, []string{"pattern"})
}

func appendSteps(steps []stepAt, elements []pattern.Element, path []string) []stepAt {
	for i := range elements {
		e, at := &elements[i], append(slices.Clip(path), strconv.Itoa(i))
		if e.IsGroup() {
			steps = appendSteps(steps, e.Group, append(at, string(e.Link)))
		} else {
			steps = append(steps, stepAt{e, at})
		}
	}
	return steps
}

func hasOwnKey(step stepAt) bool { return len(step.Key) > 0 }

// KeyAt is the expressions of a key, with its path in a rule file.
type KeyAt struct{ Parts, Path []string }

// keysByStep returns each step's key, or only the rule's if no step has its own.
func keysByStep(r Rule) []KeyAt {
	if query := QueryOf(r); query != nil {
		key := KeyAt{Path: sqlPath}
		for _, x := range query.Last().Key {
			key.Parts = append(key.Parts, x.String())
		}
		return []KeyAt{key}
	}
	own, steps := KeyAt{r.Key, []string{"key"}}, stepsOf(r.Pattern.Elements)
	if !slices.ContainsFunc(steps, hasOwnKey) {
		return []KeyAt{own}
	}
	keys := make([]KeyAt, len(steps))
	for i, step := range steps {
		keys[i] = own
		if hasOwnKey(step) {
			keys[i] = KeyAt{step.Key, append(step.path, "key")}
		}
	}
	return keys
}

// Keys returns the different keys under which a rule is offered events. There is at least one, which may have no parts.
func Keys(r Rule) []KeyAt {
	keys, _ := distinctKeys(keysByStep(r))
	return keys
}

// distinctKeys also returns which of its results each key is. It stops once there are too many.
func distinctKeys(all []KeyAt) (keys []KeyAt, index []int) {
	for _, key := range all {
		at := slices.IndexFunc(keys, key.same)
		if at < 0 && len(keys) <= maxKeys {
			at, keys = len(keys), append(keys, key)
		}
		index = append(index, max(0, at))
	}
	return keys, index
}

func (k KeyAt) same(other KeyAt) bool { return slices.EqualFunc(k.Parts, other.Parts, SameExpression) }

// KeyParts returns how many parts a rule's keys have.
func KeyParts(r Rule) int { return len(keysByStep(r)[0].Parts) }

func (c *compiler) compileKeys() {
	for _, step := range appendGroups(nil, c.Pattern.Elements, []string{"pattern"}) {
		if hasOwnKey(step) {
			c.report(append(step.path, "key"), "a group has no key; give one to each of its steps")
		}
	}
	keys, index := distinctKeys(keysByStep(c.Rule))
	if len(keys) > maxKeys {
		c.report(keys[maxKeys].Path, "the steps have over %d different keys; split the rule", maxKeys)
		keys = keys[:1]
	}
	c.KeyParts = len(keys[0].Parts)
	for _, key := range keys {
		c.Exprs.Keys = append(c.Exprs.Keys, c.compileKey(key))
	}
	if own := (KeyAt{c.Key, []string{"key"}}); len(c.Key) > 0 && !slices.ContainsFunc(keys, own.same) {
		c.compileKey(own) // for its problems
		keys = append(keys, own)
	}
	c.checkKeyLengths(keys)
	if len(c.Exprs.Keys) > 1 {
		c.keyOfStep = index
	}
}

func appendGroups(groups []stepAt, elements []pattern.Element, path []string) []stepAt {
	for i := range elements {
		if e := &elements[i]; e.IsGroup() {
			at := slices.Clip(append(slices.Clip(path), strconv.Itoa(i)))
			groups = appendGroups(append(groups, stepAt{e, at}), e.Group, append(at, string(e.Link)))
		}
	}
	return groups
}

func (c *compiler) checkKeyLengths(keys []KeyAt) {
	for _, key := range keys[1:] {
		first := keys[0]
		switch {
		case len(key.Parts) == len(first.Parts):
		case len(key.Parts) == 0 || len(first.Parts) == 0:
			if len(key.Parts) == 0 {
				key = first
			}
			c.report(key.Path, "this step has a key, and another has none; give the rule a key, or each step one")
			return
		default:
			c.report(key.Path, "the keys [%s] and [%s] differ in length, so they could never meet; give all keys of a rule the same number of parts",
				strings.Join(first.Parts, ", "), strings.Join(key.Parts, ", "))
		}
	}
}

func (c *compiler) compileKey(key KeyAt) Key {
	compiled := Key{Each: NoEach}
	for i, source := range key.Parts {
		path := append(slices.Clip(key.Path), strconv.Itoa(i))
		source, each := withoutEach(source)
		if each && compiled.Each != NoEach {
			c.report(path, "only one part of a key can be each()")
		} else if each {
			compiled.Each = i
		}
		if strings.TrimSpace(source) == "event" {
			c.Warnings = append(c.Warnings, pattern.Problem{Path: path, Message: "as a key, event is the whole event; write event.event for a field of that name"})
		} else if field := cond.Subscripted(strings.TrimSpace(source)); field != "" {
			c.Warnings = append(c.Warnings, pattern.Problem{Path: path, Message: "this key is a subtraction; write " + field + " for a field with a hyphen in its name, or else put spaces around the minus"})
		}
		compiled.Parts = append(compiled.Parts, c.value(source, cond.Scope{}, path...))
	}
	return compiled
}

// withoutEach returns the argument of each(), padded to where it stands, or else the source itself.
func withoutEach(source string) (inner string, each bool) {
	if !strings.Contains(source, "each") {
		return source, false
	}
	if function, args, _ := cond.SplitCall(source); function == "each" && len(args) == 1 {
		return padded(source, args[0]), true
	}
	return source, false
}

// padded returns an argument of a call with spaces before it, so that a problem's offset counts from the start of the call.
func padded(call, arg string) string { return strings.Repeat(" ", strings.LastIndex(call, arg)) + arg }

// withConditions returns a copy of elements in which each step has a where, in which its key can be tested.
func withConditions(elements []pattern.Element) []pattern.Element {
	elements = slices.Clone(elements)
	for i := range elements {
		if e := &elements[i]; e.IsGroup() {
			e.Group = withConditions(e.Group)
		} else if e.Where == "" {
			e.Where = "true"
		}
	}
	return elements
}
