package cond

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/pattern"
)

// problem rewords an error of expr's lexer or parser for a rule's author.
func (s *parsed) problem(err error) *pattern.Problem {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return problemAt(0, printable.Text(err.Error()))
	}
	message := strings.TrimPrefix(located.Message, "compilation failed: ")
	if message == "unexpected token EOF" {
		return problemAt(len(s.source), "the expression ends too early; an operand or a closing bracket is missing")
	}
	if s.tokens == nil {
		if written := stringAround(s.source, s.offset(located.From)); written != "" && strings.Contains(message, "escape") {
			return problemAt(strings.Index(s.source, written), printable.Text("a backslash in quotes begins an escape, such as \\n; to keep backslashes, write the text in backticks: "+inBackticks(written)))
		}
		if start, hint := s.badWord(s.offset(located.From)); hint != "" {
			return problemAt(start, hint)
		}
	}
	for i, token := range s.tokens {
		if token.From > located.From {
			break
		}
		if hint := capitalHints[token.Value]; hint != "" && token.Is(lexer.Identifier) {
			return problemAt(s.offset(token.From), hint)
		}
		if hint := otherNames[token.Value]; hint != "" && token.Is(lexer.Identifier) && s.token(i+1).Is(lexer.Bracket, "(") && !s.token(i-1).Is(lexer.Operator, ".", "?.") {
			return problemAt(s.offset(token.From), hint)
		}
		if token.From == located.From && strings.HasPrefix(message, "unexpected token") {
			message = s.unexpected(i)
		}
	}
	return problemAt(s.offset(located.From), printable.Text(shorten(message, 200)))
}

var capitalHints = map[string]string{
	"AND": "AND is not an operator; write && or and",
	"OR":  "OR is not an operator; write || or or",
	"NOT": "NOT is not an operator; write ! or not",
	"IN":  "IN is not an operator; write in",
}

func (s *parsed) unexpected(i int) string {
	token, before, after := s.token(i), s.token(i-1), s.token(i+1)
	isWord := token.Is(lexer.Operator, "in", "or", "and", "matches", "contains", "startsWith", "endsWith")
	switch {
	case token.Is(lexer.Identifier) && otherOperators[strings.ToLower(token.Value)] != "":
		return token.Value + " is not an operator; write " + otherOperators[strings.ToLower(token.Value)]
	case token.Is(lexer.Operator, ":") && (after.Is(lexer.String) || after.Is(lexer.Bracket, "(")):
		return `: does not compare; write x == "a", or lower(x) == "a" for any case`
	case token.Is(lexer.Operator, ",") && s.inRoundList(i):
		return `a list has square brackets, as in x in ["a", "b"]`
	case isWord && after.Is(lexer.Bracket, "("):
		return fmt.Sprintf("%s is an operator, not a function; write x %[1]s y", token.Value)
	case isWord:
		return fmt.Sprintf("%s is an operator, and needs a value before it; give a step another name, and read a field as event[%[1]q]", token.Value)
	case token.Is(lexer.Operator, "=") && before.Is(lexer.Operator, "==", "!="):
		return fmt.Sprintf("%s= is not an operator; write %[1]s", before.Value)
	case token.Is(lexer.Operator, "="):
		return "= does not compare; write =="
	case token.Is(lexer.Operator, ">") && before.Is(lexer.Operator, "<"):
		return "<> is not an operator; write !="
	case token.Is(lexer.Operator, "&"):
		return "& is not an operator; write &&"
	case token.Is(lexer.Operator, ".", "#"):
		return token.Value + " stands for an element only in a predicate, as in sum(xs, .amount) or max(map(xs, .amount))"
	}
	return fmt.Sprintf("unexpected %q", token.Value)
}

// otherOperators has what to write for the words of SQL and EQL.
var otherOperators = map[string]string{
	"like":    `startsWith, endsWith, contains, or matches with a regular expression`,
	"regex":   `matches`,
	"is":      `x == nil or x != nil`,
	"between": `1 <= x <= 5`,
}

// inRoundList reports whether token i is a comma after the first value of `in (`.
func (s *parsed) inRoundList(i int) bool {
	first := i - 1
	if s.token(first-1).Is(lexer.Operator, "-") {
		first--
	}
	return s.token(first-1).Is(lexer.Bracket, "(") && s.token(first-2).Is(lexer.Operator, "in")
}

func (s *parsed) leadingZero(i int) string {
	token, comma, before := s.token(i), s.token(i-1), s.token(i-2)
	hint := fmt.Sprintf("a number has no leading zero; an id such as %[1]s is text, so write %[1]q", printable.Short(token.Value))
	if len(token.Value) == 3 && before.Is(lexer.Number) && comma.Is(lexer.Operator, ",") && comma.To == token.From {
		return hint + ", and thousands have no comma, as in 10000 or 10_000"
	}
	return hint
}

var (
	wordBefore = regexp.MustCompile(`[\w.]*$`)
	wordAfter  = regexp.MustCompile(`^@?[\w.]*`)
)

// badWord returns the start of the word at which the lexer has stopped, and what to write in its place if that is known.
func (s *parsed) badWord(at int) (start int, hint string) {
	before, after := wordBefore.FindString(s.source[:at]), wordAfter.FindString(s.source[at:])
	word := before + after
	_, err := quantity.Duration(word)
	switch {
	case err == nil:
		return at - len(before), fmt.Sprintf("a duration is written duration(%q)", printable.Short(word))
	case strings.HasPrefix(after, "@") && before == "":
		name, _, _ := strings.Cut(after, ".")
		return at, fmt.Sprintf("a name cannot start with @; write event[%q], or _time for the event's time", printable.Short(name))
	case strings.HasPrefix(s.source[at:], "~"):
		return at, `~ is not an operator; write x matches "regexp", or lower(x) to compare in any case`
	}
	return at, ""
}
