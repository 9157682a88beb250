package cond

import (
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"

	"github.com/cepd/cepd/internal/core/event"
)

// callBuiltin calls expr's builtin of n's name, on strings and ints. Its errors
// may quote the arguments, so they are not passed on.
func callBuiltin(env *Env, n *node, args []value) value {
	native := make([]any, len(args))
	for i, arg := range args {
		native[i] = arg.Text
		if arg.Kind == event.Int {
			native[i] = int(arg.Int())
		}
	}
	var result any
	var err error
	if f := builtin.Builtins[builtin.Index[n.name]]; f.Safe != nil {
		result, _, err = f.Safe(uint(workLimit-env.work+1)*bytesPerUnit, native...)
	} else {
		result, err = f.Func(native...)
	}
	if err != nil {
		return env.fail(n, "an argument is malformed or out of range, or the result is too large")
	}
	switch result := result.(type) {
	case bool:
		return event.BoolValue(result)
	case int:
		return intValue(result)
	case string:
		env.chargeText(n, len(result))
		return event.StringValue(result)
	case []string:
		base := len(env.stack)
		for _, part := range result[:min(len(result), workLimit)] {
			env.push(event.StringValue(part))
		}
		return env.popList(n, base)
	}
	return env.fail(n, "gave an unexpected %T", result)
}

func mapText(change func(string) string) applyFunc {
	return func(_ *Env, _ *node, args []value) value { return event.StringValue(change(args[0].Text)) }
}

func trim(env *Env, n *node, args []value) value {
	if len(args) == 1 {
		return event.StringValue(strings.TrimSpace(args[0].Text))
	}
	// Each character may be searched for in the whole set.
	if !env.chargeText(n, len(args[0].Text)*(len(args[1].Text)/bytesPerUnit)) {
		return value{}
	}
	return event.StringValue(strings.Trim(args[0].Text, args[1].Text))
}

// characterIndex counts characters, so that its result can bound a slice.
func characterIndex(index func(text, part string) int) applyFunc {
	return func(_ *Env, _ *node, args []value) value {
		at := index(args[0].Text, args[1].Text)
		if at > 0 {
			at = utf8.RuneCountInString(args[0].Text[:at])
		}
		return intValue(at)
	}
}

func join(env *Env, n *node, args []value) value {
	var text []byte
	separator, first := "", true
	if len(args) > 1 {
		separator = args[1].Text
	}
	for _, v := range env.elements(n, args[0]) {
		if !env.charge(n, 1+len(separator)/bytesPerUnit) {
			break
		}
		if isNil(v) {
			continue
		}
		if !first {
			text = append(text, separator...)
		}
		text = env.appendKey(text, n, v)
		first = false
	}
	return event.StringValue(string(text))
}

func toJSON(env *Env, n *node, args []value) value {
	return event.StringValue(string(jsonWriter{env: env, at: n, canonical: true}.append(nil, args[0], 0)))
}

// fromJSON reads its text as an event's field is read, with exact integers.
func fromJSON(env *Env, n *node, args []value) value {
	const scannerCost = 50
	if !env.charge(n, scannerCost) {
		return value{}
	}
	if e, err := event.NewScanner(nil, 0).Scan([]byte(`{"":[` + args[0].Text + `]}`)); err == nil {
		list := e.Root().Member("")
		if items := env.elements(n, list); len(items) == 1 && len(list.Text) == len(args[0].Text)+len("[]") {
			return items[0]
		}
	}
	return env.fail(n, "the string is not JSON")
}
