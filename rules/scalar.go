package rules

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
)

// The readers in this file report a bad value and return a harmless one in its place.

func textOrBlank(v yamlfile.Value) string {
	if v.IsBlank() {
		return ""
	}
	text, _ := v.Text()
	return text
}

func expression(v yamlfile.Value) string {
	if text, ok := v.Expression(); ok {
		return text
	}
	return "true"
}

func boolean(v yamlfile.Value) bool {
	text, ok := v.Text()
	value, known := yamlfile.ParseBool(text)
	if ok && !known {
		v.Report("%s is true or false, not %.64q", v.Name(), text)
	}
	return value
}

func wholeNumber(v yamlfile.Value) (int, bool) {
	text, ok := v.Text()
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, strconv.IntSize-1)
	if errors.Is(err, strconv.ErrRange) {
		v.Report("the count is far too large; lower it, or write timesOrMore for no maximum")
	} else if err != nil {
		v.Report("%.64q is not a count; write a whole number, as in `times: 3`, `times: [2, 4]` or `timesOrMore: 2`", text)
	}
	return int(n), err == nil
}

func duration(v yamlfile.Value) time.Duration { return durationWithHint(v, "for no bound, remove it") }

// durationWithHint reads a duration. If ifZero is set, it refuses zero, with ifZero as the advice.
func durationWithHint(v yamlfile.Value, ifZero string) time.Duration {
	if text, ok := v.Text(); ok {
		switch d, err := quantity.Duration(text); {
		case ifZero != "" && (text == "0" || err == nil && d == 0):
			v.Report("%s must be longer than zero; %s", v.Name(), ifZero)
		case err != nil:
			v.Report("%s: %v", v.Name(), err)
		default:
			return d
		}
	}
	return time.Second
}
