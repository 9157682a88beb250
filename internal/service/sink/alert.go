package sink

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/redact"
)

const (
	// alertLife is how long an alert outlives its last sending. It spans a restart of cepd, and is well over
	// Alertmanager's default group_interval: an alert that ends within that interval may notify nobody.
	alertLife = 15 * time.Minute

	// endedAgo dates an end in the past. Alertmanager ignores an end that is in its own future, if it knows a later one.
	endedAgo = 5 * time.Second

	labelBytes      = 1024
	annotationBytes = 2048
	dataAnnotations = 50
)

// alert is what Alertmanager's API takes. Its labels are its identity there.
type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt,omitzero"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// alertOf starts an alert when its record was stored: event time may lie far from Alertmanager's clock.
func alertOf(r record, l links) alert {
	return alert{Labels: labelsOf(r), Annotations: annotationsOf(r), StartsAt: r.stored.UTC(), GeneratorURL: l.toRecord(r)}
}

// endingIn returns the alert with an end. It also moves a later start back to that, or to now, since NATS's clock may be ahead.
func (a alert) endingIn(life time.Duration, now time.Time) alert {
	a.EndsAt = now.Add(life)
	if latest := now.Add(min(life, 0)); a.StartsAt.After(latest) {
		a.StartsAt = latest
	}
	return a
}

// endedBy returns the alert with the reason of its resolved record. Alertmanager calls every end "resolved", so the
// texts of one that is no recovery must say so.
func (a alert) endedBy(r record) alert {
	a.Annotations = maps.Clone(a.Annotations)
	setAnnotation(a.Annotations, "reason", r.Reason)
	if ending := r.ending(); ending != "" {
		prefix := "Not recovered (" + r.Reason + "): "
		if r.Reason == "" { // an older cepd made the record
			prefix = "Ended: "
		}
		a.Annotations["summary"] = shorten(prefix+a.Annotations["summary"], annotationBytes)
		a.Annotations["description"] = shorten(ending+"\n"+a.Annotations["description"], annotationBytes)
	}
	return a
}

// setAnnotation does nothing for an empty text. It keeps another text of that name under a free one.
func setAnnotation(annotations map[string]string, name, text string) {
	if text == "" {
		return
	}
	if old := annotations[name]; old != "" && old != text {
		annotations[freeName(annotations, name)] = old
	}
	annotations[name] = shorten(text, annotationBytes)
}

func labelsOf(r record) map[string]string {
	key := r.key()
	labels := map[string]string{"alertname": cmp.Or(r.Rule, "cepd-"+string(r.Kind)), "key": key, "source": r.Source, "sink": r.Sink}
	if len(key) > labelBytes { // the hash keeps apart long keys with the same beginning
		sum := digest(key)
		labels["key"] = shorten(key, labelBytes-len(sum)) + sum
	}
	if r.Kind != engine.Match && r.Kind != engine.Resolved {
		labels["kind"] = string(r.Kind)
	}
	if strings.Contains(key, redact.Mask) { // all redacted keys look the same
		labels["match"] = cmp.Or(r.Match, r.ID)
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	// Valid names go first, so that they keep their names if a sanitized name collides with one.
	names := slices.Sorted(maps.Keys(r.Labels))
	for _, valid := range []bool{true, false} {
		for _, name := range names {
			if value := r.Labels[name]; value != "" && (labelName(name) == name) == valid {
				labels[freeName(labels, labelName(name))] = shorten(value, labelBytes)
			}
		}
	}
	return labels
}

// annotationsOf makes up a summary and a description only if the rule gives none.
func annotationsOf(r record) map[string]string {
	annotations := map[string]string{"record": r.ID}
	data, others := r.fields()
	var lines []string
	for _, f := range slices.Concat(others, data[:min(len(data), dataAnnotations)]) {
		text := shorten(f.text, annotationBytes)
		annotations[freeName(annotations, labelName(f.name))] = text
		lines = append(lines, f.name+": "+text)
	}
	setAnnotation(annotations, "summary", r.Message)
	annotations["summary"] = cmp.Or(annotations["summary"], shorten(r.headline(), annotationBytes))
	annotations["description"] = cmp.Or(annotations["description"], shorten(cmp.Or(r.description, strings.Join(lines, "\n")), annotationBytes))
	return annotations
}

var notInLabelName = regexp.MustCompile(`\W`)

// labelName returns a name that every version of Alertmanager takes.
func labelName(name string) string {
	name = notInLabelName.ReplaceAllString(name, "_")
	if name == "" || '0' <= name[0] && name[0] <= '9' {
		return "_" + name
	}
	return name
}

// freeName resolves a collision as Prometheus does, by a prefix.
func freeName(taken map[string]string, name string) string {
	for taken[name] != "" {
		name = "exported_" + name
	}
	return name
}
