package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
)

// warmedRules are picked from for each seed. Their ids begin with w, and each depends on no more history than it asks for.
var warmedRules = []string{
	`{id: w-pair, warmup: 2m, key: key, within: 40s, pattern: [{begin: a, where: amount < 30}, {followedBy: b, where: amount > 2 * a.amount}]}`,
	`{id: w-loop, warmup: 2m, key: key, within: 30s, having: "sum(a, .amount) > 60",
	  pattern: [{begin: a, where: amount < 50, timesOrMore: 2}, {followedBy: b, where: amount > 90}]}`,
	`{id: w-absent, warmup: 90s, key: key, pattern: [{begin: a, where: amount > 70}, {notFollowedBy: b, where: amount < 20, within: 25s}]}`,
	`{id: w-fires, warmup: 4m, key: key, resolve: amount < 40, remind: 7s, message: 'at {{a.amount}}', pattern: [{begin: a, where: amount > 50}]}`,
	`{id: w-sum, warmup: 1m, key: key, window: {tumbling: 1m, allowedLateness: 10s}, aggregate: {total: sum(amount)}}`,
	`{id: w-holds, warmup: 5m, key: key, window: {sliding: 15s}, aggregate: {n: count()}, having: n >= 3, resolve: true, remind: 5s}`,
	`{list: hosts, values: [k0, k1, silent]}
---
{id: w-quiet, warmup: 1m, key: key, keys: hosts, window: {tumbling: 20s, empty: 1m}, aggregate: {n: count()}, having: n < 2}`,
	`{id: w-spend, key: key, feature: {over: 2m}, aggregate: {mean: avg(amount), seen: set(amount)}}
---
{id: w-spike, warmup: 30s, key: key, within: 20s, fields: {usual: feature("w-spend").mean},
  pattern: [{begin: a, where: 'amount > usual && amount not in feature("w-spend").seen'}, {followedBy: b, where: amount < a.usual}]}`,
	`{id: w-signals, warmup: 1m, from: [plain], key: key, window: {sliding: 1m}, aggregate: {n: count()}, having: n >= 2}
---
{id: w-twice, warmup: 1m, from: [plain], key: key, within: 1m, pattern: [{begin: a}, {followedBy: b}]}`,
	`{id: w-input, report: false, key: key, within: 40s, pattern: [{begin: a, where: amount < 50}, {followedBy: b, where: amount > 80}]}
---
{id: w-reader, warmup: 30s, from: [w-input], key: key, window: {sliding: 30s}, aggregate: {n: count()}, having: n >= 2}`,
}

const plainRule = `{id: plain, key: key, within: 20s, pattern: [{begin: a, where: amount > 60}, {next: b, where: amount > 40}]}`

func TestAWarmedRuleReportsAsIfItHadAlwaysRun(t *testing.T) {
	counts := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+seedCount()/5+1 && !t.Failed(); seed++ {
		inWorld(t, labelled, func(w *world) { newWarmupTrial(w, seed, counts).run() })
	}
	t.Log(counts)
	for _, what := range []string{"records", "late", "firing at the switch", "kills while warming", "replays of the switch"} {
		if counts[what] == 0 && seedCount() >= 100 {
			t.Errorf("no seed had %s", what)
		}
	}
}

// warmupTrial adds rules to a journal that is killed now and then, beside an engine that has had them from the start.
type warmupTrial struct {
	*world
	seed   uint64
	random *rand.Rand
	counts map[string]int

	// fromStart has the rules as they are. Where the stream reaches beyond their history, they stand for rules that were
	// covered long ago, and so are compared with covered, which has them without their warmup.
	fromStart, covered reference
	complete           atomic.Bool
	// switched is the decision that a commit has for the switch.
	switched *Decision
}

// reference is an engine that has all rules from the first message on.
type reference struct {
	*engine.Engine
	records []causedRecord
}

func (t *warmupTrial) newReference(settings engine.Config, withWarmup bool) reference {
	settings.Rules = slices.Clone(settings.Rules)
	for i := range settings.Rules {
		if !withWarmup {
			settings.Rules[i].Warmup = 0
		}
	}
	e, err := engine.New(UnitSettings{Source: "events", Workers: 2}.Config(&Generation{Settings: settings}, t.stream.cursor(0)))
	check(t.T, err)
	return reference{Engine: e}
}

// causedRecord is a record, and the position of the last message before it.
type causedRecord struct {
	json  string
	after uint64
}

func newWarmupTrial(w *world, seed uint64, counts map[string]int) *warmupTrial {
	return &warmupTrial{world: w, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), counts: counts}
}

func (t *warmupTrial) run() {
	texts := []string{plainRule}
	for _, at := range t.random.Perm(len(warmedRules))[:1+t.random.IntN(4)] {
		texts = append(texts, warmedRules[at])
	}
	warmed := t.settingsWith(texts...)
	warmed.Time.OutOfOrderness, warmed.Time.Idle = time.Duration(t.random.IntN(6))*time.Second, time.Second
	if t.random.IntN(2) == 0 {
		warmed.Dedupe = engine.Dedupe{By: "id", For: 20 * time.Second}
	}
	t.settings = warmed
	t.settings.Rules = slices.DeleteFunc(slices.Clone(warmed.Rules), func(r engine.Rule) bool { return r.ID != "plain" })
	t.fromStart, t.covered = t.newReference(warmed, true), t.newReference(warmed, false)
	t.output.around = t.watchForSwitch
	j, changeAt := t.start(), 5+t.random.IntN(150)
	check(t.T, t.checkpoint(t.Context(), j))
	for step := 0; step < changeAt+60 || j.Warming() != nil; step++ {
		if step == changeAt {
			t.settings = warmed
			t.change(j)
		}
		t.step(j)
		if t.random.IntN(25) == 0 {
			check(t.T, t.checkpoint(t.Context(), j))
		}
		if t.random.IntN(15) == 0 && step >= changeAt {
			j = t.kill(j)
		}
	}
	check(t.T, j.Commit(t.Context()))
	t.compare()
}

// change lets the warm-up read a few messages now and then, so that the journal goes on meanwhile.
func (t *warmupTrial) change(j *Journal) {
	past := memoryPast{world: t.world, batch: 20 + t.random.IntN(100), pause: time.Duration(t.random.IntN(12000)) * time.Millisecond, complete: &t.complete}
	check(t.T, j.Change(t.Context(), t.settings, WarmupOptions{Past: past}))
}

func (t *warmupTrial) kill(j *Journal) *Journal {
	if j.Warming() != nil {
		t.counts["kills while warming"]++
	} else if t.switched != nil && t.snapshot.Mark.Decided < t.switched.Serial {
		t.counts["replays of the switch"]++
	}
	j.Close()
	j = t.start()
	t.change(j)
	return j
}

// step has a silence or none, and then a few messages. It leaves the warm-up to run beside them.
func (t *warmupTrial) step(j *Journal) {
	gap, before := time.Duration(t.random.IntN(4000))*time.Millisecond, uint64(len(t.stream.messages))
	if t.random.IntN(6) == 0 {
		gap += time.Duration(t.random.IntN(15)) * time.Second
	}
	time.Sleep(gap)
	if t.random.IntN(2) == 0 {
		synctest.Wait()
	}
	if t.random.IntN(4) > 0 { // or else cepd was down or behind
		t.fromStart.add(t.fromStart.Silence(gap), before, 0)
		t.covered.add(t.covered.Silence(gap), before, 0)
		check(t.T, j.Apply(t.Context(), Arrival{Silence: gap}))
	}
	for range 1 + t.random.IntN(4) {
		t.publish()
	}
	messages := t.stream.messages[before:]
	for _, r := range []*reference{&t.fromStart, &t.covered} {
		records, err := r.Process(messages)
		check(t.T, err)
		r.add(records, before, 1)
	}
	check(t.T, j.Apply(t.Context(), Arrival{Messages: messages}))
	check(t.T, j.Commit(t.Context())) // the silences of the two engines would differ after a kill that lost one
}

func (t *warmupTrial) publish() {
	s := t.stream
	m := engine.Message{Position: uint64(len(s.messages) + 1), Stamp: time.Now()}
	delay := time.Duration(t.random.IntN(1+1000*t.random.IntN(8))) * time.Millisecond
	m.Data = fmt.Appendf(nil, `{"id":%d,"key":"k%d","amount":%d,"ts":%d}`, m.Position, t.random.IntN(3), t.random.IntN(100), m.Stamp.Add(-delay).UnixMilli())
	switch roll := t.random.IntN(30); {
	case roll == 0:
		m.Data = []byte("{")
	case roll < 4 && len(s.messages) > 0:
		m.Data = s.messages[max(0, len(s.messages)-1-t.random.IntN(6))].Data
	}
	s.add(m)
}

func (ref *reference) add(records []engine.Record, before, perCause uint64) {
	for _, r := range records {
		ref.records = append(ref.records, causedRecord{string(r.JSON), before + perCause*uint64(r.Cause+1)})
	}
}

func (t *warmupTrial) watchForSwitch(write func() (uint64, error)) (uint64, error) {
	sequence, err := write()
	last, _, _ := readCommit(context.Background(), t.output)
	for _, d := range last.Decisions {
		if d.Warmed != "" && t.switched != nil && t.switched.Serial != d.Serial {
			t.Errorf("seed %d: there are two switches", t.seed)
		}
		if d.Warmed != "" {
			t.switched = &d
		}
	}
	return sequence, err
}

func (t *warmupTrial) compare() {
	if t.switched == nil {
		t.Fatalf("seed %d: there was no switch", t.seed)
	}
	isWarmed := func(record string) bool { return strings.Contains(record, `"rule":"w-`) }
	var got, gotOthers, want, wantOthers []string
	for _, record := range t.output.texts() {
		if isWarmed(record) {
			got = append(got, record)
		} else {
			gotOthers = append(gotOthers, record)
		}
	}
	// A silence at the switch's position may have come before it or after it.
	earliest, latest, always := 0, 0, t.fromStart
	if t.complete.Load() {
		always = t.covered
	}
	for _, r := range always.records {
		if !isWarmed(r.json) {
			wantOthers = append(wantOthers, r.json)
			t.counts["late"] += strings.Count(r.json, `"kind":"late"`)
			continue
		}
		want = append(want, r.json)
		if r.after < t.switched.After {
			earliest = len(want)
		}
		if r.after <= t.switched.After {
			latest = len(want)
		}
	}
	if !slices.Equal(gotOthers, wantOthers) {
		t.Errorf("seed %d: the other records differ: %s", t.seed, firstDifference(gotOthers, wantOthers))
	}
	var differences []string
	for at := earliest; at <= latest; at++ {
		firing, sorted := firingAfter(want[:at]), slices.Clone(got)
		slices.Sort(sorted[:min(len(firing), len(got))])
		if slices.Equal(sorted, slices.Concat(firing, want[at:])) {
			t.counts["records"] += len(got)
			t.counts["firing at the switch"] += len(firing)
			return
		}
		differences = append(differences, firstDifference(sorted, slices.Concat(firing, want[at:])))
	}
	t.Errorf("seed %d, switch after %d:\n%s", t.seed, t.switched.After, strings.Join(differences, "\nor\n"))
}

// firingAfter returns the matches of the rules with resolve that some records have not ended, sorted.
func firingAfter(records []string) (firing []string) {
	open := map[string]string{}
	for _, text := range records {
		var r struct{ ID, Kind, Rule, Match string }
		if json.Unmarshal([]byte(text), &r) == nil && r.Kind == "match" && (r.Rule == "w-fires" || r.Rule == "w-holds") {
			open[r.ID] = text
		}
		if r.Kind == "resolved" {
			delete(open, r.Match)
		}
	}
	for _, text := range open {
		firing = append(firing, text)
	}
	slices.Sort(firing)
	return firing
}

func firstDifference(got, want []string) string {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	next := func(records []string) string {
		return cmp.Or(strings.Join(records[same:min(same+1, len(records))], ""), "none")
	}
	return fmt.Sprintf("got %d records, want %d; after %d equal ones got\n%s\nwant\n%s", len(got), len(want), same, next(got), next(want))
}
