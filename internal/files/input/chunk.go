package input

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
)

const maxChunkMessages = 4096

// Chunk is a batch of messages and the memory that holds their data. The zero value is ready to use.
// Reuse a chunk to avoid allocations; its messages are valid until the next Read or Reset.
type Chunk struct {
	Messages []engine.Message

	window []byte // text as it was read; lines of JSON are not copied out of it
	made   []byte // events that are not in window as they are, such as rows of CSV
	stamp  time.Time
}

// Reset empties the chunk.
func (c *Chunk) Reset() {
	c.Messages, c.made = c.Messages[:0], c.made[:0]
}

// Full reports whether the chunk should be handed on.
func (c *Chunk) Full() bool {
	return len(c.Messages) >= maxChunkMessages || len(c.made) >= DefaultChunkBytes
}

// Append adds a copy of a message.
func (c *Chunk) Append(m engine.Message) {
	start := len(c.made)
	c.made = append(c.made, m.Data...)
	m.Data = c.madeSince(start)
	c.Messages = append(c.Messages, m)
}

func (c *Chunk) madeSince(start int) []byte { return slices.Clip(c.made[start:]) }

// cursor is a splitter's position in the text.
type cursor struct {
	limits   engine.Limits
	line     uint64
	position uint64 // of the last message
	// overlong says that the rest of the line is to be dropped.
	overlong bool
}

// emit adds a message whose position is the current line. Further events on that line count up from it, since positions must differ.
func (c *cursor) emit(out *Chunk, data []byte, invalid string) {
	c.position = max(c.line, c.position+1)
	out.Messages = append(out.Messages, engine.Message{})
	m := &out.Messages[len(out.Messages)-1]
	m.Data, m.Position, m.Stamp, m.Invalid = data, c.position, out.stamp, invalid
}

// emitOversize keeps one byte more than the limit, which tells the engine to mark the record as cut.
func (c *cursor) emitOversize(out *Chunk, data []byte) {
	c.emit(out, data[:c.limits.EventBytes+1], fmt.Sprintf("too large: over the limit of %d bytes; raise --max-event-bytes", c.limits.EventBytes))
}

// emitLine makes a message of the text up to the end of its line, and returns how much it took.
func (c *cursor) emitLine(out *Chunk, text []byte, atEOF bool, invalid string) int {
	line, _, ended := bytes.Cut(text, newline)
	data := bytes.TrimSuffix(line, []byte{'\r'})
	switch {
	case len(data) > c.limits.EventBytes:
		c.emitOversize(out, data)
		c.overlong = !ended
	case ended || atEOF:
		c.emit(out, data, invalid)
	default:
		return 0
	}
	return len(line)
}

// dropLine skips to the start of the next line, and returns how many bytes it took.
func (c *cursor) dropLine(text []byte) int {
	end := bytes.IndexByte(text, '\n')
	if end < 0 {
		return len(text)
	}
	c.overlong = false
	c.line++
	return end + 1
}

var newline = []byte{'\n'}

func countLines(text []byte) uint64 { return uint64(bytes.Count(text, newline)) }
