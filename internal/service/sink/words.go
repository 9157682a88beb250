package sink

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/cepd/cepd/engine"
)

// This file says what a record means, for the formats that people read.

// recovered is the only reason of a resolved record that is good news.
const recovered = "recovered"

var endings = map[string]string{
	"expired":  "its time ran out",
	"edited":   "the rule or its input was edited",
	"paused":   "the rule or its input was paused",
	"deleted":  "the rule was deleted",
	"evicted":  "its state was dropped at a limit",
	"unlisted": "the key is no longer expected",
}

func (r record) hasRecovered() bool { return r.Kind == engine.Resolved && r.Reason == recovered }

func (r record) origin() string {
	if r.Sink != "" {
		return "sink " + r.Sink
	}
	return cmp.Or(r.Rule, "source "+r.Source)
}

func (r record) status() string {
	switch {
	case r.Kind == engine.Reminder || r.afterSilence:
		return "still firing"
	case r.hasRecovered():
		return "recovered"
	case r.Kind == engine.Resolved && r.Reason == "": // an older cepd made it
		return "ended"
	case r.Kind == engine.Resolved:
		return "ended without a recovery"
	case r.Firing:
		return "firing"
	}
	return string(r.Kind)
}

// ending explains an end that is no recovery, and is empty for any other record.
func (r record) ending() string {
	if r.Kind != engine.Resolved || r.hasRecovered() {
		return ""
	}
	if why, known := endings[r.Reason]; known {
		return "The alert ended because " + why + ". The problem may still be there."
	}
	return "The alert ended, and its record does not say that the key has recovered."
}

func (r record) icon() string {
	switch {
	case r.hasRecovered():
		return "✅ "
	case r.Kind == engine.Resolved:
		return "⚠️ "
	case r.Firing || r.Kind == engine.Reminder || r.afterSilence:
		return "🔴 "
	}
	return ""
}

// headline says in a line what happened, and to whom.
func (r record) headline() string {
	line := r.origin() + ": " + r.status()
	if key := r.key(); key != "" {
		line += " for " + key
	}
	return line
}

// title is the record's message, after what has become of its alert since. Without a message it is the headline.
func (r record) title() string {
	if r.Message != "" && (r.Kind != engine.Match || r.afterSilence) {
		status := r.status()
		return strings.ToUpper(status[:1]) + status[1:] + ": " + r.Message
	}
	return cmp.Or(r.Message, r.headline())
}

// links makes addresses in the console. It is the console's public URL, and makes only empty ones if that is not set.
type links string

func (l links) to(page string) string {
	if l == "" {
		return ""
	}
	return strings.TrimSuffix(string(l), "/") + "/#/" + page
}

func (l links) toRecord(r record) string {
	if r.position == 0 { // the stream does not have it
		return l.to("alerts?rule=" + url.QueryEscape(r.Rule))
	}
	return l.to("records?id=" + r.ID)
}

func (l links) toRecords(s summary) string {
	if s.first == 0 {
		return l.to("alerts")
	}
	return l.to(fmt.Sprintf("records?after=%d&before=%d", s.first-1, s.last))
}
