package cond

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"

	"github.com/cepd/cepd/internal/event"
)

// library calls expr's builtin of n's name, on strings and ints. Its errors
// may quote the arguments, so they are not passed on.
func library(env *Env, n *node, args []value) value {
	native := make([]any, len(args))
	for i, arg := range args {
		if native[i] = arg.Text; arg.Kind == event.Int {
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
	return env.fromLibrary(n, result)
}

func (env *Env) fromLibrary(n *node, result any) value {
	switch result := result.(type) {
	case bool:
		return event.BoolValue(result)
	case int:
		return intValue(result)
	case string:
		env.chargeText(n, len(result))
		return event.StringValue(result)
	case []string:
		mark := len(env.stack)
		for _, part := range result[:min(len(result), workLimit)] {
			env.push(event.StringValue(part))
		}
		return env.popList(n, mark)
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
	glue, first := "", true
	if len(args) > 1 {
		glue = args[1].Text
	}
	for _, v := range env.elements(n, args[0]) {
		if !env.charge(n, 1+len(glue)/bytesPerUnit) {
			break
		}
		if isNil(v) {
			continue
		}
		if !first {
			text = append(text, glue...)
		}
		text, first = env.appendKey(text, n, v), false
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

// matcher is a regular expression and the size of its program, by which the
// time of a search grows.
type matcher struct {
	*regexp.Regexp
	size int
}

// maxRegexpSize bounds the time and memory that compiling takes.
const maxRegexpSize = 20_000

func compileRegexp(source string) (matcher, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return matcher{}, err
	}
	size := programSize(tree)
	if size > maxRegexpSize {
		return matcher{}, &syntax.Error{Code: syntax.ErrLarge, Expr: source}
	}
	compiled, err := regexp.Compile(source)
	return matcher{compiled, size}, err
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size = 1 + (size-1)*max(re.Min, re.Max, 1)
	}
	return size
}

// regexpFor returns what gets the regular expression of the argument, and pays
// for a search of the text. A literal one is compiled now.
func (r *resolver) regexpFor(arg *node) func(env *Env, n *node, text, source string) *regexp.Regexp {
	const compileCost = 20 // for each byte of source and each instruction
	var fixed matcher
	if arg.isText() && r.regexps <= maxRegexpSize {
		var err error
		if fixed, err = compileRegexp(arg.value.Text); err != nil {
			r.report(arg.offset, "bad regular expression: %s", shorten(strings.TrimPrefix(err.Error(), "error parsing regexp: "), 200))
		}
		if r.regexps += fixed.size; r.regexps > maxRegexpSize {
			r.report(arg.offset, "the regular expressions are too large together; use smaller counts, or a list")
		}
	}
	return func(env *Env, n *node, text, source string) *regexp.Regexp {
		m := fixed
		if m.Regexp == nil && env.charge(n, compileCost*len(source)) {
			var err error
			if m, err = compileRegexp(source); err != nil {
				env.fail(n, "the string is not a regular expression")
			}
			env.charge(n, compileCost*m.size)
		}
		if !env.chargeText(n, (len(text)+1)*m.size) {
			return nil
		}
		return m.Regexp
	}
}

func (r *resolver) matches(arg *node) func(env *Env, n *node, a, b value) bool {
	compiled := r.regexpFor(arg)
	return func(env *Env, n *node, a, b value) bool {
		if a.Kind != event.String || b.Kind != event.String {
			env.mismatch(n, a, b)
			return false
		}
		re := compiled(env, n, a.Text, b.Text)
		return re != nil && re.MatchString(a.Text)
	}
}

// prepareExtract gives the first group, or the whole match if there is no group.
func prepareExtract(r *resolver, call *node) applyFunc {
	compiled := r.regexpFor(call.args[1])
	return func(env *Env, n *node, args []value) value {
		text := args[0].Text
		re := compiled(env, n, text, args[1].Text)
		if re == nil {
			return value{}
		}
		found, group := re.FindStringSubmatchIndex(text), 2*min(re.NumSubexp(), 1)
		if found == nil || found[group] < 0 {
			return value{}
		}
		return event.StringValue(text[found[group]:found[group+1]])
	}
}
