package batch

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/logline"
	"github.com/cepd/cepd/internal/files/input"
	"github.com/cepd/cepd/rules"
)

// BenchmarkLogs runs one rule over a log, and over the JSON of the same events. Few events pass its filter, so that reading
// takes most of the time.
func BenchmarkLogs(b *testing.B) {
	const events = 200_000
	syslog := func(layout string) func(int, time.Time) string {
		return func(i int, at time.Time) string {
			return fmt.Sprintf("%s gate%d sshd[%d]: Failed password for invalid user u%d from 203.0.113.%d port 4022 ssh2", at.Format(layout), i%50, i%30000, i%999, i%250)
		}
	}
	access := func(i int, at time.Time) string {
		return fmt.Sprintf(`203.0.113.%d - - [%s] "GET /shop/item/%d?ref=home HTTP/1.1" %d 5120 "https://example.com/shop" "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0"`,
			i%250, at.Format("02/Jan/2006:15:04:05 -0700"), i%999, 200+i%50)
	}
	for _, c := range []struct {
		name, parse, rule string
		line              func(int, time.Time) string
	}{
		{"syslog", logline.Syslog, "filter: host == 'gate1'\nkey: pid", syslog(time.Stamp)},
		{"syslog-rfc3339", logline.Syslog, "filter: host == 'gate1'\nkey: pid", syslog("2006-01-02T15:04:05.000000-07:00")},
		{"access", logline.Access, "filter: status == 204\nkey: ip", access},
	} {
		parser, _ := logline.New("", c.parse)
		var text, objects []byte
		for i := range events {
			at := time.Unix(1767225000+int64(i/100), 0).UTC()
			line := c.line(i, at)
			object, _ := parser(nil, []byte(line))
			// The JSON gets the stamps that are quickest to read.
			for _, layout := range []string{time.Stamp, "02/Jan/2006:15:04:05 -0700"} {
				object = bytes.Replace(object, []byte(at.Format(layout)), []byte(at.Format(time.RFC3339)), 1)
			}
			text, objects = append(append(text, line...), '\n'), append(append(objects, object...), '\n')
		}
		set, err := rules.Parse("rule.yaml", []byte("id: r\nwindow: {tumbling: 1m}\naggregate: {n: count()}\nhaving: n > 1000\n"+c.rule), rules.Options{})
		if err != nil {
			b.Fatal(err)
		}
		config := engine.DefaultConfig()
		config.Rules, config.FixedRules, config.Files, config.Time.Year = []engine.Rule{set.Rules[0].Rule}, true, []string{"log"}, 2025
		b.Run(c.name+"/json", func(b *testing.B) { benchmarkReading(b, config, input.JSON, objects) })
		config.Input.Parse = c.parse
		b.Run(c.name+"/text", func(b *testing.B) { benchmarkReading(b, config, input.Lines, text) })
	}
}

func benchmarkReading(b *testing.B, config engine.Config, format input.Format, text []byte) {
	var events uint64
	for b.Loop() {
		e, err := engine.New(config)
		if err != nil {
			b.Fatal(err)
		}
		file := &File{Name: "log", content: bytes.NewReader(text), size: int64(len(text))}
		summary, err := Job{Engine: e, Files: []*File{file}, Input: input.Options{Limits: config.Limits, Format: format}, Output: io.Discard}.Run(b.Context())
		if err != nil || summary.Status.Invalid+summary.Status.Late > 0 {
			b.Fatal(summary, err)
		}
		events += summary.Status.Messages
	}
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
}
