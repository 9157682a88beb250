package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark   = "\xef\xbb\xbf"
	noteWindows1252 = "bytes that are not UTF-8 were read as Windows-1252; --encoding names another encoding"
)

var errCutGzip = errors.New("the gzip data is cut off")

// foreignForms are the first bytes of files that people may take for text.
var foreignForms = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
	{"\x28\xb5\x2f\xfd", "packed with zstd; pipe it through zstd -dc"},
	{"\xfd7zX", "packed with xz; pipe it through xz -dc"},
	{"BZh9", "packed with bzip2; pipe it through bzip2 -dc"},
	{"\x1f\x8b\x08", "packed with gzip twice; pipe it through gzip -dc"},
}

// Decode returns the text of raw, and whether it was packed. A byte-order mark beats the stated encoding.
func Decode(raw io.Reader, stated encoding.Encoding) (text io.Reader, packed bool, err error) {
	buffered, head, err := peek(raw)
	if packed = strings.HasPrefix(head, "\x1f\x8b"); packed {
		var unpacked *gzip.Reader
		if unpacked, err = gzip.NewReader(buffered); err == nil {
			buffered, head, err = peek(unpacked)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errCutGzip
		}
	}
	if err != nil {
		return nil, packed, err
	}
	for _, form := range foreignForms {
		if strings.HasPrefix(head, form.magic) {
			return nil, packed, fmt.Errorf("not JSON or CSV: it is %s", form.advice)
		}
	}
	text = buffered
	if strings.HasPrefix(head, byteOrderMark) {
		_, err = buffered.Discard(len(byteOrderMark))
	} else if wide := wideEncoding(head); wide != nil {
		text = transform.NewReader(text, wide.NewDecoder())
	} else if stated != nil {
		text = transform.NewReader(text, stated.NewDecoder())
	}
	return &lineEnds{text: text}, packed, err
}

// peek returns the first four bytes, or fewer if they are a whole line: a pipe may send no more for a long time.
func peek(r io.Reader) (*bufio.Reader, string, error) {
	buffered := bufio.NewReader(r)
	var head []byte
	var err error
	for len(head) < 4 && err == nil && (len(head) < 3 || head[2] != '\n' || head[0] != '{') {
		head, err = buffered.Peek(len(head) + 1)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, string(head), err
}

// wideEncoding tells UTF-16 and UTF-32 by their mark, or by the zeros in their first characters.
func wideEncoding(head string) encoding.Encoding {
	zeros := [4]bool{}
	for i := range len(head) {
		zeros[i] = head[i] == 0
	}
	switch {
	case head == "\xff\xfe\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case head == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case strings.HasPrefix(head, "\xff\xfe"), zeros == [4]bool{false, true, false, true}:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(head, "\xfe\xff"), zeros == [4]bool{true, false, true, false}:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// lineEnds turns carriage returns into line feeds, in a text whose first line ends in a bare one.
type lineEnds struct {
	text      io.Reader
	untouched bool // the first line ended in a line feed
	bare      bool // it ended in a carriage return alone
	afterCR   bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	if l.untouched || !l.afterCR && !bytes.ContainsAny(p[:n], "\r\n") {
		return n, err
	}
	kept := 0
	for i, c := range p[:n] {
		switch {
		case c == '\n' && !l.bare:
			l.untouched = true
			if l.afterCR {
				i++
			}
			return kept + copy(p[kept:], p[i:n]), err
		case c == '\r' && !l.bare && l.afterCR:
			continue // CR CR LF is one line end
		case c == '\r':
			p[kept] = '\n'
			kept++
		case c != '\n' || !l.afterCR:
			l.bare = l.bare || l.afterCR
			p[kept] = c
			kept++
		}
		l.afterCR = c == '\r'
	}
	return kept, err
}
