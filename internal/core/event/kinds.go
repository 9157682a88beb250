package event

// Expectation is a field with the kinds that it should have, a bit for each. Nil is always expected.
type Expectation struct {
	Field *Field
	Kinds uint16
}

// Unexpected returns the index of the first expectation that the event fails, with the field's kind, or -1.
// It decodes no text, so a scanned field takes about a nanosecond.
func (e *Event) Unexpected(expected []Expectation) (int, Kind) {
	slots := e.text[:e.rawStart()]
	for i, x := range expected {
		// Of the tags that are no kinds, only tagMissing passes without a closer look.
		passing := uint32(uint8(x.Kinds)) | 1<<tagNull | 1<<tagMissing
		if at := uint(headerSize + x.Field.slot*slotSize); at >= uint(len(slots)) || passing>>(slots[at]%32)&1 == 0 {
			return e.unexpectedFrom(i, expected)
		}
	}
	return -1, Nil
}

func (e *Event) unexpectedFrom(first int, expected []Expectation) (int, Kind) {
	rawStart := e.rawStart()
	for i, x := range expected[first:] {
		at, tag := headerSize+x.Field.slot*slotSize, tagUnscanned
		if at < rawStart {
			tag = slotTag(e.text[at])
		}
		kind := Kind(tag)
		switch {
		case tag <= tagObject:
		case tag == tagMissing:
			continue
		case tag == tagLiteral && e.text[rawStart+int(uint32(load(e.text, at+1)))] == '"':
			kind = String
		default:
			kind = e.Get(x.Field).Kind
		}
		if (x.Kinds|1<<Nil)>>kind&1 == 0 {
			return first + i, kind
		}
	}
	return -1, Nil
}
