package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/subject"
	"github.com/cepd/cepd/rules"
)

const silentHost = `{id: silent, key: host, keys: hosts, window: {tumbling: 10s, empty: 10s}, aggregate: {n: count()}, having: n == 0}`

var firingHost = strings.Replace(silentHost, "having:", "resolve: true, having:", 1)

// withHosts returns the settings of some rules and of the list hosts.
func withHosts(t testing.TB, ruleText string, hosts ...string) engine.Config {
	t.Helper()
	config := engine.DefaultConfig()
	config.Time.OutOfOrderness = 0
	set, err := rules.Parse("test.yaml", fmt.Appendf(nil, "%s\n---\n{list: hosts, values: [%s]}", ruleText, strings.Join(hosts, ", ")), rules.Options{})
	must(t, err)
	for _, definition := range set.Rules {
		config.Rules = append(config.Rules, definition.Rule)
	}
	config.Lists = []*engine.List{set.Lists[0].List}
	return config
}

func (f *feeder) beat(at time.Duration, host string) []engine.Record {
	f.t.Helper()
	return f.send(at, fmt.Sprintf(`"host":%q`, host))
}

// told gives each record's kind, key and the second of its time.
func told(t testing.TB, records []engine.Record) string {
	t.Helper()
	return strings.NewReplacer(`"`, "", "22:", "", "Z", "", "\n", ", ").Replace(pick(t, records, "kind", "key", "time"))
}

func TestAHostThatNeverStartedIsMissed(t *testing.T) {
	f := newFeeder(t, withHosts(t, silentHost, "a", "b"))
	expect(t, f.Status().Rules[0].UnwatchedKeys, 2)
	expect(t, told(t, f.beat(0, "a")), "")
	expect(t, f.Status().Rules[0].UnwatchedKeys, 0)
	expect(t, told(t, f.beat(11*s, "c")), "match b 13:30")
	// The members are tested for longer than empty, and c is not.
	expect(t, told(t, f.beat(45*s, "a")), "match a 13:40, match b 13:40, match a 13:50, match b 13:50, match c 13:50, match a 14:00, match b 14:00")
	// At the end of the input b's last window is the one that has begun, while empty gives a one more.
	expect(t, told(t, f.End()), "match b 14:10, match a 14:20")
	expect(t, f.Status().Rules[0].Keys, 0)
}

func TestExpectingBeginsWithTheFirstWholeWindowAfterTheEarliestEvent(t *testing.T) {
	for _, outOfOrderness := range []time.Duration{30 * s, engine.Forever} {
		config := withHosts(t, strings.Replace(silentHost, "key:", "filter: host != nil, key:", 1), "b")
		config.Time.OutOfOrderness, config.FixedRules = outOfOrderness, true
		f := newFeeder(t, config)
		records := slices.Concat(f.send(25*s, ""), f.send(3*s, ""))
		var err error
		f.Engine, err = engine.Restore(config, f.Snapshot(true).Encode())
		must(t, err)
		expect(t, told(t, slices.Concat(records, f.send(31*s, ""), f.End())), "match b 13:40, match b 13:50, match b 14:00")
	}
	expect(t, told(t, newFeeder(t, withHosts(t, silentHost, "b")).End()), "")
}

func TestMembersJoinAndLeave(t *testing.T) {
	f := newFeeder(t, withHosts(t, firingHost, "b"))
	f.beat(0, "a")
	expect(t, told(t, f.beat(12*s, "a")), "match b 13:30")
	expect(t, told(t, f.update(withHosts(t, firingHost, "c", "b"))), "")
	expect(t, told(t, f.beat(22*s, "a")), "")
	expect(t, told(t, f.beat(32*s, "a")), "match c 13:50")
	expect(t, pick(t, f.update(withHosts(t, firingHost, "c")), "kind", "key", "time", "reason"), `"resolved" "b" "22:13:52Z" "unlisted"`)
	expect(t, told(t, f.beat(41*s, "c")), "")
	expect(t, told(t, f.beat(42*s, "a")), "")
	// It leaves with an event in its window, and is not missed afterwards.
	expect(t, told(t, f.update(withHosts(t, firingHost))), "resolved c 14:02")
	expect(t, told(t, slices.Concat(f.beat(52*s, "a"), f.beat(62*s, "a"), f.beat(72*s, "a"))), "")
	expect(t, f.Status().Rules[0].Keys, 1)
}

func TestEditsOfARuleWithExpectedKeys(t *testing.T) {
	for name, c := range map[string]struct{ old, edit, atOnce, later string }{
		"a new threshold keeps the alert": {"n == 0", "n < 1", "", ""},
		"without keys, it ends":           {"keys: hosts, ", "", "resolved b 13:32", ""},
		"a reset expects anew":            {"count()", "count(true)", "resolved b 13:32", "match b 13:50"},
		"a pause expects none":            {"keys:", "paused: true, keys:", "resolved b 13:32", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, withHosts(t, firingHost, "b"))
			f.send(0, "")
			f.send(12*s, "")
			edited := withHosts(t, strings.Replace(firingHost, c.old, strings.TrimPrefix(c.edit, "paused: true, "), 1), "b")
			edited.Rules[0].Paused = strings.HasPrefix(c.edit, "paused")
			expect(t, told(t, f.update(edited)), c.atOnce)
			expect(t, told(t, f.send(60*s, "")), c.later)
		})
	}
}

func TestExpectedKeysAreChecked(t *testing.T) {
	good := withHosts(t, silentHost, "a")
	for want, spoil := range map[string]func(*engine.Config, *engine.Rule){
		"needs a window with empty": func(_ *engine.Config, r *engine.Rule) { r.Window = &engine.Window{Tumbling: minute} },
		"add the key":               func(_ *engine.Config, r *engine.Rule) { r.Key = nil },
		"the key has 2 parts":       func(_ *engine.Config, r *engine.Rule) { r.Key = []string{"host", "region"} },
		`there is no list "hosts"`:  func(c *engine.Config, _ *engine.Rule) { c.Lists = nil },
		"needs its Count":           func(c *engine.Config, _ *engine.Rule) { c.Partition = engine.Partition{By: "host", Token: 2} },
	} {
		config := good
		config.Rules = slices.Clone(good.Rules)
		spoil(&config, &config.Rules[0])
		if _, err := engine.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnEvictedMemberStaysExpected(t *testing.T) {
	config := withHosts(t, strings.Replace(silentHost, "{n: count()}", "{n: count(), all: collect(pad)}, emit: {n: n}", 1), "a", "b")
	config.Limits.StateBytes = 100_000
	f := newFeeder(t, config)
	var records []engine.Record
	for range 4096 { // the budget is checked after the last of these
		records = append(records, f.send(0, `"host":"a","pad":"some text that takes room"`)...)
	}
	expect(t, told(t, records), "overflow a 13:20")
	// The window that lost its events does not look silent, and b has lost nothing.
	expect(t, told(t, f.send(20*s, "")), "match b 13:30, match a 13:40, match b 13:40")
}

func TestExplainingAndInspectingAMemberWithNoEvent(t *testing.T) {
	config := withHosts(t, silentHost, "b")
	e, err := engine.NewExplainer(config, []string{"b"})
	must(t, err)
	f := &feeder{Engine: e, t: t}
	f.beat(0, "a")
	expect(t, pick(t, f.beat(12*s, "a"), "what", "kind", "values"), "\"deadline\"\n\"holds\" {\"n\":0}\n\"match\"")
	state, err := e.Inspect("silent", []string{"b"})
	must(t, err)
	expect(t, fmt.Sprintf("%v %v %s", state.Window.Since.Sub(clock(0)), state.Window.Next.Sub(clock(0)), state.Values), "10s 20s map[n:0]")
}

// The rules expect keys in the first stage, with a feature, and on another rule's records.
const expectingRules = `
{id: silent, key: host, keys: hosts, window: {sliding: 4s, every: 2s, empty: 2s, allowedLateness: 3s}, aggregate: {n: count()}, having: n == 0, resolve: true}
---
{id: usual, key: host, feature: {over: 20s}, aggregate: {n: count()}}
---
{id: few, key: host, keys: hosts, window: {tumbling: 3s, empty: 3s}, aggregate: {n: 'count(feature("usual").n > 0)'}, having: n < 1}
---
{id: beat, key: host, pattern: [{begin: b}], report: false}
---
{id: no-match, from: [beat], key: key, keys: hosts, window: {tumbling: 5s, empty: 5s}, aggregate: {n: count()}, having: n == 0, resolve: true}`

var someHosts = []string{"h0", "h1", "h2", "h3", "h4", "h5", "never", "nor"}

func heartbeats(random *rand.Rand, count int, disorder time.Duration) (messages []engine.Message) {
	var at time.Duration
	for i := range count {
		at += time.Duration(random.IntN(1500)) * time.Millisecond
		host := fmt.Sprint("h", random.IntN(8))
		data := eventAt(at-time.Duration(random.Int64N(int64(disorder))), fmt.Sprintf(`"host":%q`, host))
		messages = append(messages, engine.Message{Data: data, Position: uint64(i + 1), Subject: "e." + host})
	}
	return messages
}

func TestExpectedKeysDependOnNeitherBatchingNorWorkersNorRestores(t *testing.T) {
	for seed := range seeds(6) {
		random := rand.New(rand.NewPCG(seed, 15))
		configs := make([]engine.Config, 4)
		for i := range configs {
			configs[i] = withHosts(t, expectingRules, slices.DeleteFunc(slices.Clone(someHosts), func(string) bool { return i > 0 && random.IntN(3) == 0 })...)
			configs[i].Time.OutOfOrderness = 2 * s
		}
		messages := heartbeats(random, 120, 4*s)
		run := func(workers, batchSize int, restore bool) (lines []string) {
			var f *feeder
			var images []engine.Image
			for i, config := range configs {
				config.Workers = workers
				if f == nil {
					f = newFeeder(t, config)
				}
				lines = appendLines(lines, 0, f.update(config))
				for done := 30 * i; done < 30*(i+1); done += batchSize {
					records, err := f.Process(messages[done : done+batchSize])
					must(t, err)
					lines = appendLines(lines, done, records)
					if restore {
						images = append(images, f.Snapshot(done%10 == 0).Encode())
						f.Engine, err = engine.Restore(config, images...)
						must(t, err)
					}
				}
			}
			return appendLines(lines, 0, f.End())
		}
		want := run(1, 1, false)
		for _, id := range []string{"silent", "few", "no-match"} {
			if !slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, id) && strings.Contains(line, `"never"`) }) {
				t.Fatalf("seed %d: %s never missed the host", seed, id)
			}
		}
		sameLines(t, fmt.Sprint("seed ", seed, ", in batches"), run(8, 30, false), want)
		sameLines(t, fmt.Sprint("seed ", seed, ", restored"), run(3, 1, true), want)
	}
}

func TestEachMemberIsExpectedByOnePartition(t *testing.T) {
	messages := heartbeats(rand.New(rand.NewPCG(2, 15)), 200, 1)
	config := withHosts(t, expectingRules, someHosts...)
	run := func(counts ...int) (lines []string) {
		engines := []*engine.Engine{newFeeder(t, config).Engine}
		collect := func(records []engine.Record, err error) {
			must(t, err)
			lines = append(lines, strings.Split(pick(t, records, "kind", "rule", "key", "time"), "\n")...)
		}
		collect(engines[0].Process(messages[:1]))
		for round, count := range append(counts, 1) {
			configs := slices.Repeat([]engine.Config{config}, count)
			for i := range configs {
				configs[i].Partition = engine.Partition{By: "host", Token: 2, Index: i, Count: count}
			}
			moved, records, err := engine.Redistribute(engines, configs, func(host string) int { return subject.Partition(host, count) })
			collect(records, err)
			engines = moved
			for _, m := range messages[1+round*40:][:min(40, len(messages)-1-round*40)] {
				collect(engines[subject.Partition(m.Subject[2:], count)].Process([]engine.Message{m}))
			}
			// A list that is loaded again has each partition look for its members.
			for i, e := range engines {
				configs[i].Lists = withHosts(t, silentHost, someHosts...).Lists
				collect(e.Update(configs[i]))
			}
		}
		collect(engines[0].End(), nil)
		slices.Sort(lines)
		return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	}
	sameLines(t, "through partitions", run(3, 2, 5, 4), run(1, 1, 1, 1))
}

func TestExpectedKeysOfFormat2StillOpen(t *testing.T) {
	const path = "testdata/expected-v2.gob"
	var g golden
	settings := func() engine.Config {
		config := withHosts(t, g.Rules, someHosts...)
		config.Time.OutOfOrderness = s
		return config
	}
	if *writeGolden {
		g.Rules = expectingRules + `
---
{id: monthly, key: host, window: {tumbling: month}, aggregate: {s: set(host), d: stddev(ts), at: collect(_time)}}
---
{id: spans, key: host, window: {sliding: 30s}, aggregate: {n: count(), recent: {of: set(ts), over: 10s}}}`
		messages := heartbeats(rand.New(rand.NewPCG(3, 15)), 50, s)
		f := newFeeder(t, settings())
		for batch := range slices.Chunk(messages[:40], 20) {
			_, err := f.Process(batch)
			must(t, err)
			g.Images = append(g.Images, f.Snapshot(false).Encode())
		}
		g.Rest = messages[40:]
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	g = readGolden(t, path)
	e, err := engine.Restore(settings(), g.Images...)
	must(t, err)
	sameLines(t, "after the golden images", g.finish(t, e), g.Want)
}
