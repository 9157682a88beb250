package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

const anyEventRule = "id: any\npattern: [{begin: it}]"

func syslogLines(stamps ...string) (messages []engine.Message) {
	for i, stamp := range stamps {
		messages = append(messages, engine.Message{Data: []byte(stamp + " gate su: hello"), Position: uint64(i + 1)})
	}
	return messages
}

func syslogFile(t *testing.T, year int) engine.Config {
	config := configOf(t, "id: any\nfilter: _time.Year() > 2000\npattern: [{begin: it}]")
	config.Input.Parse, config.Files, config.Time.Year, config.Time.OutOfOrderness = "syslog", []string{"auth.log"}, year, time.Minute
	return config
}

func TestAStampTakesTheYearNearestToTheOneBeforeHoweverItIsBatched(t *testing.T) {
	messages := syslogLines("Dec 31 23:59:50", "Jan  1 00:00:05", "Dec 31 23:59:58", "Feb 29 12:00:00", "Jul  1 00:00:00",
		"Nov  1 00:00:00", "Feb 29 12:00:00", "Mar  1 00:00:00")
	const want = `"2023-12-31T23:59:50Z"
"2023-12-31T23:59:58Z"
"2024-01-01T00:00:05Z"
"2024-02-29T12:00:00Z"
"2024-07-01T00:00:00Z"
"bad time: 2025 has no 29 February; check time.year (--time-year)"
"2024-11-01T00:00:00Z"
"2025-03-01T00:00:00Z"`
	for size := 1; size <= len(messages); size++ {
		e := newFeeder(t, syslogFile(t, 2023))
		var batches []*engine.Batch // all are prepared before any is applied
		for part := range slices.Chunk(messages, size) {
			batches = append(batches, e.Prepare(part))
		}
		var records []engine.Record
		for _, b := range batches {
			more, err := e.Apply(b)
			must(t, err)
			records = append(records, more...)
		}
		expect(t, pick(t, append(records, e.End()...), "time", "reason"), want)
	}
}

func TestYearsGoOnAfterARestore(t *testing.T) {
	config, messages := syslogFile(t, 2023), syslogLines("Dec 31 23:59:50", "Jan  1 00:00:05")
	e := newFeeder(t, config)
	e.message(messages[0])
	restored, err := engine.Restore(config, e.Snapshot(true).Encode())
	must(t, err)
	e.Engine = restored
	expect(t, pick(t, append(e.message(messages[1]), e.End()...), "time"), "\"2023-12-31T23:59:50Z\"\n\"2024-01-01T00:00:05Z\"")
}

func TestOnAStreamAStampTakesTheYearNearestToItsArrival(t *testing.T) {
	config := configOf(t, anyEventRule)
	config.Input.Parse, config.Time.Zone = "syslog", "Europe/Berlin"
	for stamp, want := range map[string]string{"Dec 31 23:59:00": `"2025-12-31T22:59:00Z"`, "Jan  1 01:00:30": `"2026-01-01T00:00:30Z"`} {
		for _, arrival := range []time.Duration{-time.Second, time.Second} {
			e, m := newFeeder(t, config), syslogLines(stamp)[0]
			m.Stamp = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(arrival)
			expect(t, pick(t, append(e.message(m), e.End()...), "time"), want)
		}
	}
}

func TestTheSearchForADocumentsEventsHasADepth(t *testing.T) {
	config := configOf(t, anyEventRule)
	config.Input.EventsAt = "a.b"
	for depth, want := range map[int]string{14: `"match"`, 15: `"invalid" "the document is nested over 16 levels deep on the way to a.b"`} {
		e := newFeeder(t, config)
		document := `{"a":` + strings.Repeat("[", depth) + `{"b":[{"ts":1700000000}]}` + strings.Repeat("]", depth) + "}"
		expect(t, pick(t, append(e.message(engine.Message{Data: []byte(document)}), e.End()...), "kind", "reason"), want)
	}
}

func TestParsedEventsAreDeduplicatedAndRedacted(t *testing.T) {
	config := configOf(t, anyEventRule)
	config.Input.Format, config.Redact, config.Dedupe = "logfmt", []string{"pin"}, engine.Dedupe{By: "id", For: time.Hour}
	config.Time.OutOfOrderness = 0
	e := newFeeder(t, config)
	var records []engine.Record
	for _, line := range []string{"ts=1700000009 id=1 pin=4711", "ts=1700000009 id=1", "ts=1700000000 pin=4711", "pin=4711", `{"a":"pin=4711"}`} {
		records = append(records, e.message(engine.Message{Data: []byte(line)})...)
	}
	expect(t, pick(t, append(records, e.End()...), "kind", "events", "event", "raw"), `"match" {"it":[{"ts":1700000009,"id":1,"pin":"[redacted]"}]}
"late" {"ts":1700000000,"pin":"[redacted]"}
"invalid" "[redacted]"
"invalid" "[redacted]"`)
}

// documents returns a message for each list of seconds.
func documents(lists ...string) (messages []engine.Message) {
	for i, list := range lists {
		var events []string
		for second := range strings.FieldsSeq(list) {
			events = append(events, `{"ts":170000000`+second+`}`)
		}
		messages = append(messages, engine.Message{Data: fmt.Appendf(nil, `{"a":{"b":[%s]}}`, strings.Join(events, ",")), Position: uint64(i + 1)})
	}
	return messages
}

func documentConfig(t *testing.T) engine.Config {
	config := configOf(t, anyEventRule)
	config.Input.EventsAt, config.Time.OutOfOrderness = "a.b", 0
	return config
}

func TestEachElementOfADocumentIsAnEvent(t *testing.T) {
	e := newFeeder(t, documentConfig(t))
	records, err := e.Process(append(documents("1 1", "", "3 2"),
		engine.Message{Data: []byte(`{"a":1}`), Position: 4}, engine.Message{Data: []byte(`{"a":[{"b":[7]}]}`), Position: 5}))
	must(t, err)
	expect(t, pick(t, records, "kind", "position", "element", "time", "reason"), `"match" "22:13:21Z"
"match" "22:13:21Z"
"match" "22:13:23Z"
"late" 3 2 "22:13:22Z"
"invalid" 4 "the document has no list a.b"
"invalid" 5 1 "not a JSON object"`)
	var causes []int
	for _, r := range records {
		causes = append(causes, r.Cause)
	}
	expect(t, fmt.Sprint(causes), "[0 0 2 2 3 4]")
	expect(t, pick(t, records[:1], "id") != pick(t, records[1:2], "id"), true)
	expect(t, e.Status().Messages, 6)
}

func TestAReplayFindsTheSameElementsLate(t *testing.T) {
	messages := documents("1", "6 3 8 7")
	config := documentConfig(t)
	config.Time.OutOfOrderness, config.Time.Idle = 0, time.Second
	live := newFeeder(t, config)
	records := slices.Concat(live.message(messages[0]), live.Silence(4*time.Second), live.message(messages[1]))
	var advances []pipeline.Advance
	for _, r := range records {
		if a, late := pipeline.AdvanceOf(r.JSON); late {
			advances = append(advances, a)
		}
	}
	expect(t, len(advances), 2)
	replayed, err := (*pipeline.Pipeline)(newFeeder(t, config).Engine).Replay(messages, advances)
	must(t, err)
	expect(t, pick(t, replayed, "id", "kind", "time"), pick(t, records, "id", "kind", "time"))
}
