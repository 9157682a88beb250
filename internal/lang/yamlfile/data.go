package yamlfile

import (
	"encoding/json"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// AppendJSON appends the value as JSON. An unquoted scalar is a number only if JSON would read it as a number.
// So 007, 0x1F, +49 and 2024-01-01 are strings. Numbers keep their digits, and are never rounded.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.isTagged():
		v.Report("%s", tagHint)
		return append(dst, "null"...)
	case v.IsMap():
		return AppendObject(dst, v.entries())
	case v.IsList():
		dst = append(dst, '[')
		for i, item := range v.DataItems() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.AppendJSON(dst)
		}
		return append(dst, ']')
	}
	return v.appendScalar(dst)
}

// AppendObject appends some of a map's entries as a JSON object.
func AppendObject(dst []byte, entries []Value) []byte {
	dst = append(dst, '{')
	for i, e := range entries {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = e.AppendJSON(append(appendString(dst, e.name), ':'))
	}
	return append(dst, '}')
}

// DataItems returns a list's values. Unlike Items it expects no expressions, so O'Brien opens no quote.
func (v Value) DataItems() []Value {
	items := make([]Value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child(n, nil, v.name)
	}
	return items
}

func (v Value) appendScalar(dst []byte) []byte {
	text := v.node.Value
	switch {
	case v.node.Style&^yaml.TaggedStyle != 0 || v.node.Style != 0 && v.node.Tag == "!!str":
	case v.node.Tag == "!!null":
		if v.lacksColon() {
			v.ReportKey("%s", strayHint)
		}
		return append(dst, "null"...)
	case v.node.Tag == "!!bool" && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return append(dst, strings.ToLower(text)...)
	case isJSONNumber(text) && !overflows(text):
		return append(dst, text...)
	case inCurlyQuotes(text):
		v.Report("%s", curlyHint)
	}
	return appendString(dst, text)
}

func isJSONNumber(text string) bool {
	return text != "" && strings.ContainsAny(text[:1], "-0123456789") && json.Valid([]byte(text))
}

// overflows reports whether a number is an integer beyond 64 bits. Such a number is an id, whose last digits a float would lose.
func overflows(number string) bool {
	_, signed := strconv.ParseInt(number, 10, 64)
	_, unsigned := strconv.ParseUint(number, 10, 64)
	return signed != nil && unsigned != nil && !strings.ContainsAny(number, ".eE")
}

func appendString(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(dst, quoted...)
}
