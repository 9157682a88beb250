package cond

import (
	"encoding/base64"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/core/event"
)

// This file has SQL's functions of texts. They count characters, from 1. Those that can make a long text charge for it first.

// countOf reads a number as a count or a position. It is small enough to be multiplied by a length.
func countOf(v value) int { return int(min(max(v.Float(), -math.MaxInt32), math.MaxInt32)) }

func concatenate(env *Env, n *node, args []value) value { return joinValues(env, n, "", args) }

func concatenateWith(env *Env, n *node, args []value) value {
	return joinValues(env, n, args[0].Text, args[1:])
}

// joinValues passes over nil.
func joinValues(env *Env, n *node, separator string, values []value) value {
	var text strings.Builder
	between := ""
	for _, v := range values {
		if !isNil(v) && env.chargeText(n, len(between)) {
			text.WriteString(between)
			text.WriteString(castToText(env, n, v).Text)
			between = separator
		}
	}
	return event.StringValue(text.String())
}

// characters returns count characters from an index on, as far as there are any.
func characters(text string, from, count int) value {
	text = text[runeOffset(text, max(from, 0)):]
	return event.StringValue(text[:runeOffset(text, max(count, 0))])
}

// substring counts a negative position from the end, and takes 0 for 1.
func substring(_ *Env, _ *node, args []value) value {
	text, from, count := args[0].Text, countOf(args[1]), len(args[0].Text)
	if len(args) > 2 {
		count = countOf(args[2])
	}
	if count < 0 {
		return value{}
	}
	if from >= 0 {
		return characters(text, from-1, count)
	}
	from += utf8.RuneCountInString(text)
	if from < 0 {
		count = 0
	}
	return characters(text, from, count)
}

func leftmost(_ *Env, _ *node, args []value) value {
	return characters(args[0].Text, 0, countOf(args[1]))
}

func rightmost(_ *Env, _ *node, args []value) value {
	count := countOf(args[1])
	return characters(args[0].Text, utf8.RuneCountInString(args[0].Text)-count, count)
}

func trimming(cut func(text, characters string) string) applyFunc {
	return func(env *Env, n *node, args []value) value {
		set := " "
		if len(args) > 1 {
			set = args[1].Text
		}
		// Each character may be searched for in the whole set.
		if !env.chargeText(n, len(args[0].Text)*(len(set)/bytesPerUnit)) {
			return value{}
		}
		return event.StringValue(cut(args[0].Text, set))
	}
}

func padding(atStart bool) applyFunc {
	return func(env *Env, n *node, args []value) value {
		text, length, pad := args[0].Text, countOf(args[1]), args[2].Text
		missing := length - utf8.RuneCountInString(text)
		switch {
		case length < 0 || pad == "":
			return value{}
		case missing <= 0:
			return characters(text, 0, length)
		case !env.chargeText(n, missing*utf8.UTFMax):
			return value{}
		}
		fill := characters(strings.Repeat(pad, missing/utf8.RuneCountInString(pad)+1), 0, missing).Text
		if atStart {
			return event.StringValue(fill + text)
		}
		return event.StringValue(text + fill)
	}
}

// positionOf takes the indexes of its first two arguments. A third says where the search begins.
func positionOf(partArg, textArg int) applyFunc {
	return func(_ *Env, _ *node, args []value) value {
		text, from := args[textArg].Text, 0
		if len(args) > 2 {
			from = runeOffset(text, max(countOf(args[2])-1, 0))
		}
		at := strings.Index(text[from:], args[partArg].Text)
		if at < 0 {
			return intValue(0)
		}
		return intValue(utf8.RuneCountInString(text[:from+at]) + 1)
	}
}

func replaceAll(env *Env, n *node, args []value) value {
	text, old, replacement := args[0].Text, args[1].Text, args[2].Text
	if !env.chargeText(n, strings.Count(text, old)*len(replacement)) {
		return value{}
	}
	return event.StringValue(strings.ReplaceAll(text, old, replacement))
}

func repeatText(env *Env, n *node, args []value) value {
	count := max(countOf(args[1]), 0)
	if !env.chargeText(n, count*len(args[0].Text)) {
		return value{}
	}
	return event.StringValue(strings.Repeat(args[0].Text, count))
}

func reverseText(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

func splitText(env *Env, n *node, args []value) value {
	base := len(env.stack)
	for part := range strings.SplitSeq(args[0].Text, args[1].Text) {
		if args[0].Text == "" || !env.charge(n, 1) {
			break
		}
		env.push(event.StringValue(part))
	}
	return env.popList(n, base)
}

// splitIndex counts from 0, as Flink's does.
func splitIndex(_ *Env, _ *node, args []value) value {
	left := countOf(args[2])
	for part := range strings.SplitSeq(args[0].Text, args[1].Text) {
		if left == 0 && args[0].Text != "" {
			return event.StringValue(part)
		}
		left--
	}
	return value{}
}

func testText(test func(text, part string) bool) applyFunc {
	return func(_ *Env, _ *node, args []value) value { return event.BoolValue(test(args[0].Text, args[1].Text)) }
}

func fromBase64(env *Env, n *node, args []value) value {
	decoded, err := base64.StdEncoding.DecodeString(args[0].Text)
	if err != nil {
		return env.fail(n, "the string is not Base64")
	}
	return event.StringValue(strings.ToValidUTF8(string(decoded), "\uFFFD"))
}

func prepareRegexp(r *resolver, call *node) applyFunc {
	matches := r.matches(call.args[1])
	return func(env *Env, n *node, args []value) value { return event.BoolValue(matches(env, n, args[0], args[1])) }
}

// prepareGroup gives the group of a number, or else the whole match.
func prepareGroup(r *resolver, call *node) applyFunc {
	compiled := r.regexpFor(call.args[1])
	return func(env *Env, n *node, args []value) value {
		text, group := args[0].Text, 0
		if len(args) > 2 {
			group = countOf(args[2])
		}
		re := compiled(env, n, text, args[1].Text)
		if re == nil {
			return value{}
		}
		found := re.FindStringSubmatchIndex(text)
		if group < 0 || 2*group >= len(found) || found[2*group] < 0 {
			return value{}
		}
		return event.StringValue(text[found[2*group]:found[2*group+1]])
	}
}

// prepareReplace takes the replacement as it is, as Flink does. Each search is charged for by itself, since each may read to the end.
func prepareReplace(r *resolver, call *node) applyFunc {
	compiled := r.regexpFor(call.args[1])
	return func(env *Env, n *node, args []value) value {
		text, replacement, before := args[0].Text, args[2].Text, env.work
		re := compiled(env, n, text, args[1].Text)
		if re == nil {
			return value{}
		}
		each := 1 + env.work - before + len(replacement)/bytesPerUnit
		found := re.FindAllStringIndex(text, (workLimit-env.work)/each+1)
		if !env.charge(n, each*len(found)) {
			return value{}
		}
		var out strings.Builder
		from := 0
		for _, span := range found {
			out.WriteString(text[from:span[0]])
			out.WriteString(replacement)
			from = span[1]
		}
		return event.StringValue(out.String() + text[from:])
	}
}
