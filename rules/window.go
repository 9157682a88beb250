package rules

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
)

var windowSchema = yamlfile.Schema{
	Example: "`window: {sliding: 5m}` or `window: {tumbling: 1m}`",
	Keys: []string{
		"tumbling", "sliding", "session", "count", "global",
		"every", "offset", "zone", "trigger", "purge", "keep", "allowedLateness", "ttl", "empty",
	},
}

// window reads a window. If any key or value is bad it marks v as faulty, since checking their combination would only mislead.
func (r ruleReader) window(v yamlfile.Value) *engine.Window {
	w := &engine.Window{}
	fields, _ := v.Fields(windowSchema)
	if entries, _ := v.Entries(windowSchema.Example); len(entries) > len(fields) {
		v.MarkFaulty()
	}
	for _, field := range fields {
		r.values[below("window", field.Name())] = field
		setWindowKey(w, field)
		if field.Faulty() {
			v.MarkFaulty()
		}
	}
	return w
}

var monthsPattern = regexp.MustCompile(`(?i)^\d* *(mo|mon|months?|monthly)$`)

func setWindowKey(w *engine.Window, v yamlfile.Value) {
	switch v.Name() {
	case "tumbling":
		if text, _ := v.Text(); text == "month" {
			w.Monthly = true
		} else if monthsPattern.MatchString(text) {
			v.Report("months differ in length; write `tumbling: month` for calendar months, or a length in days, as in `tumbling: 30d`")
		} else {
			w.Tumbling = length(v)
		}
	case "sliding":
		w.Sliding = length(v)
	case "session":
		w.Session = length(v)
	case "count":
		w.Count = eventCount(v)
	case "global":
		w.Global = boolean(v)
	case "every":
		if text, _ := v.Text(); strings.Trim(text, "0123456789_") == "" {
			w.EveryCount = eventCount(v)
		} else {
			w.Every = length(v)
		}
	case "offset":
		w.Offset = offset(v)
	case "zone":
		w.Zone, _ = v.Text()
	case "trigger":
		if text, ok := v.Text(); ok && text != "event" {
			v.Report("unknown trigger %.64q; write `trigger: event`, or remove it to test the window at its end", text)
		}
		w.OnEvent = true
	case "purge":
		w.Purge = boolean(v)
	case "keep":
		w.Keep = eventCount(v)
	case "allowedLateness":
		w.AllowedLateness = durationWithHint(v, "")
	case "ttl":
		w.TTL = durationWithHint(v, "for the default of 30d, remove it")
	case "empty":
		w.Empty = durationWithHint(v, "write how long a silent key is tested, as in `empty: 1h`")
	}
}

func length(v yamlfile.Value) time.Duration {
	return durationWithHint(v, "write a length, as in `"+v.Name()+": 5m`")
}

func eventCount(v yamlfile.Value) int {
	text, ok := v.Text()
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if ok && (err != nil || n < 1) {
		v.Report("%s is a number of events here; write a whole number from 1, as in `%[1]s: 5`", v.Name())
	}
	return n
}

// offset reads a duration that may be negative.
func offset(v yamlfile.Value) time.Duration {
	text, ok := v.Text()
	text, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	d, err := quantity.Duration(text)
	if ok && err != nil {
		v.Report("offset: %v", err)
	}
	if negative {
		return -d
	}
	return d
}
