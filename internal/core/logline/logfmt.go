package logline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-logfmt/logfmt"

	"github.com/cepd/cepd/internal/text/charset"
)

var (
	startsAsLogfmt = regexp.MustCompile(`^[\w.@-]+=("(\\.|[^"\\])*"|\S*) +[\w.@-]+=`)
	// logfmtValue picks out a value with its equals sign, or a key in quotes.
	logfmtValue = regexp.MustCompile(`="(?:\\.|[^"\\])*"|=[^\s"]\S*|"(?:\\.|[^"\\])+"`)
	notInKey    = regexp.MustCompile(`[\s="]`)

	errNoPairs = errors.New("not logfmt: the line has no key=value")
)

func appendLogfmt(dst, line []byte) ([]byte, error) {
	if bytes.IndexByte(line, '=') < 0 {
		return dst, errNoPairs
	}
	line = charset.Repair(line)
	whole := len(line)
	front, line := appendFront(append(dst, '{'), line)
	object, err := appendPairs(front, line)
	if err == nil {
		return object, nil
	}
	if object, again := appendPairs(front, logfmtValue.ReplaceAllFunc(line, respell)); again == nil {
		return object, nil
	}
	if syntax, ok := errors.AsType[*logfmt.SyntaxError](err); ok {
		return dst, fmt.Errorf("not logfmt: %s at byte %d", syntax.Msg, whole-len(line)+syntax.Pos)
	}
	return dst, fmt.Errorf("not logfmt: %w", err)
}

// appendFront appends the fields of a stamp and a tag that stand before the pairs, as in Heroku's logs, and returns the pairs.
func appendFront(dst, line []byte) (front, pairs []byte) {
	if !isDigit(line[0]) {
		return dst, line
	}
	size := stampSize(line)
	if size == 0 || bytes.IndexByte(line[:size], '=') >= 0 {
		return dst, line
	}
	dst, line = AppendText(append(dst, `"ts":`...), line[:size]), skipSpaces(line[size:])
	program, pid, pairs := cutTag(line)
	if program == nil || bytes.IndexByte(program, '=') >= 0 {
		return dst, line
	}
	dst = AppendText(append(dst, `,"program":`...), program)
	return plain(false).appendCount(append(dst, `,"pid":`...), pid), pairs
}

// respell rewrites a match of logfmtValue for the decoder, which refuses what many programs write: url=/a?b=c without quotes,
// and from Go's slog and logrus, escapes such as \x1b and keys in quotes.
func respell(match []byte) []byte {
	value, isValue := bytes.CutPrefix(match, []byte("="))
	switch {
	case !isValue:
		return notInKey.ReplaceAll(match[1:len(match)-1], []byte("_"))
	case value[0] != '"' && !bytes.ContainsAny(value, `="`), json.Valid(value) && value[0] == '"':
		return match
	case value[0] != '"':
		return AppendText([]byte("="), value)
	}
	text, err := strconv.Unquote(string(value))
	if err != nil { // its backslashes are no escapes, as in a path of Windows
		text = string(value[1 : len(value)-1])
	}
	return AppendText([]byte("="), charset.Repair([]byte(text)))
}

// appendPairs completes an object that has been begun.
func appendPairs(dst, line []byte) ([]byte, error) {
	line = append(slices.Clip(line), '\n')
	decoder := logfmt.NewDecoderSize(bytes.NewReader(line), len(line)+1)
	for decoder.ScanRecord() {
		for decoder.ScanKeyval() {
			if dst[len(dst)-1] != '{' {
				dst = append(dst, ',')
			}
			key, value := decoder.Key(), decoder.Value()
			dst = append(AppendText(dst, key), ':')
			switch {
			case key[:len(key)+1][len(key)] != '=': // only the byte after a key tells a flag from an empty value
				dst = append(dst, "true"...)
			case string(value) == "null" && key[:len(key)+2][len(key)+1] != '"': // as Go kit writes nil
				dst = append(dst, value...)
			case bytes.ContainsAny(value, ", "): // a list or prose, even if it could be a number's thousands
				dst = AppendText(dst, value)
			default:
				dst = AppendCell(dst, value)
			}
		}
	}
	return append(dst, '}'), decoder.Err()
}
