package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// arrive sends an event of a time with a stamp.
func (f *feeder) arrive(stamp, at time.Duration, fields string) []engine.Record {
	f.t.Helper()
	return f.message(engine.Message{Data: eventAt(at, fields), Stamp: clock(stamp)})
}

func streamConfig(t testing.TB, ruleText string, bufferBytes int64) engine.Config {
	config := configOf(t, ruleText)
	config.Time.OutOfOrderness, config.Limits.BufferBytes = time.Second, bufferBytes
	return config
}

func TestAFullBufferGivesUpTheEventDatedFurthestAhead(t *testing.T) {
	config := streamConfig(t, everyEvent, 800)
	config.Redact, config.Dedupe = []string{"pin"}, engine.Dedupe{By: "id", For: time.Hour}
	f := newFeeder(t, config)
	f.arrive(0, 10*minute, "")
	f.arrive(0, 30*minute, `"id":1,"pin":1234`)
	f.arrive(0, 20*minute, "")
	expect(t, pick(t, f.arrive(s, s, ""), "kind", "position", "reason", "raw"), `"invalid" 2 `+
		`"given up: the buffer is full, and at 22:13:21Z this event was dated furthest ahead, at 22:43:20Z; mend the clock, or raise --max-buffer-bytes" `+
		`"{\"ts\":1700001800000,\"id\":1,\"pin\":\"[redacted]\"}"`)
	expect(t, pick(t, f.arrive(3*s, 3*s, `"id":1`), "kind", "time"), `"match" "22:13:21Z"`)
	status := f.Status()
	expect(t, [4]uint64{status.Invalid, status.Forced, status.Duplicates, uint64(status.Buffered)}, [4]uint64{1, 0, 0, 3})
	expect(t, pick(t, f.End(), "time"), "\"22:13:23Z\"\n\"22:23:20Z\"\n\"22:33:20Z\"")
}

func TestABufferThatIsTooSmallSparesClocksThatAreNearlyRight(t *testing.T) {
	config := streamConfig(t, everyEvent, 2000)
	config.Time.OutOfOrderness = time.Hour
	f := newFeeder(t, config)
	for stamp := time.Duration(0); stamp < 100*s; stamp += s {
		f.arrive(stamp, stamp+50*time.Millisecond, "")
	}
	if status := f.Status(); status.Invalid+status.Late != 0 || status.Forced == 0 {
		t.Errorf("the status is %+v", status)
	}
	for range 100 {
		f.arrive(100*s, 100*s+500*time.Millisecond, "")
	}
	if status := f.Status(); status.Invalid == 0 || !status.Watermark.Before(clock(100*s)) {
		t.Errorf("after a flood from just ahead, the status is %+v", status)
	}
}

func TestJunkHoldsBackNeitherMatchesNorAbsences(t *testing.T) {
	for name, data := range map[string][]byte{"invalid": []byte("not json"), "late": eventAt(-time.Hour, ""), "duplicate": eventAt(0, `"id":1`)} {
		config := streamConfig(t, "- "+everyEvent+"\n- "+absence, 1<<20)
		config.Dedupe = engine.Dedupe{By: "id", For: time.Hour}
		f := newFeeder(t, config)
		f.arrive(0, 0, `"id":1`)
		var got []string
		for stamp := s / 2; stamp <= 20*s; stamp += s / 2 {
			for _, r := range f.message(engine.Message{Data: data, Stamp: clock(stamp)}) {
				if r.Kind == engine.Match {
					got = append(got, fmt.Sprint(r.Name, " at ", stamp))
				}
			}
		}
		expect(t, name+": "+strings.Join(got, ", "), name+": all at 2s, quiet at 12s")
	}
}

func TestJunkAloneStallsOnce(t *testing.T) {
	config := streamConfig(t, absence, 1<<20)
	config.Time.StallAfter = 5 * s
	f := newFeeder(t, config)
	f.arrive(0, 0, "")
	var records []engine.Record
	for stamp := s; stamp <= minute; stamp += s {
		records = append(records, f.message(engine.Message{Data: []byte("junk"), Stamp: clock(stamp)})[1:]...)
	}
	expect(t, pick(t, append(records, f.Silence(time.Hour)...), "kind", "time", "reason"),
		`"stalled" "22:13:23Z" "only invalid, late or duplicate messages have arrived for 5s; time stands still until a good event does"`)
	expect(t, pick(t, f.arrive(2*time.Hour, 2*time.Hour, ""), "kind"), `"match"`)
}

// badTraffic mixes good events with spells of events from the future, of junk, and of old events.
func badTraffic(random *rand.Rand) (messages []engine.Message) {
	var now time.Duration
	for range 60 {
		spell := random.IntN(4)
		for range random.IntN(80) {
			now += time.Duration(random.IntN(120)) * time.Millisecond
			fields := fmt.Sprintf(`"type":"%c","user":"u%d","shop":%d,"n":%d`, 'a'+random.IntN(3), random.IntN(12), random.IntN(3), random.IntN(10))
			data := [][]byte{
				eventAt(now-time.Duration(random.IntN(900))*time.Millisecond, fields+`,"good":true`),
				eventAt(now.Truncate(s)+time.Duration(1+random.IntN(40))*s, fields),
				[]byte("junk"),
				eventAt(now-time.Hour, fields),
			}[spell]
			messages = append(messages, engine.Message{Data: data, Position: uint64(len(messages) + 1), Stamp: clock(now)})
		}
	}
	return messages
}

func TestBadProducersChangeNoRecordAcrossBatchesAndRestores(t *testing.T) {
	for seed := range seeds(10) {
		random := rand.New(rand.NewPCG(seed, 3))
		messages, config := badTraffic(random), streamConfig(t, mixedRules, 24_000)
		config.Dedupe = engine.Dedupe{By: `string(ts) + user`, For: minute}
		want := transcript(t, config, messages, oneByOne)
		ids := map[string]bool{}
		for _, line := range want {
			id := strings.Split(line, `"`)[3]
			if ids[id] || !strings.Contains(line, `"rule"`) && strings.Contains(line, "good") {
				t.Fatalf("seed %d: an id has come twice, or a good event was set aside: %s", seed, line)
			}
			ids[id] = true
		}
		if !slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, "given up") }) {
			t.Fatalf("seed %d gives up no event", seed)
		}
		e := newFeeder(t, config).Engine
		var got []string
		var images []engine.Image
		for done := 0; done < len(messages); {
			batch := messages[done:min(len(messages), done+1+random.IntN(60))]
			records, err := e.Process(batch)
			must(t, err)
			got = appendLines(got, done, records)
			done += len(batch)
			if e.Watermark().After(batch[len(batch)-1].Stamp) {
				t.Fatalf("seed %d: the watermark has passed the clock", seed)
			}
			images = append(images, e.Snapshot(random.IntN(20) == 0).Encode())
			if random.IntN(3) == 0 {
				config.Workers = 1 + random.IntN(4)
				e, err = engine.Restore(config, images...)
				must(t, err)
			}
		}
		sameLines(t, fmt.Sprint("seed ", seed), appendLines(got, len(messages), e.End()), want)
	}
}
