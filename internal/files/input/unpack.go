package input

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/cepd/cepd/internal/text/charset"
)

var errCutGzip = errors.New("the gzip data is cut off")

// binaryFormats are the first bytes of files that people may take for text.
var binaryFormats = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
	{"\x28\xb5\x2f\xfd", "packed with zstd; pipe it through zstd -dc"},
	{"\xfd7zX", "packed with xz; pipe it through xz -dc"},
	{"BZh9", "packed with bzip2; pipe it through bzip2 -dc"},
	{"\x1f\x8b\x08", "packed with gzip twice; pipe it through gzip -dc"},
}

// Unpack returns raw as text: unzipped, decoded, and with line feeds at the ends of lines.
// packed reports whether raw was gzip. stated is the encoding that the user named, or nil.
func Unpack(raw io.Reader, stated encoding.Encoding) (text io.Reader, packed bool, err error) {
	text, head, err := peek(raw)
	packed = strings.HasPrefix(head, "\x1f\x8b")
	if packed {
		text, err = gzip.NewReader(text)
		if err == nil {
			text, head, err = peek(text)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errCutGzip
		}
	}
	if err != nil {
		return nil, packed, err
	}
	for _, form := range binaryFormats {
		if strings.HasPrefix(head, form.magic) {
			return nil, packed, fmt.Errorf("not JSON or CSV: it is %s", form.advice)
		}
	}
	return &lineEnds{text: charset.Decode(text, head, stated)}, packed, nil
}

// peek returns a reader of all of r, and a copy of its first four bytes.
// It stops at three if they are a whole line, such as {}, since a pipe may send no more for a long time.
func peek(r io.Reader) (io.Reader, string, error) {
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
