package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/charset"
)

// bytesForEntry sets the limit on entries: one for so many bytes of the limit on a list's size. An entry takes about 150 bytes to load.
const bytesForEntry = 32

// ParseList reads one list or lookup table: a bare array or map, {values: …}, or a list document of that name.
// JSON may be as large as [Limits.ListBytes]. YAML takes far more memory, and is held to the limits of a rule file.
// The error is always [Problems].
func ParseList(name string, data []byte, options Options) (*engine.List, error) {
	refuse := func(format string, args ...any) (*engine.List, error) {
		return nil, Problems{{File: name, Message: fmt.Sprintf(format, args...)}}
	}
	limits := options.Limits.withDefaults()
	if err := checkListName(name); err != nil {
		return refuse("%v", err)
	}
	if len(data) > limits.ListBytes {
		return refuse("the list is over the limit of %d bytes; split it, or raise limits.listBytes", limits.ListBytes)
	}
	large := len(data) > limits.FileBytes
	text := bytes.TrimSpace(bytes.TrimPrefix(data, []byte(charset.BOM)))
	if !json.Valid(text) {
		if large {
			return refuse("this is not JSON in UTF-8, and YAML is limited to %d bytes; %s", limits.FileBytes, sendJSON)
		}
		return parseYAMLList(name, data, limits)
	}
	values, found := jsonValues(name, text)
	if most := max(limits.ListBytes, DefaultLimits().ListBytes) / bytesForEntry; found && hasMoreEntries(values, most) {
		return refuse("the list has over %d entries; split it, or raise limits.listBytes", most)
	}
	err := fmt.Errorf(`send the values alone, or as {"list": %q, "values": …}`, name)
	if found {
		var list *engine.List
		list, err = engine.NewList(name, values)
		if err == nil {
			return list, nil
		}
	}
	if large {
		return refuse("%v", err)
	}
	return parseYAMLList(name, data, limits) // slower, but finds the problem's position
}

const sendJSON = "send the list as JSON, or raise limits.ruleFileBytes"

// hasMoreEntries reports whether valid JSON is an array or an object with more than so many entries.
func hasMoreEntries(values []byte, most int) bool {
	if bytes.Count(values, []byte(",")) < most {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(values))
	open, _ := decoder.Token() // valid JSON gives no errors
	var entry json.RawMessage
	for range most {
		if !decoder.More() {
			return false
		}
		if open == json.Delim('{') {
			_, _ = decoder.Token()
		}
		_ = decoder.Decode(&entry)
	}
	return decoder.More()
}

func parseYAMLList(name string, data []byte, limits Limits) (*engine.List, error) {
	file := yamlfile.New(name, data, yamlfile.NewBudget(limits.FileBytes, sendJSON))
	var list *engine.List
	for root := range file.Documents() {
		if list != nil {
			root.Report("a list is one document; remove the --- above and join the two")
		}
		list = readUpload(name, root)
	}
	switch {
	case file.Failed():
		return nil, file.Problems()
	case list == nil:
		return nil, Problems{{File: name, Message: "there are no values here; write [a, b], or [] for an empty list"}}
	}
	return list, nil
}

// jsonValues finds the values of an upload that is valid JSON, without building a tree. It leaves unclear cases to readUpload.
func jsonValues(name string, data []byte) ([]byte, bool) {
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
	given, hasName := yamlfile.Find(entries, "list")
	foreign := slices.ContainsFunc(entries, func(e yamlfile.Value) bool { return !slices.Contains(listSchema.Keys, e.Name()) })
	if foreign || !yamlfile.Has(entries, "values") && !hasName {
		return readValues(name, root)
	}
	if hasName {
		if text, ok := given.Text(); ok && text != name {
			given.Report("the document is the list %.64q, but is sent as %q; make the names the same, or remove this key", text, name)
		}
	}
	return readListDocument(name, root)
}
