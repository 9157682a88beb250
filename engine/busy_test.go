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

const busyRulesOfFewKeys = `
- id: greedy
  key: user
  pattern: [{begin: a, where: type == "a", timesOrMore: 3, greedy: true}, {followedBy: b, where: type == "b"}]
  within: 300ms
  skip: skipPastLastEvent
- id: rising
  key: user
  pattern: [{begin: a, where: 'type == "a" && (len(a) == 0 || n >= a[-1].n - 6)', oneOrMore: true, greedy: true}, {followedBy: b, where: type == "b"}]
  within: 200ms
  timeouts: false
  emit: {count: len(a), second: "a[1].n"}
- id: waiting
  key: user
  pattern: [{begin: a, where: type == "a", times: 2}, {notFollowedBy: b, where: type == "b" && n == 0}]
  within: 400ms
`

// bursts returns long runs of one type of event on two users, a millisecond apart.
func bursts(random *rand.Rand, count int) (messages []engine.Message) {
	for len(messages) < count {
		kind, length := "b", 1
		if random.IntN(3) > 0 {
			kind, length = "a", random.IntN(400)
		}
		for range length {
			fields := fmt.Sprintf(`"type":%q,"user":%d,"n":%d`, kind, random.IntN(2), random.IntN(10))
			messages = append(messages, engine.Message{Position: uint64(len(messages) + 1), Data: eventAt(time.Duration(len(messages))*time.Millisecond, fields)})
		}
	}
	return messages
}

// What attempts share counts in the state's size, so a replay evicts the same only if a restore keeps it exactly.
func TestBusyKeysAreEvictedAlikeAfterARestore(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	random := rand.New(rand.NewPCG(1, 3))
	config, messages := configOf(t, busyRulesOfFewKeys), bursts(random, 13_000)
	config.Limits.StateBytes, config.Limits.BurstBytes = 60_000, 300_000
	want := transcript(t, config, messages, func() int { return 1000 })
	if !strings.Contains(strings.Join(want, ""), `"stateBytes"`) {
		t.Fatal("nothing is evicted")
	}
	e, done := newFeeder(t, config).Engine, 0
	var got []string
	var images []engine.Image
	for batch := range slices.Chunk(messages, 97) {
		records, err := e.Process(batch)
		must(t, err)
		got, done = appendLines(got, done, records), done+len(batch)
		images = append(images, e.Snapshot(random.IntN(4) == 0).Encode())
		config.Workers = 1 + random.IntN(3)
		e, err = engine.Restore(config, images...)
		must(t, err)
	}
	sameLines(t, "with restores", appendLines(got, len(messages), e.End()), want)
}

func TestABusyKeyTakesRoomForEachEventOnce(t *testing.T) {
	f := newFeeder(t, configOf(t, probeRule))
	f.probe(0, "hot", 2000)
	if size := imageSize(f.Snapshot(true).Encode()); size > 2000*150 {
		t.Errorf("the image has %d bytes", size)
	}
}

func TestAnEditCanTellABusyKeysAttemptsApart(t *testing.T) {
	config := configOf(t, probeRule+"timeouts: false")
	f := newFeeder(t, config)
	f.probe(0, "hot", 50)
	config.Rules = parseRules(t, strings.Replace(probeRule, "amount < 2", `"amount < 2 && (len(probes) == 0 || probes[0].n % 20 == 0)"`, 1)+"timeouts: false")
	_, err := f.Update(config)
	must(t, err)
	f.send(s, `"card":"hot","amount":1,"n":1`)
	records := f.send(2*s, `"card":"hot","amount":100`)
	lengths := strings.Split(pick(t, records, "data"), "\n")
	expect(t, strings.Join(slices.Concat(lengths[:2], lengths[19:22]), ""), `{"probes":51}{"probes":49}{"probes":31}{"probes":31}{"probes":29}`)
}

// The state has cohorts alone and in a block, leaders that took over from expired ones, and keys past their burst limit.
func TestFormat2StillOpens(t *testing.T) {
	const path = "testdata/images-v2.gob"
	configure := func(g golden) engine.Config {
		config := g.config(t)
		config.Dedupe, config.Limits.Attempts, config.Time.OutOfOrderness = engine.Dedupe{}, 1000, 0
		return config
	}
	if *writeGolden {
		g := golden{BurstBytes: 4000, Rules: `
- {id: loop, key: user, within: 60ms, pattern: [{begin: a, where: n > 0, oneOrMore: true, greedy: true}, {followedBy: b, where: n < 0}]}
- {id: fork, key: user, within: 60ms, timeouts: false, emit: {count: len(a)},
   pattern: [{begin: a, where: n > 0, oneOrMore: true, greedy: true}, {followedBy: o, where: n == 0}, {followedBy: b, where: n < 0}]}`}
		f := newFeeder(t, configure(g))
		for i := range 120 {
			f.send(time.Duration(i)*time.Millisecond, fmt.Sprintf(`"user":"u","n":%d`, (i+1)%100))
			if i%40 == 39 {
				g.Images = append(g.Images, f.Snapshot(false).Encode())
			}
		}
		g.Rest = []engine.Message{{Position: 121, Data: eventAt(125*time.Millisecond, `"user":"u","n":-1`)}}
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	g := readGolden(t, path)
	e, err := engine.Restore(configure(g), g.Images...)
	must(t, err)
	sameLines(t, "after the golden images", g.finish(t, e), g.Want)
	for _, part := range []string{`"match" "loop"`, `"match" "fork"`, `"overflow"`} {
		if !strings.Contains(strings.Join(g.Want, "\n"), part) {
			t.Errorf("no record has %s", part)
		}
	}
}

func TestLoopsThatCannotShareStayInTheBudgetBetweenItsChecks(t *testing.T) {
	config := configOf(t, strings.Replace(probeRule, "amount < 2", `"amount < 2 && (len(probes) == 0 || n > probes[0].n)"`, 1)+"timeouts: false")
	config.Limits.StateBytes = 1 << 20
	f := newFeeder(t, config)
	var records []engine.Record
	for n := range 1000 {
		records = append(records, f.send(time.Duration(n)*time.Millisecond, fmt.Sprintf(`"card":"hot","amount":1,"n":%d`, n))...)
	}
	attempts := f.Status().Rules[0].Attempts
	if links := attempts * attempts / 2; links*32 < 400_000 || links*32 > 600_000 {
		t.Errorf("%d attempts are left for half of 1 MiB", attempts)
	}
	counts, _ := sums(t, append(records, f.End()...))
	expect(t, counts["stateBytes"], 1000-attempts)
}
