package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/record"
)

const probeRule = `
id: probes
key: card
pattern:
  - {begin: probes, where: amount < 2, timesOrMore: 3, greedy: true}
  - {followedBy: cashout, where: amount >= 100}
within: 10m
emit: {probes: len(probes)}
`

// probe sends a card's tiny charges, a millisecond apart.
func (f *feeder) probe(from time.Duration, card string, count int) {
	for i := range count {
		expect(f.t, len(f.send(from+time.Duration(i)*time.Millisecond, fmt.Sprintf(`"card":%q,"amount":1,"n":%d`, card, i))), 0)
	}
}

// sums adds records up by kind, with an overflow's reason and a match's truncation. It also checks that their ids differ.
func sums(t *testing.T, records []engine.Record) (counts map[string]int, bytes int) {
	t.Helper()
	counts, ids := map[string]int{}, map[string]bool{}
	for _, r := range records {
		var fields struct {
			ID, Reason string
			Dropped    int
			Truncated  bool
		}
		must(t, json.Unmarshal(r.JSON, &fields))
		if ids[fields.ID] {
			t.Fatalf("two records have the id of %s", r.JSON)
		}
		ids[fields.ID] = true
		switch {
		case r.Kind == engine.Overflow:
			counts[fields.Reason] += fields.Dropped
		case fields.Truncated:
			counts["truncated"]++
		default:
			counts[string(r.Kind)]++
			bytes += len(r.JSON)
		}
	}
	return counts, bytes
}

func TestTimeoutsPastTheBurstLimitAreSummed(t *testing.T) {
	config := configOf(t, probeRule)
	config.Limits.BurstBytes = 200_000
	f := newFeeder(t, config)
	f.probe(0, "hot", 500)
	f.probe(s, "calm", 3)
	records := f.End()
	counts, bytes := sums(t, records)
	expect(t, counts["timeout"]+counts["burstBytes"], 503)
	if bytes > 210_000 || bytes < 150_000 {
		t.Errorf("the timeouts have %d bytes", bytes)
	}
	calm := slices.DeleteFunc(slices.Clone(records), func(r engine.Record) bool { return !strings.Contains(string(r.JSON), `"key":"calm"`) })
	expect(t, pick(t, calm, "kind"), "\"timeout\"\n\"timeout\"\n\"timeout\"")
	expect(t, pick(t, records[len(records)-1:], "kind", "key", "reason", "limit"), `"overflow" "hot" "burstBytes" 200000`)
	expect(t, int(f.Status().Rules[0].Dropped), counts["burstBytes"])
}

func TestAMatchPastTheBurstLimitIsTruncated(t *testing.T) {
	config := configOf(t, probeRule+"timeouts: false")
	config.Limits.BurstBytes = 30_000
	f := newFeeder(t, config)
	f.probe(0, "hot", 500)
	records := f.send(s, `"card":"hot","amount":100`)
	counts, _ := sums(t, records)
	expect(t, fmt.Sprint(counts), "map[match:1 truncated:497]")
	expect(t, pick(t, records[1:2], "events", "data", "truncated"), `{"probes":[`+
		`{"ts":1700000000001,"card":"hot","amount":1,"n":1},{"ts":1700000000499,"card":"hot","amount":1,"n":499}],`+
		`"cashout":[{"ts":1700000001000,"card":"hot","amount":100}]} {"probes":499} true`)

	f.probe(minute, "hot", 3)
	records = f.send(minute+s, `"card":"hot","amount":100`)
	expect(t, pick(t, records[:1], "data", "truncated"), `{"probes":503}`) // the next minute has its own budget
}

// Each success completes every attempt, so the matches number the attempts times the successes.
const multiplying = `{id: m, pattern: [{begin: a, where: "!ok"}, {followedByAny: b, where: ok}], within: 1h, timeouts: false}`

func multiplied(fails, successes int, apart time.Duration) (messages []engine.Message) {
	for i := range fails + successes {
		messages = append(messages, engine.Message{Position: uint64(i + 1), Data: eventAt(time.Duration(i)*apart, fmt.Sprintf(`"ok":%v`, i >= fails))})
	}
	return messages
}

func TestEveryMatchIsReportedOrCounted(t *testing.T) {
	for _, apart := range []time.Duration{0, time.Millisecond} {
		config := configOf(t, multiplying)
		config.Limits.BurstBytes, config.Time.OutOfOrderness = 10_000, s
		f := newFeeder(t, config)
		records, err := f.Process(multiplied(200, 150, apart))
		must(t, err)
		counts, _ := sums(t, append(records, f.End()...))
		expect(t, counts["truncated"], record.MaxTruncated)
		expect(t, counts["match"]+counts["truncated"]+counts["matches"], 200*150)
	}
}

func TestMatchesThatTheEndReleasesAreCounted(t *testing.T) {
	config := configOf(t, `{id: r, pattern: [{begin: a, where: opens}, {followedBy: b, where: "!opens && v == a.v"}], skip: skipToNext}`)
	config.Limits.BurstBytes = 1000
	f := newFeeder(t, config)
	f.send(0, `"opens":true,"v":-1`) // holds all later matches back
	const pairs = record.MaxTruncated + 50
	for i := range 2 * pairs {
		f.send(s, fmt.Sprintf(`"opens":%v,"v":%d`, i%2 == 0, i/2))
	}
	records := f.End()
	counts, _ := sums(t, records)
	expect(t, counts["match"]+counts["truncated"]+counts["matches"], pairs)
	expect(t, pick(t, records[len(records)-1:], "kind", "time"), `"overflow" "22:13:21Z"`)
}

func TestAPauseReportsItsSumUnderAnIDOfItsOwn(t *testing.T) {
	config := configOf(t, `{id: r, pattern: [{begin: a}, {followedBy: b, where: done}], within: 1s}`)
	config.Limits.BurstBytes = 100
	f := newFeeder(t, config)
	for _, at := range []time.Duration{0, 0, time.Millisecond} {
		f.send(at, "")
	}
	records := f.send(s+time.Millisecond, "")
	config.Rules[0].Paused = true
	counts, _ := sums(t, append(records, f.update(config)...))
	expect(t, fmt.Sprint(counts), "map[burstBytes:3]")
}

func TestAPauseOfAWorkerAtTheEndKeepsSuppression(t *testing.T) {
	defer func(old int) { operator.MaxResults = old }(operator.MaxResults)
	operator.MaxResults = 1
	f := newFeeder(t, configOf(t, `
- {id: held, pattern: [{begin: a, where: t == "a"}, {followedBy: b, where: t == "b" && v == a.v}], skip: skipToNext, suppress: 1h}
- {id: other, key: k, pattern: [{begin: a}, {followedBy: b, where: done}], within: 90d}`))
	for i, fields := range []string{`"a","v":1`, `"b","v":1`, `"a","v":2`, `"a","v":3`, `"b","v":3`} {
		f.send(time.Duration(i)*s, `"t":`+fields)
	}
	for k := range 500 {
		f.send(time.Duration(k+1)*minute/10, fmt.Sprintf(`"k":%d`, k))
	}
	counts, _ := sums(t, f.End())
	expect(t, fmt.Sprint(counts), "map[timeout:500]")
}

func TestSuppressedMatchesSpendNoBudget(t *testing.T) {
	config := configOf(t, `{id: a, pattern: [{begin: a}], suppress: 10s}`)
	config.Limits.BurstBytes = 10_000
	records, err := newFeeder(t, config).Process(multiplied(2000, 0, 10*time.Millisecond))
	must(t, err)
	expect(t, pick(t, records, "suppressed", "truncated"), "0\n999")
}

// pauseAfter sets how many results the workers and the reporter make at a time.
func pauseAfter(results int) { operator.MaxResults, record.MaxReminders = results, results }

func TestRecordsDoNotDependOnWhereWorkersPause(t *testing.T) {
	defer pauseAfter(operator.MaxResults)
	for seed := range seeds(4) {
		random := rand.New(rand.NewPCG(seed, 2))
		messages, times := traffic(random, 1500)
		for i := range messages { // jumps in time, and many events with the same time
			at := (times[i] + time.Duration(i/400)*3*minute).Truncate(40 * time.Millisecond)
			messages[i].Data = eventAt(at, strings.TrimSuffix(strings.SplitN(string(messages[i].Data), ",", 2)[1], "}"))
		}
		messages = shuffled(random, messages, times, disorder+30*time.Millisecond)
		config := mixedConfig(t)
		config.Limits.BurstBytes = 4000
		pauseAfter(1 << 30)
		want := transcript(t, config, messages, oneByOne)
		if all := strings.Join(want, ""); !strings.Contains(all, `"truncated"`) || !strings.Contains(all, `"burstBytes"`) {
			t.Fatalf("seed %d passes no burst limit", seed)
		}
		for _, results := range []int{1, 7, 100} {
			pauseAfter(results)
			config.Workers = 1 + random.IntN(5)
			got := transcript(t, config, messages, func() int { return 1 + random.IntN(2000) })
			sameLines(t, fmt.Sprintf("seed %d, %d workers, a pause after %d results", seed, config.Workers, operator.MaxResults), got, want)
		}
	}
}

func TestOneCallFlushesItsRecordsInPieces(t *testing.T) {
	config := configOf(t, multiplying)
	config.Limits.BurstBytes = 0
	messages := multiplied(300, 200, time.Millisecond)
	want, err := newFeeder(t, config).Process(messages)
	must(t, err)

	f := newFeeder(t, config)
	var got []engine.Record
	(*pipeline.Pipeline)(f.Engine).SetFlush(func(piece []engine.Record) error {
		if _, bytes := sums(t, piece); bytes > pipeline.PieceBytes*11/10 {
			t.Errorf("a piece has %d bytes", bytes)
		}
		got = append(got, piece...)
		return nil
	})
	rest, err := f.Process(messages)
	must(t, err)
	if len(rest) > len(got) {
		t.Errorf("%d records were flushed and %d were not", len(got), len(rest))
	}
	sameLines(t, "in pieces", appendLines(nil, 0, append(got, rest...)), appendLines(nil, 0, want))
}

func TestAFailedFlushOrAnInterruptEndsTheWork(t *testing.T) {
	failure := errors.New("no room")
	for _, want := range []error{failure, pipeline.ErrInterrupted} {
		config := configOf(t, multiplying)
		config.Limits.BurstBytes = 0
		f, pieces := newFeeder(t, config), 0
		p := (*pipeline.Pipeline)(f.Engine)
		p.SetFlush(func([]engine.Record) error {
			pieces++
			if errors.Is(want, failure) {
				return failure
			}
			p.Interrupt()
			return nil
		})
		records, err := f.Process(multiplied(2000, 2000, time.Millisecond))
		if !errors.Is(err, want) || !errors.Is(p.Err(), want) || pieces != 1 || len(records)+len(f.End()) > 0 {
			t.Errorf("got %v after %d pieces, and %d records", err, pieces, len(records))
		}
		if matches := f.Status().Rules[0].Matches; matches > 100_000 {
			t.Errorf("it went on to %d matches", matches)
		}
	}
}
