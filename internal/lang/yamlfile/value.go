package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// Value is a scalar, a list or a map, with aliases followed. A method that expects another form reports a problem.
type Value struct {
	doc    *document
	node   *yaml.Node
	key    *yaml.Node // nil unless the value is an entry of a map
	name   string     // its key, or that of the list that it is in
	inFlow bool       // it stands inside { } or [ ]
}

func (v Value) child(node, key *yaml.Node, name string) Value {
	return Value{doc: v.doc, node: resolve(node), key: key, name: name, inFlow: v.node.Style&yaml.FlowStyle != 0}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Name returns the key that the value stands under.
func (v Value) Name() string { return v.name }

// Line returns the line of the file on which the value starts.
func (v Value) Line() int { return v.doc.firstLine + v.node.Line - 1 }

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return v.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return v.node.Kind == yaml.SequenceNode }

func (v Value) isPlain() bool { return v.node.Kind == yaml.ScalarNode && v.node.Style == 0 }

func (v Value) isEmpty() bool { return v.isPlain() && v.node.Tag == "!!null" && !v.isTagged() }

// isTagged reports whether YAML took a leading ! for a tag, as in `!ok`. For `! ok` only the source text shows it.
func (v Value) isTagged() bool {
	if v.node.Style&yaml.TaggedStyle != 0 {
		return !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq"}, v.node.Tag)
	}
	if v.doc.isJSON {
		return false
	}
	rest := v.doc.rest(v.start())
	return len(rest) > 0 && rest[0] == '!' && (v.node.Kind == yaml.ScalarNode || v.node.Style&yaml.FlowStyle != 0)
}

// Report adds a problem at the value, and marks the value as faulty.
func (v Value) Report(format string, args ...any) {
	v.MarkFaulty()
	v.doc.report(positionOf(v.node), fmt.Sprintf(format, args...))
}

// Place returns a problem at the value that has no message yet, for a warning that can only be given later.
func (v Value) Place() Problem {
	return Problem{File: v.doc.file.name, Line: v.Line(), Column: positionOf(v.node).column}
}

// ReportKey adds a problem at the value's key.
func (v Value) ReportKey(format string, args ...any) {
	v.doc.report(positionOf(cmp.Or(v.key, v.node)), fmt.Sprintf(format, args...))
}

// MarkFaulty marks the value as faulty without a report, because a problem inside it has been reported.
func (v Value) MarkFaulty() { v.doc.faulty[v.node] = true }

// Faulty reports whether a problem with this very value has been reported.
func (v Value) Faulty() bool { return v.doc.faulty[v.node] }

// Text returns a scalar as it is written, whatever type YAML would give it. It is never blank.
func (v Value) Text() (string, bool) {
	switch {
	case v.Faulty():
	case v.isTagged():
		v.Report("%s: %s", v.name, tagHint)
	case v.node.Kind != yaml.ScalarNode:
		v.Report("%s takes one value here, not a list or a map; if the brackets or the colon belong to it, put it in single quotes", v.name)
	case v.isEmpty() && v.lacksColon():
		v.MarkFaulty()
		v.ReportKey("%s", strayHint)
	case v.isEmpty() || strings.TrimSpace(v.node.Value) == "":
		v.Report("%s has no value; write one, or remove it", v.name)
	case v.isPlain() && inCurlyQuotes(v.node.Value):
		v.Report("%s: %s", v.name, curlyHint)
	default:
		return v.node.Value, true
	}
	return "", false
}

// IsBlank reports whether the value is null or an empty text.
func (v Value) IsBlank() bool {
	return v.isEmpty() && !v.lacksColon() || v.node.Kind == yaml.ScalarNode && v.node.Style != 0 && !v.isTagged() && strings.TrimSpace(v.node.Value) == ""
}

func inCurlyQuotes(text string) bool {
	first, size := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text[size:])
	return strings.ContainsRune(curlyQuotes, first) && strings.ContainsRune(curlyQuotes, last)
}

// Items returns a list's values. Any other value counts as a list of itself.
func (v Value) Items() []Value {
	if !v.IsList() {
		return []Value{v}
	}
	if v.isTagged() {
		v.Report("%s", tagHint)
		return nil
	}
	return dropCutPieces(v.DataItems())
}

// ParseBool reads true and false, and the words that YAML 1.1 has for them.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
