package cond

import (
	"regexp"
	"strings"

	"github.com/expr-lang/expr/parser/lexer"
)

// This file finds strings in which a backslash was meant as itself, as in a Windows path or a regular expression.

const controlLetters, controlCharacters = "abfvtnr", "\a\b\f\v\t\n\r"

var (
	controlNames = [...]string{"a bell", "a backspace", "a form feed", "a vertical tab", "a tab", "a line break", "a carriage return"}
	drive        = regexp.MustCompile(`^.[A-Za-z]:[\\\x07-\x0d]`)
	// driveInRegexp finds a Windows path whose first backslash is single.
	driveInRegexp = regexp.MustCompile(`^(\(\?i\))?\^?[A-Za-z]:\\[A-Za-z]{2}`)
	unescaped     = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`,
		"\a", `\a`, "\b", `\b`, "\f", `\f`, "\v", `\v`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
)

// inBackticks returns a string, which has its quotes, with each backslash as itself.
func inBackticks(written string) string {
	return "`" + shorten(unescaped.Replace(written[1:len(written)-1]), 100) + "`"
}

func (r *reviewer) backslashes(s *parsed) {
	for i, token := range s.tokens {
		if !token.Is(lexer.String) || !strings.ContainsAny(token.Value, controlCharacters) {
			continue
		}
		written := s.source[s.offset(token.From):s.offset(token.To)]
		// A tab or a line break means the same in a regular expression, and is likely meant in a text that is being joined.
		meant := !drive.MatchString(written) && (s.token(i-1).Is(lexer.Operator, "matches", "+") || s.token(i+1).Is(lexer.Operator, "+"))
		switch at, which := suspectControl(written, meant); {
		case at < 0:
		case written[at] == '\\':
			r.warn(s.offset(token.From)+at, `the backslash in \%c makes %s, which is a control character; to keep backslashes, write the text in backticks: %s`,
				controlLetters[which], controlNames[which], inBackticks(written))
		default:
			r.warn(s.offset(token.From), `the text holds %s, which is a control character; if double quotes around the expression have made it of \%c, `+
				"put the expression in single quotes and the text in backticks: %s", controlNames[which], controlLetters[which], inBackticks(written))
		}
	}
}

// suspectControl returns where a string has a control character that is unlikely to be meant, or -1, and its index in
// controlLetters. A tab or a line break is one only if it begins a word, and not if spacesMeant.
func suspectControl(written string, spacesMeant bool) (at, which int) {
	for at := 1; at < len(written)-1; at++ {
		start, which := at, strings.IndexByte(controlCharacters, written[at])
		if written[at] == '\\' && written[0] != '`' {
			at++
			which = strings.IndexByte(controlLetters, written[at])
		} else if which >= 0 && written[at] == '\n' { // a text in backticks may have several lines
			continue
		}
		next := written[min(at+1, len(written)-1)]
		if isSpace := which >= strings.IndexByte(controlLetters, 't'); which >= 0 && (!isSpace || !spacesMeant && (next >= 'a' && next <= 'z' || drive.MatchString(written))) {
			return start, which
		}
	}
	return -1, 0
}

// stringAround returns the string in straight quotes that holds a byte of the source, with its quotes, or "".
func stringAround(source string, offset int) string {
	for _, span := range quoted.FindAllStringIndex(source, -1) {
		if span[0] <= offset && offset <= span[1] && source[span[0]] != '`' {
			return source[span[0]:span[1]]
		}
	}
	return ""
}

var quoted = regexp.MustCompile("`[^`]*`" + `|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`)
