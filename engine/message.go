package engine

import "time"

// Message is one item of input: an event, or something that should have been one.
type Message struct {
	// Data is a JSON object. Bytes that are not UTF-8 are read as Windows-1252. The engine copies what it keeps.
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
