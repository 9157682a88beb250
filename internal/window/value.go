package window

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/event"
)

func isFinite(v event.Value) bool {
	return v.IsNumber() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
}

// isOrdered reports whether min and max take v. Text is left out, so that a stray "5" does not beat every number.
func isOrdered(v event.Value) bool {
	return isFinite(v) || v.Kind == event.Time || v.Kind == event.Duration
}

// compare orders numbers exactly, and before times and durations.
func compare(a, b event.Value) int {
	if a.Kind == b.Kind && a.Kind != event.Float {
		return cmp.Compare(a.Int(), b.Int()) // every Uint has its top bit set
	}
	if !a.IsNumber() || !b.IsNumber() {
		return cmp.Compare(a.Kind, b.Kind)
	}
	if order := cmp.Compare(a.Float(), b.Float()); order != 0 || math.Abs(a.Float()) < exactFloat {
		return order
	}
	return exactly(a).Cmp(exactly(b))
}

func exactly(v event.Value) *big.Float {
	switch v.Kind {
	case event.Int:
		return new(big.Float).SetInt64(v.Int())
	case event.Uint:
		return new(big.Float).SetUint64(v.Bits)
	default:
		return big.NewFloat(v.Float())
	}
}

// keyText returns v as a key spells it: 42, 42.0 and "42" are alike.
func keyText(v event.Value) string {
	switch v.Kind {
	case event.Bool:
		return strconv.FormatBool(v.Bool())
	case event.Int:
		return strconv.FormatInt(v.Int(), 10)
	case event.Uint:
		return strconv.FormatUint(v.Bits, 10)
	case event.Float:
		return floatText(v)
	case event.Time:
		return string(event.AppendTime(nil, v.Int()))
	case event.Duration:
		return time.Duration(v.Int()).String()
	default:
		return v.Text
	}
}

func floatText(v event.Value) string {
	switch f := v.Float(); {
	case v.Text != "":
		return v.Text
	case f == 0:
		return "0"
	case f == math.Trunc(f) && f >= math.MinInt64 && f < 1<<64:
		return strconv.FormatFloat(f, 'f', 0, 64)
	case math.Abs(f) < 1e-6 || math.Abs(f) >= 1e21:
		return strconv.FormatFloat(f, 'e', -1, 64)
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}

// jsonText returns v as one line of JSON.
func jsonText(v event.Value) string {
	switch {
	case v.Kind == event.String || v.Kind >= event.Time:
		var room [64]byte
		return string(event.AppendString(room[:0], keyText(v)))
	case v.Kind == event.Float && v.Text == "" && !isFinite(v):
		return "null"
	case strings.ContainsAny(v.Text, "\r\n"):
		var line bytes.Buffer
		if json.Compact(&line, []byte(v.Text)) == nil {
			return line.String()
		}
	}
	return keyText(v)
}
