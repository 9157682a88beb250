package rules

import (
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// ListDefinition is a list or a lookup table, and where it is written.
type ListDefinition struct {
	List *engine.List
	File string
	Line int
}

var listSchema = yamlfile.Schema{Example: "`{list: trusted, values: [a, b]}`", Keys: []string{"list", "description", "values"}}

// isListDocument tells a list from a rule, also where one of its two keys is missing or misspelt.
func isListDocument(entries []yamlfile.Value) bool {
	_, isRule := kindOf(entries)
	return !isRule && (yamlfile.Has(entries, "list") || yamlfile.Has(entries, "values"))
}

// readListDocument reads a list under the given name, or else under its own.
// It returns nil if the list has no good name, and an empty list if its values are bad.
func readListDocument(name string, v yamlfile.Value) *engine.List {
	fields, _ := v.Fields(listSchema)
	if description, found := yamlfile.Find(fields, "description"); found {
		textOrBlank(description)
	}
	if name == "" {
		name = listName(v, fields)
	}
	if name == "" {
		return nil
	}
	values, found := yamlfile.Find(fields, "values")
	if !found {
		v.Report("the list has no values; add `values: [a, b]`, or `values: {key: value}` for a lookup table")
		return placeholder(name)
	}
	return readValues(name, values)
}

func checkListName(name string) error {
	_, err := engine.NewList(name, []byte("[]"))
	return err
}

func listName(document yamlfile.Value, fields []yamlfile.Value) string {
	v, found := yamlfile.Find(fields, "list")
	if !found {
		document.Report("the list has no name; add `list: NAME`")
		return ""
	}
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
		return placeholder(name)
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
	return placeholder(name)
}

// placeholder replaces a bad list, so that the rules that use it are not reported too. It is a table, which also works as a list.
func placeholder(name string) *engine.List {
	list, _ := engine.NewList(name, []byte("{}"))
	return list
}

// overlay returns the lists of base and top. Where both have a name, top wins.
func overlay(base, top []*engine.List) []*engine.List {
	covered := make(map[string]bool, len(top))
	for _, l := range top {
		covered[l.Name()] = true
	}
	return append(slices.DeleteFunc(slices.Clone(base), func(l *engine.List) bool { return covered[l.Name()] }), top...)
}

// lists returns the lists that the set's rules can use.
func (s Set) lists() []*engine.List {
	own := make([]*engine.List, len(s.Lists))
	for i, d := range s.Lists {
		own[i] = d.List
	}
	return overlay(s.options.Lists, own)
}
