package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/operator"
)

// chainRules have the user in every key, so that they can be partitioned.
const chainRules = `
- id: usual
  key: user
  feature: {over: 2s, every: 500ms}
  aggregate: {n: count(), mean: avg(n), shops: {of: set(shop), over: 300ms}, seen: last(_time)}
- id: surprise
  key: user
  feature: {over: 1s}
  aggregate: {total: 'sum(n, n > feature("usual").mean)'}
- id: spike
  key: user
  fields: {mean: 'feature("usual").mean', since: '_time - feature("usual").seen', tag: 'type + "!"'}
  pattern: [{begin: a, where: 'n > mean + 2'}, {followedBy: b, where: 'shop not in feature("usual", user).shops && n < a.mean'}]
  within: 400ms
  emit: {mean: a.mean, since: b.since, tag: a.tag}
  suppress: 100ms
- id: plain
  key: user
  fields: {twice: 2 * n}
  pattern: [{begin: a, where: twice > 12}, {followedBy: b, where: twice < 4}]
  within: 300ms
  emit: {n: a.twice}
  resolve: n == 5
  resolveAfter: 600ms
- id: sums
  key: user
  filter: feature("surprise").total > 10
  window: {tumbling: 250ms, allowedLateness: 100ms}
  aggregate: {n: sum(n)}
  report: false
- id: signals
  from: [spike, plain, plain.timeout, plain.resolved, sums]
  key: key
  feature: {over: 1s}
  aggregate: {n: count(), kinds: distinct(rule)}
- id: risk
  from: [spike, plain.timeout, sums]
  key: key
  window: {tumbling: 500ms}
  aggregate: {rules: collect(rule), known: 'max(feature("signals").n)'}
- id: again
  from: [risk, plain.resolved]
  key: key
  pattern: [{begin: a, where: kind == "resolved"}, {followedBy: b, where: data.known > 1}]
  within: 700ms
- id: flagged
  key: user
  pattern: [{begin: a, where: 'feature("signals", user).kinds > 2 && n > 7'}, {followedBy: b, where: n == 0}]
  skip: skipToNext
- id: lasting
  from: [spike, plain.resolved, sums]
  key: key
  window: {tumbling: 200ms, empty: 400ms}
  aggregate: {n: count(), why: last(reason)}
  having: n > 1
  resolve: n == 0
  remind: 200ms
  message: "{{key}}: {{n}} {{why}}"
  labels: {why: {from: why}}
- id: unanswered
  from: [lasting, lasting.resolved, reminding]
  key: key
  pattern: [{begin: a, where: kind == "match"}, {followedBy: b, where: reason == "recovered"}]
  within: 300ms
  alertOn: timeout
  resolve: kind == "resolved"
  resolveAfter: 1s
  remind: 150ms
  suppress: {for: 2s, allow: 2}
  emit: {of: a.message}
- {id: reminding, key: user, pattern: [{begin: a, where: n == 9}], resolve: n == 0, resolveAfter: 1s, remind: 100ms, message: '{{a.shop}}'}
`

func chainConfig(t testing.TB) engine.Config { return disorderedConfig(t, chainRules) }

func disorderedConfig(t testing.TB, text string) engine.Config {
	config := configOf(t, text)
	config.Time.OutOfOrderness, config.Workers = disorder, 1
	return config
}

func withoutCauses(lines []string) []string {
	for i := range lines {
		_, lines[i], _ = strings.Cut(lines[i], " ")
	}
	return lines
}

func TestChainsDependOnNeitherBatchingNorWorkersNorPauses(t *testing.T) {
	defer pauseAfter(operator.MaxResults)
	for seed := range seeds(3) {
		random := rand.New(rand.NewPCG(seed, 3))
		messages, times := traffic(random, 1200)
		for i := range messages { // many events have the same time
			messages[i].Data = eventAt(times[i].Truncate(50*time.Millisecond), strings.TrimSuffix(strings.SplitN(string(messages[i].Data), ",", 2)[1], "}"))
		}
		messages = shuffled(random, messages, times, disorder+90*time.Millisecond)
		config := chainConfig(t)
		pauseAfter(1 << 30)
		want := transcript(t, config, messages, oneByOne)
		for _, part := range []string{`"late"`, `"spike"`, `"risk"`, `"again"`, `"flagged"`, `"reminder","rule":"lasting"`, `"reminder","rule":"unanswered"`, `"resolved"`} {
			if !strings.Contains(strings.Join(want, ""), part) {
				t.Fatalf("seed %d gives no %s", seed, part)
			}
		}
		for _, results := range []int{1, 7, 1 << 14} {
			pauseAfter(results)
			config.Workers, config.FixedRules = 1+random.IntN(8), random.IntN(2) == 0
			got := transcript(t, config, messages, func() int { return 1 + random.IntN(900) })
			sameLines(t, fmt.Sprintf("seed %d, %d workers, a pause after %d results", seed, config.Workers, operator.MaxResults), got, want)
		}
	}
}

func TestChainsDoNotDependOnArrivalOrderWithinTheBound(t *testing.T) {
	for seed := range seeds(3) {
		random := rand.New(rand.NewPCG(seed, 4))
		messages, times := traffic(random, 1000)
		got := transcript(t, chainConfig(t), shuffled(random, messages, times, disorder), func() int { return 100 })
		sameLines(t, fmt.Sprint("seed ", seed), withoutCauses(got), withoutCauses(transcript(t, chainConfig(t), messages, oneByOne)))
	}
}

// chainEdits keep state, reset it, or move a rule to another class or stage.
var chainEdits = [][2]string{
	{"twice < 4}", `'twice < feature("usual").mean'}`}, {"{twice: 2 * n}", "{twice: 2 * n + 1, more: shop}"}, {"over: 2s", "over: 3s"},
	{"from: [spike, plain.timeout, sums]", "from: [sums]"}, {"- id: spike", "- id: spike\n  shadow: true"}, {"within: 700ms", "within: 90ms"},
	{"remind: 200ms", "remind: 130ms"}, {"where: n == 9}", `where: 'n == 9 && feature("usual").n > 0'}`},
}

func TestRestoringAChainChangesNoRecord(t *testing.T) {
	checkRestores(t, chainRules, chainEdits, seeds(4))
}

func checkRestores(t *testing.T, text string, edits [][2]string, seeds uint64) {
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 5))
		config, count := disorderedConfig(t, text), 1200
		if seed == 0 {
			config.Limits.StateBytes, count = 24_000, 4400
		}
		messages, times := traffic(random, count)
		steady, restored := newFeeder(t, config), newFeeder(t, config)
		var images []engine.Image
		both := func(step func(*feeder) []engine.Record) {
			snapshot, encoded := restored.Snapshot(random.IntN(8) == 0), make(chan engine.Image)
			go func() { encoded <- snapshot.Encode() }()
			before, want := config, appendLines(nil, 0, step(steady))
			sameLines(t, fmt.Sprint("while encoding, seed ", seed), appendLines(nil, 0, step(restored)), want)
			images = append(images, <-encoded)
			before.Workers = 1 + random.IntN(4)
			var err error
			restored.Engine, err = engine.Restore(before, images...)
			must(t, err)
			sameLines(t, fmt.Sprint("after a restore, seed ", seed), appendLines(nil, 0, step(restored)), want)
		}
		for batch := range slices.Chunk(shuffled(random, messages, times, disorder+50*time.Millisecond), count/23) {
			both(func(f *feeder) []engine.Record {
				records, err := f.Process(batch)
				must(t, err)
				return records
			})
			edit, edited := edits[random.IntN(len(edits))], config
			edited.Rules = parseRules(t, strings.Replace(text, edit[0], edit[1], 1))
			edited.Rules[random.IntN(len(edited.Rules))].Paused = seed > 0 && random.IntN(3) == 0
			both(func(f *feeder) []engine.Record { return f.update(edited) })
			config = edited
		}
		if dropped := slices.ContainsFunc(steady.Status().Rules, func(r engine.RuleStatus) bool { return r.Dropped > 0 }); seed == 0 && !dropped {
			t.Error("the budget evicted nothing")
		}
		both(func(f *feeder) []engine.Record { return f.End() })
	}
}

func TestRedistributingAChainChangesNoRecord(t *testing.T) { checkRedistribution(t, chainRules) }

func checkRedistribution(t *testing.T, text string) {
	messages, _ := traffic(rand.New(rand.NewPCG(6, 6)), 1800)
	for i := range messages {
		var event struct{ User string }
		must(t, json.Unmarshal(messages[i].Data, &event))
		messages[i].Subject = "e." + event.User
	}
	run := func(counts ...int) (lines []string) {
		engines := []*engine.Engine{newFeeder(t, disorderedConfig(t, text)).Engine}
		collect := func(records []engine.Record, err error) {
			must(t, err)
			for _, record := range records {
				lines = append(lines, string(record.JSON))
			}
		}
		for round, count := range counts {
			partitionOf := func(user string) int { return int(user[len(user)-1]) % count }
			configs := slices.Repeat([]engine.Config{disorderedConfig(t, text)}, count)
			for i := range configs {
				configs[i].Partition = engine.Partition{By: "user", Token: 2, Index: i}
			}
			moved, records, err := engine.Redistribute(engines, configs, partitionOf)
			collect(records, err)
			for i := range moved { // an image names an event by its arrival, so those of records must not have met
				moved[i], err = engine.Restore(configs[i], moved[i].Snapshot(true).Encode())
				must(t, err)
			}
			engines = moved
			for _, m := range messages[round*len(messages)/len(counts) : (round+1)*len(messages)/len(counts)] {
				collect(engines[partitionOf(m.Subject)].Process([]engine.Message{m}))
			}
		}
		for _, e := range engines {
			collect(e.End(), nil)
		}
		slices.Sort(lines)
		return lines
	}
	sameLines(t, "1, 4, 1 and 3 partitions", run(1, 4, 1, 3), run(1))
}

func TestAnExplanationOfAChainHasTheRecordsOfARun(t *testing.T) {
	messages, _ := traffic(rand.New(rand.NewPCG(8, 8)), 800)
	config := chainConfig(t)
	all := withoutCauses(transcript(t, config, messages, oneByOne))
	for _, ids := range [][]string{{"plain"}, {"spike", "usual"}, {"again", "risk", "signals", "sums", "plain", "spike", "surprise", "usual"}} {
		explained := config
		explained.Rules = nil
		for _, id := range ids {
			explained.Rules = append(explained.Rules, config.Rules[slices.IndexFunc(config.Rules, func(r engine.Rule) bool { return r.ID == id })])
		}
		e, err := engine.NewExplainer(explained, []string{"u3"})
		must(t, err)
		records, err := e.Process(messages)
		must(t, err)
		records = slices.DeleteFunc(append(records, e.End()...), func(r engine.Record) bool { return r.Kind == engine.Trace })
		want := slices.DeleteFunc(slices.Clone(all), func(line string) bool {
			return !strings.Contains(line[:100], `"rule":"`+ids[0]+`","version":1,"key":"u3"`)
		})
		if len(want) == 0 {
			t.Fatalf("%s has no records", ids[0])
		}
		sameLines(t, ids[0], withoutCauses(appendLines(nil, 0, records)), want)
	}
}

// The state has features, fields of events, and records that attempts hold.
func TestAChainOfFormat2StillOpens(t *testing.T) {
	const path = "testdata/chain-v2.gob"
	if *writeGolden {
		g := golden{Rules: chainRules}
		messages, _ := traffic(rand.New(rand.NewPCG(2, 2)), 460)
		f := newFeeder(t, g.config(t))
		for batch := range slices.Chunk(messages[:450], 225) {
			_, err := f.Process(batch)
			must(t, err)
			g.Images = append(g.Images, f.Snapshot(false).Encode())
		}
		g.Rest = messages[450:]
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	g := readGolden(t, path)
	e, err := engine.Restore(g.config(t), g.Images...)
	must(t, err)
	sameLines(t, "after the golden images", g.finish(t, e), g.Want)
}
