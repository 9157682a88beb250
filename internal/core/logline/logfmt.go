package logline

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-logfmt/logfmt"

	"github.com/cepd/cepd/internal/text/charset"
)

var (
	startsAsLogfmt = regexp.MustCompile(`^[\w.@-]+=("(\\.|[^"\\])*"|\S*) +[\w.@-]+=`)
	// logfmtValue picks out a value that is not in quotes.
	logfmtValue = regexp.MustCompile(`="(?:\\.|[^"\\])*"|=([^\s"]\S*)`)

	errNoPairs = errors.New("not logfmt: the line has no key=value")
)

func appendLogfmt(dst, line []byte) ([]byte, error) {
	if bytes.IndexByte(line, '=') < 0 {
		return dst, errNoPairs
	}
	line = charset.Repair(line)
	object, err := appendPairs(dst, line)
	if err == nil {
		return object, nil
	}
	// Many programs write url=/a?b=c, which the decoder takes only in quotes.
	if object, again := appendPairs(dst, logfmtValue.ReplaceAllFunc(line, quoteValue)); again == nil {
		return object, nil
	}
	if syntax, ok := errors.AsType[*logfmt.SyntaxError](err); ok {
		return dst, fmt.Errorf("not logfmt: %s at byte %d", syntax.Msg, syntax.Pos)
	}
	return dst, fmt.Errorf("not logfmt: %w", err)
}

// quoteValue takes an equals sign and its value.
func quoteValue(match []byte) []byte {
	if match[1] == '"' {
		return match
	}
	return AppendText([]byte{'='}, match[1:])
}

func appendPairs(dst, line []byte) ([]byte, error) {
	line = append(slices.Clip(line), '\n')
	decoder := logfmt.NewDecoderSize(bytes.NewReader(line), len(line)+1)
	dst = append(dst, '{')
	start := len(dst)
	for decoder.ScanRecord() {
		for decoder.ScanKeyval() {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			key, value := decoder.Key(), decoder.Value()
			dst = append(AppendText(dst, key), ':')
			switch {
			case key[:len(key)+1][len(key)] != '=': // only the byte after a key tells a flag from an empty value
				dst = append(dst, "true"...)
			case bytes.ContainsAny(value, ", "): // a list or prose, even if it could be a number's thousands
				dst = AppendText(dst, value)
			default:
				dst = AppendCell(dst, value)
			}
		}
	}
	return append(dst, '}'), decoder.Err()
}
