package yamlfile

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/cepd/cepd/internal/text/suggest"
)

// Entries returns a map's values in the order written, each under its Name, with merges (<<) done.
// If the value is no map, it reports that with the example. Null counts as an empty map.
func (v Value) Entries(example string) ([]Value, bool) {
	switch {
	case v.isTagged():
		v.Report("%s", tagHint)
	case v.IsMap():
		return v.entries(), true
	case v.isEmpty():
		return nil, true
	default:
		v.Report("expected keys with values, as in %s", example)
	}
	return nil, false
}

func (v Value) entries() []Value {
	if entries, known := v.doc.merged[v.node]; known {
		return entries
	}
	entries := v.ownEntries()
	if slices.ContainsFunc(entries, Value.isMerge) {
		entries = withMerges(entries)
	}
	if v.node.Anchor != "" {
		v.doc.merged[v.node] = entries
	}
	return entries
}

func (v Value) isMerge() bool { return v.key.Tag == "!!merge" }

// withMerges replaces each merge key by the entries that it brings in.
func withMerges(own []Value) []Value {
	taken := make(map[string]bool, len(own))
	for _, e := range own {
		taken[e.name] = true
	}
	entries := make([]Value, 0, len(own))
	for _, e := range own {
		if !e.isMerge() {
			entries = append(entries, e)
			continue
		}
		for _, inherited := range e.mergedEntries() {
			if !taken[inherited.name] {
				taken[inherited.name] = true
				entries = append(entries, inherited)
			}
		}
	}
	return entries
}

func (v Value) ownEntries() []Value {
	written := make([]Value, 0, len(v.node.Content)/2)
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.child(pair[0], nil, "")
		switch {
		case key.node.Kind != yaml.ScalarNode:
			key.Report("a key must be a name, not a list or a map")
		case key.isTagged() && key.node.Tag != "!!merge":
			key.Report("%s", tagHint)
		default:
			written = append(written, v.child(pair[1], key.node, key.node.Value))
		}
	}
	firstLines := make(map[string]int, len(written))
	return slices.DeleteFunc(dropCutPieces(written), func(e Value) bool {
		line, repeated := firstLines[e.name]
		switch {
		case !repeated:
			firstLines[e.name] = v.doc.firstLine + e.key.Line - 1
		case e.lacksColon():
			e.ReportKey("%s", strayHint)
		default:
			e.ReportKey("duplicate key %q, first written on line %d; keep one", e.name, line)
		}
		return repeated
	})
}

// mergedEntries returns what the value of a merge key brings in, in order of precedence.
func (v Value) mergedEntries() []Value {
	var entries []Value
	for _, source := range v.Items() {
		if source.IsMap() {
			entries = append(entries, source.entries()...)
		} else {
			v.ReportKey("<< merges a map or a list of maps; write `<<: *ANCHOR`")
		}
	}
	return entries
}

// Schema lists the keys that a map may have.
type Schema struct {
	// Example shows such a map, for the message about a value that is none.
	Example string
	Keys    []string
	// Refused holds keys that are known but not allowed, each with the message that says why.
	Refused map[string]string
}

// Fields is Entries for a map with fixed keys; it reports the others.
// A misspelt key is returned under its right name, so that its value is checked and the key is not also reported missing.
func (v Value) Fields(schema Schema) ([]Value, bool) {
	entries, ok := v.Entries(schema.Example)
	fields := make([]Value, 0, len(entries))
	for _, e := range entries {
		if slices.Contains(schema.Keys, e.name) {
			fields = append(fields, e)
		} else if !v.doc.file.overflow {
			e.name = e.reportUnknown(schema)
			if e.name != "" && !Has(entries, e.name) && !Has(fields, e.name) {
				fields = append(fields, e)
			}
		}
	}
	return fields, ok
}

// Find returns the entry with that name.
func Find(entries []Value, name string) (Value, bool) {
	if i := slices.IndexFunc(entries, func(e Value) bool { return e.name == name }); i >= 0 {
		return entries[i], true
	}
	return Value{}, false
}

// Has reports whether there is an entry with that name.
func Has(entries []Value, name string) bool {
	_, found := Find(entries, name)
	return found
}

// reportUnknown reports a key that the schema lacks, and returns the key that was probably meant, if any.
func (v Value) reportUnknown(schema Schema) string {
	if why, refused := schema.Refused[v.name]; refused {
		v.ReportKey("%s", why)
		return ""
	}
	if v.lacksColon() { // it may be the tail of a secret, so it is not repeated
		v.ReportKey("%s", strayHint)
		return ""
	}
	meant := suggest.Nearest(v.name, schema.Keys)
	switch {
	case strings.ContainsAny(v.name, curlyQuotes):
		v.ReportKey("%s", curlyHint)
	case strings.ContainsRune(v.name, '\u00A0'):
		v.ReportKey("%s", spaceHint)
	case meant != "":
		v.ReportKey("unknown key %.64q; did you mean %s?", v.name, meant)
	default:
		v.ReportKey("unknown key %.64q; the keys here are %s", v.name, strings.Join(schema.Keys, ", "))
	}
	return meant
}
