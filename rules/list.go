package rules

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/yamlfile"
)

// ListDefinition is a list or a lookup table, and the place where it is written.
type ListDefinition struct {
	List *engine.List
	File string
	Line int
}

var listSchema = yamlfile.Schema{Example: "`{list: trusted, values: [a, b]}`", Keys: []string{"list", "description", "values"}}

// yamlListBudget lets an uploaded list in YAML have some four million values. Each costs 200 bytes to parse.
const yamlListBudget = 32 << 20

// ParseList reads one list or lookup table: a bare array or map, {values: …}, or a list document of that name.
// It is quickest on JSON. The caller bounds the size of data. The error is always [Problems].
func ParseList(name string, data []byte, options Options) (*engine.List, error) {
	if err := checkListName(name); err != nil {
		return nil, Problems{{File: name, Message: err.Error()}}
	}
	fileBytes := options.Limits.withDefaults().FileBytes
	if values, ok := jsonValues(name, data); ok {
		list, err := engine.NewList(name, values)
		if err == nil {
			return list, nil
		}
		if len(data) > fileBytes { // too large to read again only to find the place
			return nil, Problems{{File: name, Message: err.Error()}}
		}
	}
	file := yamlfile.New(name, data, max(fileBytes, yamlListBudget))
	var list *engine.List
	for root := range file.Documents() {
		if list != nil {
			root.Report("a list is one document; remove the --- above and join the two")
		}
		list = readUpload(name, root)
	}
	switch {
	case file.Failed():
		return nil, problemsOf(file)
	case list == nil:
		return nil, Problems{{File: name, Message: "there are no values here; write [a, b], or [] for an empty list"}}
	}
	return list, nil
}

// jsonValues finds the values of an upload in JSON, without building a tree. It leaves doubtful ones to readUpload.
func jsonValues(name string, data []byte) ([]byte, bool) {
	if data = bytes.TrimSpace(data); !json.Valid(data) {
		return nil, false
	}
	if data[0] != '{' {
		return data, true
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, _ = decoder.Token() // valid JSON gives no errors
	members := map[string]json.RawMessage{}
	for decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		if !slices.Contains(listSchema.Keys, key) {
			return data, members["list"] == nil
		}
		var member json.RawMessage
		_ = decoder.Decode(&member)
		members[key] = member
	}
	if members["values"] == nil {
		return data, members["list"] == nil
	}
	given := name
	if members["list"] != nil && json.Unmarshal(members["list"], &given) != nil {
		return nil, false
	}
	return members["values"], given == name
}

func readUpload(name string, root yamlfile.Value) *engine.List {
	if !root.IsMap() {
		return readValues(name, root)
	}
	entries, _ := root.Entries(listSchema.Example)
	_, hasValues := yamlfile.Find(entries, "values")
	given, hasName := yamlfile.Find(entries, "list")
	foreign := slices.ContainsFunc(entries, func(e yamlfile.Value) bool { return !slices.Contains(listSchema.Keys, e.Name()) })
	if foreign || !hasValues && !hasName {
		return readValues(name, root)
	}
	if hasName {
		if text, ok := given.Text(); ok && text != name {
			given.Report("the document is the list %.64q, but is sent as %q; make the names the same, or remove this key", text, name)
		}
	}
	return readListDocument(name, root)
}

// isListDocument tells a list from a rule, also where one of its two keys is missing or misspelt.
func isListDocument(entries []yamlfile.Value) bool {
	has := func(key string) bool { _, found := yamlfile.Find(entries, key); return found }
	return (has("list") || has("values")) && !has("pattern") && !has("window")
}

// readListDocument returns nil if the list has no good name, and an empty one if its values are bad.
func readListDocument(name string, v yamlfile.Value) *engine.List {
	fields, _ := v.Fields(listSchema)
	if description, found := yamlfile.Find(fields, "description"); found {
		textOrBlank(description)
	}
	named, found := yamlfile.Find(fields, "list")
	switch {
	case name != "":
	case !found:
		v.Report("the list has no name; add `list: NAME`")
		return nil
	default:
		if name = listName(named); name == "" {
			return nil
		}
	}
	values, found := yamlfile.Find(fields, "values")
	if !found {
		v.Report("the list has no values; add `values: [a, b]`, or `values: {key: value}` for a lookup table")
		return standIn(name)
	}
	return readValues(name, values)
}

func checkListName(name string) error {
	_, err := engine.NewList(name, []byte("[]"))
	return err
}

func listName(v yamlfile.Value) string {
	name, ok := v.Text()
	if err := checkListName(name); ok && err != nil {
		v.Report("%v", err)
		return ""
	}
	return name
}

func readValues(name string, v yamlfile.Value) *engine.List {
	if !v.IsList() && !v.IsMap() {
		v.Report("write the values as a list, [a, b], or as a map for a lookup table, {key: value}")
		return standIn(name)
	}
	list, err := engine.NewList(name, v.AppendJSON(nil))
	if err == nil {
		return list
	}
	nested := func(item yamlfile.Value) bool { return item.IsList() || item.IsMap() }
	if items := v.DataItems(); v.IsList() && slices.ContainsFunc(items, nested) {
		items[slices.IndexFunc(items, nested)].Report("a list holds texts and numbers; put this value in quotes, or for a lookup table write `key: value` without dashes")
	} else {
		v.Report("%v", err)
	}
	return standIn(name)
}

// standIn takes the place of a bad list, so that the rules which use it are not reported too. A table serves every use.
func standIn(name string) *engine.List {
	list, _ := engine.NewList(name, []byte("{}"))
	return list
}

// overlay returns the lists of both, with those of top in place of others of the same name.
func overlay(base, top []*engine.List) []*engine.List {
	hidden := func(l *engine.List) bool {
		return slices.ContainsFunc(top, func(other *engine.List) bool { return other.Name() == l.Name() })
	}
	return append(slices.DeleteFunc(slices.Clone(base), hidden), top...)
}

// lists returns the lists that the set's rules can use.
func (s Set) lists() []*engine.List {
	own := make([]*engine.List, len(s.Lists))
	for i, d := range s.Lists {
		own[i] = d.List
	}
	return overlay(s.options.Lists, own)
}
