package plan

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/event"
)

// Message is one item of input: an event, or something that should have been one.
type Message struct {
	// Data is a JSON object, or what Config.Input says. Bytes that are not UTF-8 are read as Windows-1252. The engine copies what it keeps.
	Data []byte
	// Position is the line number or stream sequence. Record ids are made from it, so it must differ between messages
	// of one file or stream.
	Position uint64
	// File is an index into Config.Files.
	File int
	// Stamp is when the message arrived: the stream's stamp, or the clock for a file. It may be zero in event time.
	Stamp   time.Time
	Subject string
	// Headers are kept, and must not be changed afterwards.
	Headers map[string][]string
	// Invalid, if set, is why the reader could not make an event of Data.
	Invalid string
}

// fileShift puts a file's index above the line number in an event's position.
const fileShift = 44

// PositionOf returns the position of a message's event, which is unique over all files of an input.
func PositionOf(m *Message) uint64 { return m.Position | uint64(m.File)<<fileShift }

// SplitPosition undoes [PositionOf].
func SplitPosition(position uint64) (file int, line uint64) {
	position, _ = ElementOf(position)
	return int(position >> fileShift), position % (1 << fileShift)
}

// recordShift puts the number of a record that rules read above its partition in its event's arrival. Arrivals then stay
// apart when partitions are merged.
const recordShift = 16

// ArrivalOfRecord returns the Arrival of the event that a record becomes, given how many have so far.
func (p *Plan) ArrivalOfRecord(number uint64) uint64 {
	return event.FirstRecord | number<<recordShift | uint64(uint16(p.Config.Partition.Index))
}

// NumberOf returns what an explanation calls an event by: its line or sequence, or the number of a record.
func NumberOf(e *event.Event) uint64 {
	if e.IsRecord() {
		return (e.Arrival - event.FirstRecord) >> recordShift
	}
	_, line := SplitPosition(e.Position)
	return line
}

// EventOf returns the JSON of a message's event. A CloudEvent without data counts as an empty object.
func EventOf(m *Message) []byte {
	if len(m.Data) == 0 && cloudEventHeader(m, "specversion") != "" {
		return []byte("{}")
	}
	return m.Data
}

// isStructuredCloudEvent reads the message anew, so that other events pay for no field that only this needs.
func isStructuredCloudEvent(m *Message) bool {
	if !bytes.Contains(m.Data, []byte(`"specversion"`)) {
		return false
	}
	var attributes struct{ Specversion string }
	return json.Unmarshal(m.Data, &attributes) == nil && attributes.Specversion != ""
}

// cloudEventHeader returns an attribute of a CloudEvent in binary mode, or "".
func cloudEventHeader(m *Message, attribute string) string {
	for name, values := range m.Headers {
		if len(values) > 0 && strings.EqualFold(name, "ce-"+attribute) {
			return values[0]
		}
	}
	return ""
}

func stampOf(m *Message) int64 {
	if m.Stamp.IsZero() {
		return buffer.NoStamp
	}
	return m.Stamp.UnixNano()
}
