package demo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/text/printable"
)

const introduction = `cepd is running %d example rules over made-up payments, logins and requests.
Its stream begins half an hour ago, so that rules which watch for many minutes have something to find.

  Console  http://%[2]s/
  HTTP     http://%[2]s/v1/status  (whole records: /v1/records)
  NATS     %[3]s  (events in on events.>, records out on cep.>)

To set off an alert yourself, use one card in two cities from another terminal:

  curl http://%[2]s/v1/events -H 'Content-Type: application/json' -d '[
    {"ts":'$(date +%%s)',"type":"payment","channel":"till","card":"mine","city":"Oslo","lat":59.9,"lon":10.8},
    {"ts":'$(date +%%s)',"type":"payment","channel":"till","card":"mine","city":"Lima","lat":-12.0,"lon":-77.0}]'

Ctrl-C stops the demo and removes its data.

%[4]s
`

// Styles are the parameters of ANSI's graphic rendition sequence.
const (
	bold = "1"
	dim  = "2"
)

var severityStyles = map[string]string{"critical": "1;31", "high": "31", "medium": "33", string(engine.Resolved): "32"}

// display writes records as rows of a table.
type display struct {
	out    io.Writer
	colour bool
	zone   *time.Location
}

// record has the fields of a record that a row shows.
type record struct {
	Kind      engine.Kind
	Rule      string
	Key       json.RawMessage
	Time      time.Time
	Labels    map[string]string
	Data      json.RawMessage
	Reason    string
	Watermark time.Time
}

func (d display) introduce(httpAddr, natsURL string, ruleCount int) error {
	header := d.paint(dim, fmt.Sprintf("%-8s  %-8s  %-21s  %-21s  %s", "TIME", "SEVERITY", "RULE", "KEY", "DATA"))
	_, err := fmt.Fprintf(d.out, introduction, ruleCount, httpAddr, natsURL, header)
	return err
}

// show writes one row. Records other than matches are shown too: they tell a user why their event did nothing.
func (d display) show(data []byte) error {
	var r record
	if err := json.Unmarshal(data, &r); err != nil { // anyone may publish on the subject
		r = record{Kind: "unknown", Reason: "a message that is not a record"}
	}
	clock := ""
	if !r.Time.IsZero() {
		clock = r.Time.In(d.zone).Format(time.TimeOnly)
	}
	severity, detail := string(r.Kind), printable.Short(r.Reason)
	switch r.Kind {
	case engine.Match:
		severity, detail = r.Labels["severity"], pairs(r.Data)
	case engine.Reminder:
		detail = pairs(r.Data)
	case engine.Resolved:
		if r.Reason != "recovered" { // no other reason is good news
			severity = "ended"
		}
	case engine.Late:
		detail = fmt.Sprintf("an event came %s behind the watermark; give it the current time", r.Watermark.Sub(r.Time).Round(time.Millisecond))
	}
	row := fmt.Sprintf("%s  %s  %s  %-21s  %s",
		d.paint(dim, fmt.Sprintf("%-8s", clock)),
		d.paint(severityStyles[severity], fmt.Sprintf("%-8s", printable.Short(severity))),
		d.paint(bold, fmt.Sprintf("%-21s", printable.Short(r.Rule))),
		keyText(r.Key), detail)
	_, err := fmt.Fprintln(d.out, strings.TrimRight(row, " "))
	return err
}

func (d display) paint(style, text string) string {
	if !d.colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func keyText(key json.RawMessage) string {
	var parts []string
	if err := json.Unmarshal(key, &parts); err == nil {
		return printable.Short(strings.Join(parts, "/"))
	}
	return valueText(key)
}

// pairs returns an object's members as name=value, in the order in which the rule emits them.
func pairs(object json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return ""
	}
	var members []string
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err := errors.Join(err, decoder.Decode(&value)); err != nil {
			break
		}
		members = append(members, printable.Short(fmt.Sprint(name))+"="+valueText(value))
	}
	return strings.Join(members, " ")
}

func valueText(value json.RawMessage) string {
	var text *string // stays nil for null
	if err := json.Unmarshal(value, &text); err == nil && text != nil {
		return printable.Short(*text)
	}
	return printable.Short(string(value))
}
