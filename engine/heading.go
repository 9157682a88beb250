package engine

import (
	"maps"
	"slices"
	"strconv"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// heading is the parts of a rule's records that are always the same.
type heading struct {
	rule   string   // the fields rule and version
	labels string   // the field labels, if there are any
	steps  []string // their names as JSON
	emit   []string // the names as JSON
	// Which parts of the key, and which aggregates, would show a secret field.
	secretKey, secretValues []bool
}

func newHeading(r *compiledRule, secrets redact.Paths) heading {
	h := heading{rule: `,"rule":` + quote(r.ID) + `,"version":` + strconv.Itoa(r.version())}
	if len(r.Labels) > 0 {
		labels := []byte(`,"labels":{`)
		for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
			labels = append(labels, quote(name)+":"+quote(r.Labels[name])+","...)
		}
		h.labels = string(closeWith(labels, '}'))
	}
	for _, step := range r.steps {
		h.steps = append(h.steps, quote(step.Name))
	}
	for _, output := range r.outputs {
		h.emit = append(h.emit, quote(output.Name))
	}
	for _, part := range r.key {
		h.secretKey = append(h.secretKey, secrets.ReadBy(part))
	}
	for _, a := range r.aggregates {
		h.secretValues = append(h.secretValues, a.Func != window.Distinct && a.value != nil && secrets.ReadBy(a.value))
	}
	return h
}

func (r *compiledRule) version() int { return max(1, r.Version) }

func quote(text string) string { return string(event.AppendString(nil, text)) }

// voice is what all records of a source have in common.
type voice struct {
	source  string
	files   []string
	origin  []byte // what every id's hash begins with
	secrets redact.Paths
}

func voiceOf(config Config) voice {
	var created int64
	if !config.Created.IsZero() {
		created = config.Created.UnixNano()
	}
	origin := wire.AppendInt(wire.AppendText(nil, config.Source), created)
	return voice{source: config.Source, files: config.Files, origin: origin, secrets: config.Redact}
}
