package yamlfile

import "strings"

const strayHint = "this is not `key: value`; put a space after the colon, or if a comma cut a value short, put that value in quotes"

// Expression is Text for an expression. It reports a value that YAML has cut short at a #, or that has curly quotes.
func (v Value) Expression() (string, bool) {
	text, ok := v.Text()
	if !ok {
		return "", false
	}
	switch open, curlyAt := scanExpression(text); {
	case curlyAt >= 0:
		v.MarkFaulty()
		v.ReportInside(curlyAt, v.name+": "+curlyHint)
	case open && v.isPlain() && v.nextCharacter() == '#':
		v.Report("%s is cut short where ` #` starts a YAML comment; put the whole value in single quotes", v.name)
	default:
		return strings.TrimSpace(text), true
	}
	return "", false
}

// ReportInExpression adds a problem at a byte of what Expression returned.
func (v Value) ReportInExpression(offset int, message string) {
	if offset > 0 {
		offset += strings.Index(v.node.Value, strings.TrimSpace(v.node.Value))
	}
	v.ReportInside(offset, message)
}

// dropCutPieces finds values that YAML has cut at a comma, as in {n: f(a, b)}. It reports the first piece and drops the others.
func dropCutPieces(values []Value) []Value {
	kept := values[:0]
	for i := 0; i < len(values) && !values[i].doc.file.overflow; i++ {
		v := values[i]
		kept = append(kept, v)
		if !v.inFlow || !v.isPlain() {
			continue
		}
		if pieces := countPieces(v.node.Value, values[i+1:]); pieces > 0 {
			v.Report("%s is cut short at a comma, which ends a value inside { } or [ ]; put the whole value in single quotes", v.name)
			i += pieces
		}
	}
	return kept
}

// countPieces returns how many of the next values it takes to close an expression, or 0 if it is not open or they do not close it.
func countPieces(text string, next []Value) int {
	const mostPieces = 16
	if open, _ := scanExpression(text); !open {
		return 0
	}
	for i, v := range next[:min(len(next), mostPieces)] {
		piece := v.node
		if v.key != nil {
			piece = v.key
			if !v.isEmpty() {
				break
			}
		}
		text += "," + piece.Value
		if open, _ := scanExpression(text); !open {
			return i + 1
		}
	}
	return 0
}

// scanExpression reports whether a bracket or a quote is left open, and finds the first curly quote outside straight ones, or -1.
func scanExpression(text string) (open bool, curlyAt int) {
	curlyAt = -1
	var quote rune
	depth, escaped := 0, false
	for i, r := range text {
		switch {
		case escaped:
			escaped = false
		case quote != 0:
			escaped = r == '\\' && quote != '`'
			if r == quote {
				quote = 0
			}
		case strings.ContainsRune("\"'`", r):
			quote = r
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth--
		case curlyAt < 0 && strings.ContainsRune(curlyQuotes, r):
			curlyAt = i
		}
	}
	return depth > 0 || quote != 0, curlyAt
}
