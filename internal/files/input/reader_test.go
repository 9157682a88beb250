package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/text/charset"
)

func testOptions() Options {
	return Options{Limits: engine.Limits{EventBytes: 200, EventDepth: 8}, Fields: []string{"ts", "v"}}
}

// readAll returns each message as "POSITION DATA", or "POSITION !REASON".
func readAll(raw io.Reader, name string, options Options) (got []string, err error) {
	r := NewReader(raw, name, options)
	var chunk Chunk
	for err = r.Read(&chunk); err == nil; err = r.Read(&chunk) {
		for _, m := range chunk.Messages {
			got = append(got, show(m))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return got, err
}

func show(m engine.Message) string {
	if m.Invalid != "" {
		return fmt.Sprintf("%d !%s", m.Position, m.Invalid)
	}
	return fmt.Sprintf("%d %s", m.Position, m.Data)
}

// expect reads the text whole, and then byte by byte as a slow pipe would give it.
func expect(t *testing.T, text string, options Options, want ...string) {
	t.Helper()
	for _, raw := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		got, err := readAll(raw, "", options)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Fatalf("%T of %q: error %v (-want +got):\n%s", raw, text, err, diff)
		}
	}
}

func expectError(t *testing.T, raw io.Reader, name string, options Options, want string) {
	t.Helper()
	if _, err := readAll(raw, name, options); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func pack(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
		t.Fatal("could not pack")
	}
	return packed.String()
}

func TestEveryWayOfSavingGivesTheSameEvents(t *testing.T) {
	const first, second = `{"ts":1,"v":"café €"}`, `{"ts":2,"v":"Zoë"}`
	for text, want := range map[string][]string{
		first + "\n" + second + "\n": {"1 " + first, "2 " + second},
		"ts,v\n1,café €\n2,Zoë\n":    {"2 " + first, "3 " + second},
	} {
		utf16 := encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)
		for name, saved := range map[string]string{
			"plain":           text,
			"mark":            charset.BOM + text,
			"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":              strings.ReplaceAll(text, "\n", "\r"),
			"CR CR LF":        strings.ReplaceAll(text, "\n", "\r\r\n"),
			"no last newline": strings.TrimSpace(text),
			"blank end":       text + "\n \n",
			"UTF-16LE":        utf16,
			"UTF-16BE bare":   encode(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), text),
			"UTF-32":          encode(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), text),
			"Windows-1252":    encode(t, charmap.Windows1252, text),
			"gzip":            pack(t, text),
			"gzip in members": pack(t, text[:9]) + pack(t, text[9:]),
			"gzip of UTF-16":  pack(t, utf16),
		} {
			t.Run(name, func(t *testing.T) { expect(t, saved, testOptions(), want...) })
		}
	}
}

func TestStatedEncoding(t *testing.T) {
	options := testOptions()
	options.Encoding = charmap.Windows1251
	expect(t, encode(t, charmap.Windows1251, "ts,v\n1,мир\n"), options, `2 {"ts":1,"v":"мир"}`)
}

func TestGuessesAreNoted(t *testing.T) {
	r := NewReader(strings.NewReader("Report\nts,v\n1,caf\xe9\n"), "", testOptions())
	if err := r.Read(new(Chunk)); err != nil {
		t.Fatal(err)
	}
	want := []string{"line 2 is the header; the text above it was passed over", noteWindows1252}
	if diff := cmp.Diff(want, r.Notes()); diff != "" {
		t.Error(diff)
	}
}

func TestUnreadableInputIsNamed(t *testing.T) {
	packed := pack(t, strings.Repeat(`{"ts":1}`+"\n", 100))
	expectError(t, strings.NewReader(packed[:len(packed)-12]), "", testOptions(), "gzip data is cut off")
	expectError(t, strings.NewReader(packed[:5]), "", testOptions(), "gzip data is cut off")
	expectError(t, strings.NewReader("PK\x03\x04...."), "", testOptions(), "save it as CSV")
	expectError(t, io.MultiReader(strings.NewReader("ts,v\n"), iotest.ErrReader(io.ErrClosedPipe)), "", testOptions(), "closed pipe")
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestGzipWithoutEndIsRefused(t *testing.T) {
	for _, filler := range []string{"a", "\n"} {
		raw := &endless{text: pack(t, strings.Repeat(filler, 1<<20))}
		expectError(t, raw, "events.jsonl.gz", testOptions(), "hold no event")
	}
}

func TestOversizeLineTakesNoMemory(t *testing.T) {
	raw := io.MultiReader(strings.NewReader(`{"v":"`), io.LimitReader(&endless{text: strings.Repeat("a", 1<<16)}, 32<<20), strings.NewReader("\"}\n{}\n"))
	r := NewReader(raw, "", testOptions())
	var chunk Chunk
	var got []string
	for r.Read(&chunk) == nil {
		for _, m := range chunk.Messages {
			got = append(got, show(m))
		}
	}
	if diff := cmp.Diff([]string{"1 " + oversize, "2 {}"}, got); diff != "" || cap(chunk.window) > 2*DefaultChunkBytes {
		t.Errorf("window of %d bytes; %s", cap(chunk.window), diff)
	}
}

func TestEventIsHandedOnBeforeTheNextRead(t *testing.T) {
	for _, text := range []string{"{}\n", `{"ts":1}` + "\r\n", `[{"ts":1}`, "{\n \"ts\": 1\n}\n", "ts,v\n1,2\n", "ts,v\r1,2\r", "Title\n\nts;v\n1;2\n"} {
		overread := false
		raw := io.MultiReader(strings.NewReader(text), readerFunc(func([]byte) (int, error) {
			overread = true
			return 0, io.EOF
		}))
		var chunk Chunk
		if err := NewReader(raw, "", testOptions()).Read(&chunk); err != nil || overread || len(chunk.Messages) != 1 {
			t.Errorf("%q: %d messages, error %v, read on: %t", text, len(chunk.Messages), err, overread)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

var steadyInputs = map[string][2]string{
	"JSON": {"", `{"ts":1700000000123,"type":"payment","user":"u0015084","ip":"192.0.2.24","merchant":"m018","v":10.19,"ok":true}` + "\n"},
	"CSV":  {"ts,type,user,ip,merchant,v,ok\n", `1700000000123,payment,"u0015084",192.0.2.24,m018,10.19,true` + "\n"},
}

func steadyReader(name string) *Reader {
	head, line := steadyInputs[name][0], steadyInputs[name][1]
	return NewReader(io.MultiReader(strings.NewReader(head), &endless{text: strings.Repeat(line, 10_000)}), "", testOptions())
}

func TestReadingAllocatesNothingForALine(t *testing.T) {
	for name := range steadyInputs {
		r, chunk := steadyReader(name), new(Chunk)
		allocations := testing.AllocsPerRun(20, func() {
			if err := r.Read(chunk); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 10 {
			t.Errorf("%s: %.0f allocations for a chunk", name, allocations)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for name := range steadyInputs {
		b.Run(name, func(b *testing.B) {
			r, chunk, events := steadyReader(name), new(Chunk), 0
			for b.Loop() {
				if err := r.Read(chunk); err != nil {
					b.Fatal(err)
				}
				events += len(chunk.Messages)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(events), "ns/event")
		})
	}
}
