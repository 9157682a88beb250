package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const mixedRules = `
- id: pair
  key: user
  pattern: [{begin: a, where: type == "a" && n > 3}, {followedBy: b, where: type == "b" && n > a.n}]
  within: 400ms
- id: absent
  key: user
  pattern: [{begin: a, where: type == "a"}, {notFollowedBy: c, where: type == "c", within: 300ms}]
- id: run
  filter: type != "c"
  key: [user, shop]
  pattern: [{begin: xs, where: n < 7, timesOrMore: 2, greedy: true, gap: 250ms}]
  skip: skipPastLastEvent
  emit: {total: "sum(xs, .n)"}
- id: strict
  filter: shop == 1
  pattern: [{begin: a, where: n == 9}, {next: b, where: n < 5}]
- id: flood
  key: shop
  pattern: [{begin: a, where: type == "a"}, {followedByAny: b, where: type == "c" && n == 0 && user == a.user}]
  within: 1s
  timeouts: false
- id: loud
  key: user
  pattern: [{begin: a, where: n > 6}]
  suppress: {for: 700ms, by: [a.shop]}
  resolve: n == 0
  resolveAfter: 900ms
- id: held
  key: shop
  pattern: [{begin: a, where: type == "a"}, {followedBy: b, where: type == "b" && n == a.n}]
  within: 500ms
  skip: skipToNext
  resolve: n == 1
- id: totals
  key: user
  window: {tumbling: 500ms, allowedLateness: 100ms, empty: 1s}
  aggregate: {n: count(), total: sum(n), shops: distinct(shop), high: "percentile(n, 90)"}
  having: n == 0 || total > 40
- id: busy
  key: user
  window: {sliding: 300ms}
  aggregate: {n: count(type == "a"), top: max(n)}
  having: n > 1
  for: 50ms
  resolve: true
  suppress: 400ms
- id: visits
  filter: type == "b"
  key: user
  window: {session: 200ms, allowedLateness: 50ms}
  aggregate: {all: collect(n)}
- id: overdue
  key: user
  pattern: [{begin: a, where: type == "a"}, {followedBy: b, where: type == "b"}]
  within: 200ms
  alertOn: timeout
  having: a.n > 2
  resolve: n == 0
  resolveAfter: 2s
  remind: 200ms
  suppress: {for: 3s, allow: 2}
  message: "{{key}} has waited since {{a.n}}"
  labels: {shop: {from: a.shop}}
- id: high
  key: user
  window: {sliding: 200ms, every: 100ms, allowedLateness: 100ms}
  aggregate: {mean: 'avg(n == 4 ? type : n)', latest: 'last(n == 5 ? type : n)'}
  having: mean > 5 && latest > 1
  for: 100ms
  resolve: mean < 4
  remind: 100ms
  emit: {mean: mean, at: _time}
`

const disorder = 200 * time.Millisecond

// traffic returns events in order of time, each at a time of its own.
func traffic(random *rand.Rand, count int) (messages []engine.Message, times []time.Duration) {
	var at time.Duration
	for i := range count {
		at += time.Duration(1+random.IntN(12)) * time.Millisecond
		fields := fmt.Sprintf(`"type":"%c","user":"u%d","shop":%d,"n":%d`, 'a'+random.IntN(3), random.IntN(12), random.IntN(3), random.IntN(10))
		messages, times = append(messages, engine.Message{Data: eventAt(at, fields), Position: uint64(i + 1)}), append(times, at)
	}
	return messages, times
}

// shuffled delays each message by up to most.
func shuffled(random *rand.Rand, messages []engine.Message, times []time.Duration, most time.Duration) []engine.Message {
	arrives := make([]time.Duration, len(messages))
	for i := range arrives {
		arrives[i] = times[i] + time.Duration(random.Int64N(int64(most)+1))
	}
	return slices.SortedFunc(slices.Values(messages), func(a, b engine.Message) int {
		return cmp.Compare(arrives[a.Position-1], arrives[b.Position-1])
	})
}

func mixedConfig(t testing.TB) engine.Config {
	config := configOf(t, mixedRules)
	config.Time.OutOfOrderness, config.Limits.Attempts, config.Workers = disorder, 14, 1
	return config
}

// transcript returns each record, after the number of the message that caused it.
func transcript(t testing.TB, config engine.Config, messages []engine.Message, batchSize func() int) (lines []string) {
	t.Helper()
	e := newFeeder(t, config)
	for done := 0; done < len(messages); {
		batch := messages[done:min(len(messages), done+batchSize())]
		records, err := e.Process(batch)
		must(t, err)
		lines = appendLines(lines, done, records)
		done += len(batch)
	}
	return appendLines(lines, len(messages), e.End())
}

func appendLines(lines []string, done int, records []engine.Record) []string {
	for _, record := range records {
		lines = append(lines, fmt.Sprintf("%d %s", done+record.Cause, record.JSON))
	}
	return lines
}

func oneByOne() int { return 1 }

func sameLines(t testing.TB, label string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: line %d is\n%s\nwant\n%s", label, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d lines, want %d", label, len(got), len(want))
	}
}

func TestRecordsDependOnNeitherBatchingNorWorkers(t *testing.T) {
	for seed := range seeds(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		messages, times := traffic(random, 2000)
		messages = shuffled(random, messages, times, disorder+30*time.Millisecond)
		messages[random.IntN(len(messages))].Data = []byte("broken")
		config := mixedConfig(t)
		want := transcript(t, config, messages, oneByOne)
		for _, kind := range []string{"match", "timeout", "late", "invalid", "overflow", "resolved", "reminder"} {
			if !strings.Contains(strings.Join(want, ""), `"kind":"`+kind) {
				t.Fatalf("seed %d gives no %s", seed, kind)
			}
		}
		for _, largest := range []int{5, 700, 5000} {
			config.Workers, config.FixedRules = 1+random.IntN(7), random.IntN(2) == 0
			got := transcript(t, config, messages, func() int { return 1 + random.IntN(largest) })
			sameLines(t, fmt.Sprintf("seed %d, %d workers, batches up to %d", seed, config.Workers, largest), got, want)
		}
	}
}

func TestRecordsDoNotDependOnArrivalOrderWithinTheBound(t *testing.T) {
	records := func(messages []engine.Message) []string {
		lines := transcript(t, mixedConfig(t), messages, func() int { return 100 })
		for i := range lines {
			_, lines[i], _ = strings.Cut(lines[i], " ")
		}
		return lines
	}
	for seed := range seeds(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		messages, times := traffic(random, 1000)
		sameLines(t, fmt.Sprint("seed ", seed), records(shuffled(random, messages, times, disorder)), records(messages))
	}
}

func TestRulesDoNotAffectEachOther(t *testing.T) {
	messages, _ := traffic(rand.New(rand.NewPCG(7, 7)), 2000)
	config := mixedConfig(t)
	config.FixedRules = true
	together := transcript(t, config, messages, oneByOne)
	for _, rule := range config.Rules {
		alone := config
		alone.Rules = []engine.Rule{rule}
		want := slices.DeleteFunc(slices.Clone(together), func(line string) bool { return !strings.Contains(line, `"rule":"`+rule.ID+`"`) })
		if len(want) == 0 {
			t.Fatalf("%s gives no records", rule.ID)
		}
		sameLines(t, rule.ID, transcript(t, alone, messages, oneByOne), want)
	}
}
