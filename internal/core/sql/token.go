package sql

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // a name in backticks or double quotes
	textToken
	numberToken
	symbolToken
	unclosedToken // a quote or a comment that never ends
)

type token struct {
	At
	end  int
	kind tokenKind
	// text has no quotes. upper is what a keyword or a symbol is compared with, and is empty for other kinds.
	text, upper string
}

// reserved are the words that are a name only in quotes. They are few, since events choose the names of columns.
var reserved = map[string]bool{
	"SELECT": true, "FROM": true, "WHERE": true, "HAVING": true, "AS": true, "AND": true, "OR": true, "NOT": true, "IS": true, "IN": true,
	"LIKE": true, "BETWEEN": true, "CASE": true, "WHEN": true, "THEN": true, "ELSE": true, "NULL": true, "TRUE": true, "FALSE": true,
	"DISTINCT": true, "JOIN": true, "UNION": true, "WITH": true,
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// scan returns the first token at or after an offset.
func scan(source string, at int) token {
	at = skipBlank(source, at)
	rest := source[at:]
	t, length := token{At: At(at), kind: symbolToken}, 0
	first, width := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		t.kind = endToken
	case strings.HasPrefix(rest, "/*"):
		t.kind, length = unclosedToken, len("/*")
	case first == '\'' || first == '"' || first == '`':
		return scanQuoted(source, at)
	case isDigit(rest[0]) || len(rest) > 1 && first == '.' && isDigit(rest[1]):
		t.kind, length = numberToken, numberLength(rest)
	case isNameRune(first):
		t.kind, length = wordToken, len(rest)-len(strings.TrimLeftFunc(rest, isNameRune))
	default:
		length = width
		for _, symbol := range [...]string{"<=", ">=", "<>", "!=", "||", "=>", "{-", "-}", "==", "&&", "::"} {
			if strings.HasPrefix(rest, symbol) {
				length = len(symbol)
			}
		}
	}
	t.text, t.end = rest[:length], at+length
	if t.kind == wordToken || t.kind == symbolToken {
		t.upper = strings.ToUpper(t.text)
	}
	return t
}

// skipBlank passes white space and whole comments.
func skipBlank(source string, at int) int {
	for {
		rest := strings.TrimLeftFunc(source[at:], unicode.IsSpace)
		switch {
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		default:
			return len(source) - len(rest)
		}
		at = len(source) - len(rest)
	}
}

// scanQuoted reads up to the closing quote. A doubled one stands for itself.
func scanQuoted(source string, at int) token {
	mark := source[at : at+1]
	for end := at + 1; ; end++ {
		length := strings.Index(source[end:], mark)
		if length < 0 {
			return token{At: At(at), end: len(source), kind: unclosedToken, text: mark}
		}
		end += length + 1
		if !strings.HasPrefix(source[end:], mark) {
			t := token{At: At(at), end: end, kind: quotedToken, text: strings.ReplaceAll(source[at+1:end-1], mark+mark, mark)}
			if mark == "'" {
				t.kind = textToken
			}
			return t
		}
	}
}

// numberLength includes letters that follow at once, so that 5m is one bad number and not 5 with an alias.
func numberLength(text string) (length int) {
	for ; length < len(text); length++ {
		b := text[length]
		sign := (b == '+' || b == '-') && text[length-1]|0x20 == 'e'
		if !sign && b != '.' && (b >= utf8.RuneSelf || !isNameRune(rune(b))) {
			break
		}
	}
	return length
}

// Mentions reports whether a name is among the words of a query.
func Mentions(source, name string) bool {
	for t := scan(source, 0); t.kind != endToken && t.kind != unclosedToken; t = scan(source, t.end) {
		if t.text == name && t.kind != textToken {
			return true
		}
	}
	return false
}
