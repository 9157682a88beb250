package cond

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/parser/operator"
	"github.com/expr-lang/expr/parser/utils"
)

var metaNames = map[string]static{"_time": aTime, "_subject": aString, "_headers": aMap}

// foreignLiterals are other languages' spellings. They are refused, since they would silently read as missing fields.
var foreignLiterals = map[string]string{
	"null": "nil", "NULL": "nil", "True": "true", "TRUE": "true", "False": "false", "FALSE": "false",
}

func (r *resolver) identifier(name string, offset int) *node {
	if n := r.declared(name, offset); n != nil {
		return n
	}
	switch {
	case foreignLiterals[name] != "":
		return r.report(offset, "write %s in place of %s, or event[%[2]q] for a field of that name", foreignLiterals[name], name)
	case name == "$env":
		return r.report(offset, "$env is not available; write event for the whole event")
	case r.scope.Match:
		return r.report(offset, "%s", r.noOfferedEvent(name))
	case name == "event":
		return offered()
	case metaNames[name] != anything:
		return meta(offered(), name)
	}
	return r.eventField(offered(), name)
}

func offered() *node {
	return &node{form: formEvent, name: "event", static: anEvent, apply: readOffered}
}

// plainValue returns n where an event makes no sense. There, event is the field of that name.
func (r *resolver) plainValue(n *node) *node {
	if n.form != formEvent {
		return n
	}
	named := r.eventField(n, "event")
	named.quoted, named.inPredicate = true, n.inPredicate
	return named
}

func field(base *node, path ...string) *node {
	return &node{form: formField, args: []*node{base}, path: path, offset: base.offset}
}

func meta(base *node, name string) *node {
	n := field(base, name)
	n.form, n.name, n.static = formMeta, name, metaNames[name]
	return n
}

// declared resolves the names that win over fields, and returns nil for others.
func (r *resolver) declared(name string, offset int) *node {
	between := 0
	for _, let := range slices.Backward(r.variables) {
		switch value := let.args[0]; {
		case let.name == name && let.namesFeature():
			return &node{form: formFeature, name: value.name, args: value.args, path: slices.Clone(value.path), offset: offset}
		case let.name == name:
			return &node{form: formVariable, name: name, index: between, static: value.static}
		case !let.namesFeature():
			between++
		}
	}
	if i := r.stepIndex(name); i >= 0 {
		return r.step(i, offset)
	}
	if i := slices.Index(r.scope.Values, name); i >= 0 && r.scope.Match {
		return &node{form: formMatch, name: name, index: i, apply: readValue}
	}
	if name == "key" && r.scope.Match {
		return &node{form: formMatch, name: name, apply: readKey}
	}
	return nil
}

func (r *resolver) stepIndex(name string) int {
	return slices.IndexFunc(r.scope.Steps, func(s Step) bool { return s.Name == name })
}

// isBare reports whether name, standing alone, is the field of that name.
func (r *resolver) isBare(name string) bool {
	_, isOperator := operator.Binary[name]
	reserved := []string{"event", "$env", "nil", "true", "false", "not", "let", "if", "else"}
	return utils.IsValidIdentifier(name) && !isOperator && !slices.Contains(reserved, name) &&
		metaNames[name] == anything && foreignLiterals[name] == "" && r.stepIndex(name) < 0 &&
		!slices.ContainsFunc(r.variables, func(let *node) bool { return let.name == name })
}

func (r *resolver) step(i, offset int) *node {
	step := r.scope.Steps[i]
	orField := ""
	if !r.scope.Match {
		orField = fmt.Sprintf(", or write event[%q] for a field of that name", step.Name)
	}
	switch {
	case step.Access == Later:
		return r.report(offset, "step %s comes later, so it has no event yet; move the test to that step or to having%s", step.Name, orField)
	case step.Access == Own:
		return r.report(offset, "%s is this step itself; write the bare field (amount, not %[1]s.amount)%s", step.Name, orField)
	case step.Access == Negation:
		return r.report(offset, "step %s is a negation, which takes no event; read another step%s", step.Name, orField)
	case step.List:
		return &node{form: formStep, name: step.Name, index: i, static: eventList, apply: readSteps}
	}
	return &node{form: formStep, name: step.Name, index: i, static: anEvent, apply: readStep}
}

// noOfferedEvent says what to write in place of a bare field in having or emit.
func (r *resolver) noOfferedEvent(name string) string {
	names, example := slices.Clone(r.scope.Values), r.exampleStep()
	for _, step := range r.scope.Steps {
		if step.Access == Readable {
			names = append(names, step.Name)
		}
	}
	guess := didYouMean(name, append(names, "key"))
	if example == "" {
		return fmt.Sprintf("%s is not an aggregate%s, and no single event is at hand here; add one such as last(%[1]s), or read %[3]s",
			name, guess, strings.Join(append(names, "key"), ", "))
	}
	if name != "event" {
		example += "." + name
	}
	return fmt.Sprintf("%s is not a step%s, and a match has no single event; name the step, as in %s", name, guess, example)
}

// exampleStep returns an expression for the last event that can be read, or "".
func (r *resolver) exampleStep() string {
	for _, step := range slices.Backward(r.scope.Steps) {
		if step.Access == Readable && step.List {
			return step.Name + "[-1]"
		} else if step.Access == Readable {
			return step.Name
		}
	}
	return ""
}

func (r *resolver) member(base, key *node) *node {
	name := key.value.Text
	switch {
	case base.static == eventList && name == "length":
		return r.report(base.offset, "%s is a list of events; write len(%[1]s) for how many they are", shorten(base.String(), 60))
	case base.static == eventList && key.isText():
		return r.report(base.offset, "%s is a list of events; write %[1]s[-1].%s for the last one, or a function such as sum(%[1]s, .%[2]s)",
			shorten(base.String(), 60), shorten(name, 60))
	case base.static == anEvent && key.value.IsNumber():
		return r.notAList(base)
	case base.form == formEvent && key.isText():
		n := r.eventField(base, name)
		n.quoted = !r.isBare(name)
		return n
	case base.static == anEvent && key.isText() && metaNames[name] != anything:
		return meta(base, name)
	case base.static == anEvent && key.isText():
		return r.eventField(base, name)
	case base.form == formField && key.isText(), base.form == formFeature && len(base.path) == 0 && key.isText() && name != "":
		base.path = append(base.path, name)
		return base
	case base.form == formMeta && base.name == "_headers":
		return &node{form: formMember, name: "[]", args: []*node{base, key}, offset: base.offset, static: aString, apply: readHeader}
	}
	return &node{form: formMember, name: "[]", args: []*node{base, key}, offset: base.offset, static: elementOf(base), apply: readMember}
}

func (r *resolver) slice(args []*node) *node {
	if args[0].static == anEvent {
		return r.notAList(args[0])
	}
	return &node{form: formSlice, name: "[:]", args: args, offset: args[0].offset, static: args[0].static, apply: sliceOf}
}

func (r *resolver) notAList(single *node) *node {
	return r.report(single.offset, "%s is one event, not a list; write %[1]s.FIELD, or %[1]s != nil to see whether it is there",
		shorten(single.String(), 60))
}

// requireScalar refuses a step where a number or a text is needed.
func (r *resolver) requireScalar(n *node) {
	if n.form != formStep {
		return
	}
	fix := n.name + ".FIELD"
	if n.static == eventList {
		fix = fmt.Sprintf("len(%s) or %[1]s[-1].FIELD", n.name)
	}
	if !r.scope.Match {
		fix += fmt.Sprintf(", or event[%q] for a field of that name", n.name)
	}
	r.report(n.offset, "%s is a step, so it is %s; write %s", n.name, staticNames[n.static], fix)
}
