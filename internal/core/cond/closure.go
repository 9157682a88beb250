package cond

import "github.com/cepd/cepd/internal/core/event"

type (
	valueFunc func(*Env) value
	testFunc  func(*Env) bool
	eventFunc func(*Env) *event.Event
)

func compileValue(n *node) valueFunc {
	if f := foldOf(n); f != nil {
		return f.compile(compileForm(n))
	}
	return compileForm(n)
}

func compileForm(n *node) valueFunc {
	if n.constant {
		v := n.value
		return func(*Env) value { return v }
	}
	if n.threeValued && n.operate == nil {
		return compileThreeValued(n)
	}
	switch n.form {
	case formFeature:
		return compileFeature(n)
	case formField:
		if n.computed {
			return compileComputed(n)
		}
		if n.isField() {
			return func(env *Env) value { return env.fieldOf(n, env.Event) }
		}
		base := compileEvent(n.args[0])
		return func(env *Env) value { return env.fieldOf(n, base(env)) }
	case formMeta:
		base := compileEvent(n.args[0])
		return func(env *Env) value { return env.metaOf(n, base(env), n.name) }
	case formBinary:
		return compileBinary(n)
	case formNot, formAnd, formOr:
		return boxed(compileTest(n))
	case formDefault:
		return compileDefault(compileValue(n.args[0]), compileValue(n.args[1]))
	case formIf:
		return compileIf(compileTest(n.args[0]), compileValue(n.args[1]), compileValue(n.args[2]))
	case formLoop:
		return compileLoop(n)
	case formPointer:
		return compilePointer(n.name)
	case formLet:
		return compileLet(compileValue(n.args[0]), compileValue(n.args[1]))
	case formVariable:
		return func(env *Env) value { return env.variables[len(env.variables)-1-n.index] }
	default:
		return compileApply(n)
	}
}

func boxed(test testFunc) valueFunc {
	return func(env *Env) value { return event.BoolValue(test(env)) }
}

func compileBinary(n *node) valueFunc {
	if n.holds != nil {
		return boxed(compileTest(n))
	}
	left, right := compileValue(n.args[0]), compileValue(n.args[1])
	return func(env *Env) value { return n.operate(env, n, left(env), right(env)) }
}

func compileDefault(first, otherwise valueFunc) valueFunc {
	return func(env *Env) value {
		if v := first(env); !isNil(v) {
			return v
		}
		return otherwise(env)
	}
}

func compileIf(test testFunc, then, otherwise valueFunc) valueFunc {
	return func(env *Env) value {
		if test(env) {
			return then(env)
		}
		return otherwise(env)
	}
}

func compilePointer(name string) valueFunc {
	switch name {
	case "#index":
		return func(env *Env) value { return intValue(env.itemIndex) }
	case "#acc":
		return func(env *Env) value { return env.accumulator }
	}
	return func(env *Env) value { return env.item }
}

func compileLet(variable, body valueFunc) valueFunc {
	return func(env *Env) value {
		v, outer := variable(env), len(env.variables)
		env.variables = append(env.variables, v)
		result := body(env)
		env.variables[outer] = value{} // its text may keep an event alive
		env.variables = env.variables[:outer]
		return result
	}
}

// compileApply evaluates the arguments and applies n to them, unless n has a shortcut.
func compileApply(n *node) valueFunc {
	if short := compileShortcut(n); short != nil {
		return short
	}
	args := make([]valueFunc, len(n.args))
	for i, arg := range n.args {
		args[i] = compileValue(arg)
	}
	return func(env *Env) value {
		base := len(env.stack)
		for _, arg := range args {
			env.push(arg(env))
		}
		return env.applyToStack(n, base)
	}
}

// applyToStack applies n to the values on the stack from base up, and pops them.
func (env *Env) applyToStack(n *node, base int) (result value) {
	if env.err == nil {
		result = n.apply(env, n, env.stack[base:])
	}
	env.stack = env.stack[:base]
	return result
}

// compileShortcut compiles the common forms that can be evaluated without building a list or a map, or returns nil.
func compileShortcut(n *node) valueFunc {
	if len(n.args) == 0 {
		return nil
	}
	base := n.args[0]
	if step, i, ok := n.stepElement(); ok {
		return func(env *Env) value { return env.eventValue(env.stepEvent(step, i)) }
	}
	switch {
	case n.form == formCall && n.name == "len" && base.form == formStep:
		return func(env *Env) value { return intValue(env.stepLen(base.index)) }
	case n.form == formCall && n.name == "len":
		return compileLenOfAggregate(n)
	case n.form == formCall && n.name == "list":
		named := value{Kind: kindNamed, Text: base.value.Text}
		return func(*Env) value { return named }
	case n.form == formMember && base.form == formMeta && base.name == "_headers" && n.args[1].isText() && !n.inPredicate:
		source, name := compileEvent(base.args[0]), n.args[1].value.Text
		return func(env *Env) value { return headerOf(source(env), name) }
	case n.isNamedMember() && base.isNamedMember():
		return compilePath(n)
	}
	return nil
}

// stepElement recognises the event of a step at a constant index.
func (n *node) stepElement() (step int, i int64, ok bool) {
	switch {
	case n.form == formStep:
		return n.index, 0, n.static == anEvent
	case n.static != anEvent || len(n.args) == 0 || n.args[0].form != formStep:
		return 0, 0, false
	case n.form == formMember:
		return n.args[0].index, n.args[1].value.Int(), n.args[1].value.Kind == event.Int
	case n.name == "last":
		i = -1
	}
	return n.args[0].index, i, n.form == formCall
}

func compileEvent(n *node) eventFunc {
	if step, i, ok := n.stepElement(); ok {
		return func(env *Env) *event.Event { return env.stepEvent(step, i) }
	}
	switch {
	case n.form == formEvent:
		return func(env *Env) *event.Event { return env.Event }
	case n.form == formPointer && n.name == "#":
		return func(env *Env) *event.Event { return env.eventOf(env.item) }
	default:
		source := compileValue(n)
		return func(env *Env) *event.Event { return env.eventOf(source(env)) }
	}
}
