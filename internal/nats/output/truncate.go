package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// truncate returns a record of at most limit bytes. A larger record keeps its small fields whole,
// the start of long texts and both ends of long lists, and is marked.
func truncate(record []byte, limit int) []byte {
	if len(record) <= limit {
		return record
	}
	const mark = `"truncated":true}`
	kept := cutObject(record, limit-len(mark))
	if len(kept) <= len("{}") {
		return []byte("{" + mark)
	}
	return slices.Concat(kept[:len(kept)-1], []byte(","+mark))
}

// cut returns what of a JSON value fits in room, or nil if nothing does.
func cut(value []byte, room int) []byte {
	switch {
	case len(value) <= room:
		return value
	case room < len("{}"):
		return nil
	case value[0] == '"':
		return cutText(value, room)
	case value[0] == '[':
		return cutList(value, room)
	case value[0] == '{':
		return cutObject(value, room)
	}
	return nil
}

func cutText(text []byte, room int) []byte {
	for end := room - 1; end > 0; end-- {
		if !utf8.RuneStart(text[end]) {
			continue
		}
		if kept := slices.Concat(text[:end], []byte(`"`)); json.Valid(kept) { // not in the middle of an escape
			return kept
		}
	}
	return nil
}

func cutList(list []byte, room int) []byte {
	var items []json.RawMessage
	if json.Unmarshal(list, &items) != nil {
		return nil
	}
	room -= len("[]")
	kept := make([][]byte, len(items))
	for n := range items {
		i := n / 2 // the first, the last, the second, and so on
		if n%2 == 1 {
			i = len(items) - 1 - i
		}
		share := room - len(",")
		if n >= 2 && len(items[i]) > share { // only the two ends are worth keeping in part
			break
		}
		if n == 0 && len(items) > 1 {
			share = room/2 - len(",")
		}
		kept[i] = cut(items[i], share)
		room -= len(kept[i]) + len(",")
	}
	return enclose("[", kept, "]")
}

// cutObject gives each member an equal share of the room, and the larger ones what the smaller leave over.
func cutObject(object []byte, room int) []byte {
	members := membersOf(object)
	kept := make([][]byte, len(members))
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(len(a.value), len(b.value)) })
	room -= len("{}")
	for n, m := range members {
		if value := cut(m.value, room/(len(members)-n)-len(m.name)-len(":,")); value != nil {
			kept[m.index] = slices.Concat(m.name, []byte(":"), value)
			room -= len(kept[m.index]) + len(",")
		}
	}
	return enclose("{", kept, "}")
}

type member struct {
	index int
	name  []byte // in its quotes
	value json.RawMessage
}

// membersOf returns an object's members in order, as far as they can be read.
func membersOf(object []byte) []member {
	var members []member
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return nil
	}
	for decoder.More() {
		start := decoder.InputOffset()
		if _, err := decoder.Token(); err != nil {
			break
		}
		m := member{index: len(members), name: bytes.TrimLeft(object[start:decoder.InputOffset()], ", \t\r\n")}
		if decoder.Decode(&m.value) != nil {
			break
		}
		members = append(members, m)
	}
	return members
}

func enclose(opening string, parts [][]byte, closing string) []byte {
	parts = slices.DeleteFunc(parts, func(part []byte) bool { return part == nil })
	return slices.Concat([]byte(opening), bytes.Join(parts, []byte(",")), []byte(closing))
}
