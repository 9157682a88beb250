// Package input turns files and pipes into the engine's messages. Start at [Reader.Read].
//
// It unpacks and decodes the text, tells JSON from CSV, and cuts it into events.
// Text that cannot be an event becomes an invalid message, and reading goes on.
package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/text/charset"
)

const (
	// DefaultChunkBytes is how much a Reader reads at once: enough to be worth passing to another goroutine,
	// and little enough to stay in the CPU's cache.
	DefaultChunkBytes = 256 << 10
	// maxSkippedBytes is how much gzip may unpack to, beyond the size of one event, without yielding a message.
	maxSkippedBytes = 64 << 20

	noteWindows1252 = "bytes that are not UTF-8 were read as Windows-1252; --encoding names another encoding"
)

// Format is how events are written.
type Format string

// The formats. The empty Format means to detect it from the file's name and content.
const (
	JSON Format = "json"
	CSV  Format = "csv"
	Zeek Format = "zeek"
	// Lines is for the formats that the engine parses.
	Lines Format = "lines"
)

// Options says how to read. Only Limits must be set; a Reader works out whatever else is left out.
type Options struct {
	Limits   engine.Limits
	Format   Format
	Encoding encoding.Encoding
	// ChunkBytes is how much to read at once.
	ChunkBytes int
	// Stored says that a read never waits for a writer, so that every chunk can be filled.
	Stored bool

	// EventsAt is the field of each JSON document whose elements are the events.
	EventsAt string

	// Columns names the columns of a CSV that has no header.
	Columns []string
	// TextColumns names the columns whose cells stay text, whatever they look like.
	TextColumns []string
	// Fields are the names that rules read. A column takes the letter case of its field.
	Fields []string
	// Delimiter separates cells.
	Delimiter byte
	// Decimal is '.' or ','.
	Decimal byte
}

// splitter cuts decoded text into messages.
type splitter interface {
	// next takes something off the front of text, which is not empty, and returns its size: 0 if it needs more text.
	next(text []byte, atEOF bool, out *Chunk) (int, error)
	// finish is called once, after the last text.
	finish(out *Chunk)
}

// Reader reads one file or pipe in bounded memory.
type Reader struct {
	name    string
	options Options
	raw     io.Reader

	text     io.Reader // raw, unpacked and decoded; nil before the first Read
	packed   bool
	splitter splitter // nil until the format is known
	carry    []byte   // read, and not yet part of a message
	stop     error    // the error that ended text, io.EOF included
	err      error    // what Read returns from now on
	notes    notes
}

// NewReader returns a Reader of raw. The name hints at the format.
func NewReader(raw io.Reader, name string, options Options) *Reader {
	options.ChunkBytes = cmp.Or(options.ChunkBytes, DefaultChunkBytes)
	return &Reader{name: name, options: options, raw: raw}
}

// Read refills the chunk with at least one message, or returns an error: io.EOF at the end.
// It waits for more input only while it has no message to hand on.
func (r *Reader) Read(out *Chunk) error {
	out.Reset()
	if r.err == nil {
		r.err = r.fill(out)
	}
	if len(out.Messages) > 0 {
		return nil
	}
	return r.err
}

// Notes returns what the Reader assumed or passed over so far. Any goroutine may call it.
func (r *Reader) Notes() []string {
	r.notes.mu.Lock()
	defer r.notes.mu.Unlock()
	return slices.Clone(r.notes.lines)
}

func (r *Reader) fill(out *Chunk) error {
	if r.text == nil {
		var err error
		r.text, r.packed, err = Unpack(r.raw, r.options.Encoding)
		if err != nil {
			return err
		}
	}
	out.window = append(slices.Grow(out.window[:0], r.options.ChunkBytes), r.carry...)
	for skipped := 0; ; {
		used, err := r.split(out)
		if len(out.Messages) > 0 {
			r.repair(out, out.window[:used])
			r.carry = append(r.carry[:0], out.window[used:]...)
			return err
		}
		if err != nil {
			return err
		}
		skipped += used
		if r.packed && skipped > maxSkippedBytes+r.options.Limits.EventBytes {
			return fmt.Errorf("the gzip data unpacks to over %d MiB that hold no event; if that is right, pipe it through gzip -dc", maxSkippedBytes>>20)
		}
		r.readMore(out, used)
	}
}

// readMore drops the used part of the window and reads more.
func (r *Reader) readMore(out *Chunk, used int) {
	window := out.window
	if used > 0 {
		window = window[:copy(window, window[used:])]
	}
	if len(window) == cap(window) {
		window = slices.Grow(window, len(window))
	}
	for more := true; more; more = r.options.Stored && r.stop == nil && len(window) < cap(window) {
		var n int
		n, r.stop = r.text.Read(window[len(window):cap(window)])
		window = window[:len(window)+n]
	}
	if r.packed && errors.Is(r.stop, io.ErrUnexpectedEOF) {
		r.stop = errCutGzip
	}
	out.window = window
}

// split adds the window's messages to the chunk. Its error is the one that ends the input.
func (r *Reader) split(out *Chunk) (used int, err error) {
	text, atEOF := out.window, errors.Is(r.stop, io.EOF)
	if r.splitter == nil {
		r.splitter, used, err = r.detect(text, r.stop != nil)
		if r.splitter == nil && atEOF {
			return used, cmp.Or(err, r.stop)
		} else if r.splitter == nil {
			return used, cmp.Or(r.stop, err) // a failed read is why the text made no sense
		}
	}
	out.stamp = time.Now()
	for used < len(text) {
		if out.Full() {
			return used, nil
		}
		n, err := r.splitter.next(text[used:], atEOF, out)
		if err != nil {
			return used, err
		}
		if n == 0 {
			break
		}
		used += n
	}
	if atEOF {
		r.splitter.finish(out)
	}
	return used, r.stop
}

// repair turns the messages into UTF-8, if the text that they came from is not.
func (r *Reader) repair(out *Chunk, text []byte) {
	if utf8.Valid(text) {
		return
	}
	for i := range out.Messages {
		if m := &out.Messages[i]; m.Invalid == "" && !utf8.Valid(m.Data) {
			start := len(out.made)
			out.made = charset.AppendRepaired(out.made, m.Data)
			m.Data = out.madeSince(start)
			r.notes.add(noteWindows1252)
		}
	}
}

// notes is a set of lines for the summary, in the order in which they were added.
type notes struct {
	mu    sync.Mutex
	lines []string
}

func (n *notes) add(line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(n.lines, line) {
		n.lines = append(n.lines, line)
	}
}
