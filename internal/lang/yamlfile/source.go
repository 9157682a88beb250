package yamlfile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Sources returns the text of each of the Items of a document's root as a stand-alone document, comments included.
// The text is the author's own, unless the item depends on its surroundings, as with an alias. Then it is generated.
func (v Value) Sources() []string {
	if !v.IsList() {
		return []string{trimBlankLines(v.doc.text)}
	}
	var texts []string
	if v.doc.isJSON {
		texts = v.jsonItems()
	} else if v.node.Style&yaml.FlowStyle == 0 {
		texts = v.blockItems()
	}
	sources := make([]string, len(v.node.Content))
	for i, item := range v.node.Content {
		if len(texts) == len(sources) && !usesOuterAnchor(item, map[*yaml.Node]bool{}) {
			sources[i] = texts[i]
		} else {
			sources[i] = rewrite(item)
		}
	}
	return sources
}

func trimBlankLines(text string) string {
	content := len(text) - len(strings.TrimLeft(text, " \n"))
	text = text[strings.LastIndexByte(text[:content], '\n')+1:]
	if strings.Contains(text, "|+") || strings.Contains(text, ">+") {
		return text // such a scalar keeps the blank lines after it
	}
	for strings.HasSuffix(text, "\n\n") {
		text = text[:len(text)-1]
	}
	return text
}

func (v Value) jsonItems() []string {
	var items []json.RawMessage
	_ = json.Unmarshal([]byte(v.doc.text), &items) // the document is a valid JSON array
	texts := make([]string, len(items))
	for i, item := range items {
		lines := strings.Split(string(item), "\n")
		last := lines[len(lines)-1]
		margin := last[:len(last)-len(strings.TrimLeft(last, " \t"))]
		texts[i] = strings.ReplaceAll(string(item), "\n"+margin, "\n") + "\n"
	}
	return texts
}

// blockItems cuts a list at its dashes. An item includes the comments above it that are indented no further than its dash.
// It returns nil if cutting would change what an item means.
func (v Value) blockItems() []string {
	lines := slices.Collect(strings.Lines(v.doc.text))
	dash := v.start().column - 1
	var starts, dashLines []int
	for i, line := range lines {
		if indentOf(line) != dash || !strings.HasPrefix(line[dash:], "- ") && line[dash:] != "-\n" {
			continue
		}
		start, first := i, len(starts) == 0
		for start > 0 && isComment(lines[start-1]) && (first || indentOf(lines[start-1]) <= dash) ||
			start > 0 && start < i && first && lines[start-1] == "\n" {
			start--
		}
		starts, dashLines = append(starts, start), append(dashLines, i)
		lines[i] = line[:dash] + " " + line[dash+1:]
	}
	if len(starts) != len(v.node.Content) {
		return nil
	}
	starts = append(starts, len(lines))
	texts := make([]string, len(dashLines))
	for i, item := range v.node.Content {
		if item.Line <= dashLines[i] || item.Line > starts[i+1] {
			return nil
		}
		texts[i] = outdent(lines[starts[i]:starts[i+1]], indentOf(lines[item.Line-1]))
	}
	return texts
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "#") }

// outdent removes a margin, or as much of it as every line but the comments and blank ones has.
func outdent(lines []string, margin int) string {
	for _, line := range lines {
		if content := strings.TrimLeft(line, " "); documentMarker(content) != "" || strings.HasPrefix(content, "%") {
			margin = min(margin, max(indentOf(line)-1, 0))
		} else if !isComment(line) && strings.TrimSpace(line) != "" {
			margin = min(margin, indentOf(line))
		}
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(line[min(margin, indentOf(line)):])
	}
	return trimBlankLines(b.String())
}

func usesOuterAnchor(n *yaml.Node, inner map[*yaml.Node]bool) bool {
	if n.Kind == yaml.AliasNode {
		return !inner[n.Alias]
	}
	if n.Anchor != "" {
		inner[n] = true
	}
	return slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return usesOuterAnchor(child, inner) })
}

// rewrite writes a value in block style, with each alias replaced by what it stands for.
// yaml.v3's encoder is not used: it writes comments in flow collections, and some block scalars, so that they do not read back.
func rewrite(n *yaml.Node) string {
	var w writer
	w.comment(n.HeadComment, "")
	w.block(resolve(n), "", "")
	w.comment(n.LineComment, "")
	w.comment(n.FootComment, "")
	return w.String()
}

// longestPlainKey is within the 1,024 characters that YAML allows a key without a question mark.
const longestPlainKey = 1000

type writer struct{ strings.Builder }

func (w *writer) comment(text, indent string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" {
			w.WriteString(indent + line + "\n")
		}
	}
}

// block writes a list or a map. Its first line starts with lead, and its other lines with indent.
func (w *writer) block(n *yaml.Node, lead, indent string) {
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			w.entry(lead+"-", indent, item, item)
			lead = indent
		}
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := cmp.Or(inline(resolve(pair[0])), "''")
		if len(key) > longestPlainKey {
			key = "? " + key + "\n" + indent
		}
		w.entry(lead+key+":", indent, pair[0], pair[1])
		lead = indent
	}
}

// entry writes a map's key and value, or a list's item. For an item, key and written are the same node.
func (w *writer) entry(lead, indent string, key, written *yaml.Node) {
	value, trailing := resolve(written), written.LineComment
	if key != written {
		trailing = key.LineComment + " " + trailing
		w.comment(written.HeadComment, indent)
	}
	trailing = strings.Join(strings.Fields(trailing), " ")
	if trailing != "" {
		trailing = " " + trailing
	}
	w.comment(key.HeadComment, indent)
	switch {
	case len(value.Content) == 0:
		w.WriteString(lead + " " + inline(value) + trailing + "\n")
	case key == written && trailing == "":
		w.block(value, lead+" ", indent+"  ")
	default:
		w.WriteString(lead + trailing + "\n")
		w.block(value, indent+"  ", indent+"  ")
	}
	if key != written {
		w.comment(written.FootComment, indent)
	}
	w.comment(key.FootComment, indent)
}

// inline writes a scalar or an empty collection.
func inline(n *yaml.Node) string {
	oneLine := !strings.ContainsFunc(n.Value, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case n.Kind == yaml.SequenceNode:
		return "[]"
	case n.Kind == yaml.MappingNode:
		return "{}"
	case n.Tag == "!!merge":
		return "<<"
	case n.Style == 0 && oneLine && n.Value != "-" && !strings.HasSuffix(n.Value, ":") && (n.Value != "" || n.Tag == "!!null"):
		return n.Value
	case n.Style != yaml.DoubleQuotedStyle && oneLine:
		return "'" + strings.ReplaceAll(n.Value, "'", "''") + "'"
	}
	return strconv.Quote(n.Value)
}
