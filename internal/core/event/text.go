package event

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

// Key returns what AppendKey appends. For a String that is its Text, not a copy.
func (v Value) Key() string {
	if v.Kind == String {
		return v.Text
	}
	var buf [32]byte
	return string(v.AppendKey(buf[:0]))
}

// AppendKey appends v as a key spells it: 42, 42.0 and "42" are alike. An Array or an Object stays as it was written.
func (v Value) AppendKey(dst []byte) []byte {
	switch v.Kind {
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Uint:
		return strconv.AppendUint(dst, v.Bits, 10)
	case Float:
		return appendFloat(dst, v)
	case Time:
		return AppendTime(dst, v.Int())
	case Duration:
		return append(dst, time.Duration(v.Int()).String()...)
	default:
		return append(dst, v.Text...)
	}
}

func appendFloat(dst []byte, v Value) []byte {
	if v.Text != "" {
		return append(dst, v.Text...)
	}
	f := v.Float()
	if whole, ok := WholeValue(f); ok {
		return whole.AppendKey(dst)
	}
	if size := math.Abs(f); size < 1e-6 || size >= 1e21 {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// OneLine returns valid JSON without the line breaks that would split a record.
func OneLine(raw string) string {
	if strings.IndexByte(raw, '\n') >= 0 || strings.IndexByte(raw, '\r') >= 0 {
		var line bytes.Buffer
		if json.Compact(&line, []byte(raw)) == nil {
			return line.String()
		}
	}
	return raw
}
