package engine_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const (
	everyEvent = `{id: all, pattern: [{begin: x}]}`
	absence    = `{id: quiet, pattern: [{begin: x}, {notFollowedBy: y, within: 10s}]}`
)

func TestLateIsExactlyBehindTheBound(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Time.OutOfOrderness = 2 * time.Second
	f := newFeeder(t, config)
	expect(t, len(f.send(5*time.Second, "")), 0)
	expect(t, pick(t, f.send(3*time.Second, ""), "kind"), `"match"`)
	expect(t, pick(t, f.send(2999*time.Millisecond, ""), "kind", "time", "watermark", "event"),
		`"late" "22:13:22.999Z" "22:13:22.999999999Z" {"ts":1700000002999}`)
}

func TestEndings(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*engine.Engine) []engine.Record
		want string
	}{
		"end":           {(*engine.Engine).End, `"22:13:30Z"`},
		"last event":    {(*engine.Engine).EndAtLastEvent, ""},
		"short silence": {func(e *engine.Engine) []engine.Record { return e.Silence(11*time.Second - 1) }, ""},
		"long silence":  {func(e *engine.Engine) []engine.Record { return e.Silence(11 * time.Second) }, `"22:13:30Z"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, configOf(t, absence))
			f.send(0, "")
			expect(t, pick(t, test.end(f.Engine), "time"), test.want)
		})
	}
}

func TestTimeFields(t *testing.T) {
	for field, data := range map[string]string{
		"":               `{"@timestamp":"2023-11-14T22:13:20Z"}`,
		"@timestamp":     `{"@timestamp":1700000000}`,
		"event-time":     `{"event-time":1700000000}`,
		"Event Time":     `{"Event Time":1700000000}`,
		"date":           `{"date":1700000000}`,
		"meta.at":        `{"meta":{"at":1700000000}}`,
		"a ?? b":         `{"b":1700000000}`,
		`_headers["at"]`: `{}`,
	} {
		config := configOf(t, everyEvent)
		config.Time.Field, config.FixedRules = field, true
		records := newFeeder(t, config).message(engine.Message{Data: []byte(data), Headers: map[string][]string{"at": {"1700000000"}}})
		expect(t, field+pick(t, records, "kind", "time"), field+`"match" "22:13:20Z"`)
	}
}

func TestABinaryCloudEventNeedsNoSetting(t *testing.T) {
	m := engine.Message{Headers: map[string][]string{"ce-specversion": {"1.0"}, "Ce-Time": {"2023-11-14T22:13:20Z"}}}
	expect(t, pick(t, newFeeder(t, configOf(t, everyEvent)).message(m), "time", "events"), `"22:13:20Z" {"x":[{}]}`)
}

func TestACloudEventsTimeBeatsAnExtension(t *testing.T) {
	for others, want := range map[string]string{`"specversion":"1.0"`: `"22:13:20Z"`, `"data":{"specversion":"1.0"}`: `"22:13:25Z"`} {
		m := engine.Message{Data: []byte(`{"timestamp":1700000005,"time":"2023-11-14T22:13:20Z",` + others + `}`)}
		expect(t, pick(t, newFeeder(t, configOf(t, everyEvent)).message(m), "time"), want)
	}
}

func TestIngestionTimeIsNeverLate(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Time.Mode = engine.IngestionTime
	f := newFeeder(t, config)
	f.message(engine.Message{Data: []byte(`{}`), Stamp: clock(time.Second)})
	expect(t, pick(t, f.message(engine.Message{Data: []byte(`{}`), Stamp: clock(0)}), "kind", "time"), `"match" "22:13:21Z"`)
}

func TestASlowLaneIsWaitedFor(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Time.Lanes = []string{"e.fast.>", "e.slow.>"}
	f := newFeeder(t, config)
	send := func(subject string, at time.Duration) string {
		return pick(t, f.message(engine.Message{Data: eventAt(at, ""), Subject: subject, Stamp: clock(time.Minute)}), "kind", "time")
	}
	expect(t, send("e.fast.1", 30*time.Second), "")
	expect(t, send("e.slow.1", time.Second), `"match" "22:13:21Z"`)
}

func TestAFullBuffer(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Time.OutOfOrderness, config.Limits.BufferBytes = time.Hour, 500
	f := newFeeder(t, config)
	f.send(3*time.Second, "")
	f.send(time.Second, "")
	expect(t, pick(t, f.send(2*time.Second, ""), "kind", "time"), `"match" "22:13:21Z"`)
	expect(t, pick(t, f.send(0, ""), "kind"), `"late"`)
	expect(t, f.Status().Forced, 1)

	config.Time.OutOfOrderness, config.Files = engine.Forever, []string{"a"}
	m := engine.Message{Data: eventAt(0, "")}
	if _, err := newFeeder(t, config).Process([]engine.Message{m, m, m}); !errors.Is(err, engine.ErrBufferFull) {
		t.Errorf("sorting a file that does not fit gave %v", err)
	}
}

func TestTimeCanEndPastWhatNanosecondsHold(t *testing.T) {
	f := newFeeder(t, configOf(t, absence))
	f.send(0, "")
	expect(t, pick(t, f.EndAt(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)), "kind"), `"match"`)
}

func TestARepeatedHourIsReadInTheOrderOfItsEvents(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Time.Zone = "Europe/Berlin"
	f := newFeeder(t, config)
	for _, step := range [][2]string{
		{"02:10", "00:10"}, {"02:55", "00:55"}, {"02:05", "01:05"}, {"02:50", "01:50"}, {"03:00", "02:00"},
	} {
		records := f.message(engine.Message{Data: []byte(`{"ts":"2026-10-25 ` + step[0] + `"}`)})
		expect(t, pick(t, records, "kind", "time"), `"match" "2026-10-25T`+step[1]+`:00Z"`)
	}
	f = newFeeder(t, config)
	f.message(engine.Message{Data: []byte(`{"ts":"2026-10-25T01:00:05Z"}`)})
	expect(t, pick(t, f.message(engine.Message{Data: []byte(`{"ts":"2026-10-25 02:59"}`)}), "kind", "time"), `"late" "2026-10-25T00:59:00Z"`)
}

func TestARepeatedHourIsReadByLaneAndArrival(t *testing.T) {
	type step struct{ subject, local, arrives, want string } // all but local are in UTC
	for name, steps := range map[string][]step{
		"a straggler is not put after its arrival": {
			{"a", "02:40", "00:40", "00:40"}, {"a", "02:25", "00:41", "00:25"}, {"a", "02:05", "01:05", "01:05"},
		},
		"a lane that catches up keeps its own order": {
			{"a", "04:00", "09:00", "03:00"}, {"b", "02:10", "09:00", "00:10"}, {"b", "02:55", "09:00", "00:55"}, {"b", "02:05", "09:00", "01:05"},
		},
		"a quiet lane follows the others": {{"a", "02:55", "00:55", "00:55"}, {"b", "02:30", "01:30", "01:30"}},
	} {
		config := configOf(t, everyEvent)
		config.Time.Zone, config.Time.Lanes, config.Time.OutOfOrderness = "Europe/Berlin", []string{"a", "b"}, 24*time.Hour
		for last, s := range steps {
			f := newFeeder(t, config)
			for _, s := range steps[:last+1] {
				stamp, err := time.Parse(time.DateTime, "2026-10-25 "+s.arrives+":00")
				must(t, err)
				f.message(engine.Message{Subject: s.subject, Stamp: stamp, Data: []byte(`{"ts":"2026-10-25 ` + s.local + `"}`)})
			}
			if got := pick(t, f.End(), "time"); !strings.Contains(got, "T"+s.want) {
				t.Errorf("%s: %s was not read as %s:\n%s", name, s.local, s.want, got)
			}
		}
	}
}
