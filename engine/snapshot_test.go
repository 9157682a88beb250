package engine_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// history is an input with decisions between its batches, and says what an engine gives for each.
type history struct {
	steps   []func(*feeder) []engine.Record
	configs []engine.Config // in force after each step
}

func randomHistory(t testing.TB, random *rand.Rand, config engine.Config, count int) (h history) {
	messages, times := traffic(random, count)
	messages = shuffled(random, messages, times, disorder+50*time.Millisecond)
	for len(messages) > 0 {
		batch := messages[:min(len(messages), 1+random.IntN(count/20))]
		messages = messages[len(batch):]
		h.add(config, func(f *feeder) []engine.Record {
			records, err := f.Process(batch)
			must(f.t, err)
			return records
		})
		switch random.IntN(6) {
		case 0:
			total := config.Time.Idle + time.Duration(random.IntN(60))*time.Millisecond
			h.add(config, func(f *feeder) []engine.Record { return f.Silence(total) })
		case 1:
			edit := [][2]string{
				{"400ms", "150ms"}, {"timesOrMore: 2", "timesOrMore: 3"}, {"n > 3", "n > 1 && shop != 9"}, {"for: 700ms", "for: 2s"}, {"remind: 200ms", "remind: 130ms"},
			}[random.IntN(5)]
			config.Rules = parseRules(t, strings.Replace(mixedRules, edit[0], edit[1], 1))
			config.Rules[random.IntN(len(config.Rules))].Paused = random.IntN(3) == 0
			edited := config
			h.add(config, func(f *feeder) []engine.Record { return f.update(edited) })
		}
	}
	h.add(config, func(f *feeder) []engine.Record { return f.End() })
	return h
}

func (h *history) add(config engine.Config, step func(*feeder) []engine.Record) {
	h.steps, h.configs = append(h.steps, step), append(h.configs, config)
}

func (h *history) play(f *feeder, from int) (lines [][]string) {
	for _, step := range h.steps[from:] {
		lines = append(lines, appendLines(nil, 0, step(f)))
	}
	return lines
}

// Snapshots are encoded while the engine goes on, and it is now and then replaced by a restored one.
func TestRestoringChangesNoRecord(t *testing.T) {
	for seed := range seeds(8) {
		random := rand.New(rand.NewPCG(seed, 9))
		config, count := mixedConfig(t), 1500
		config.Dedupe = engine.Dedupe{By: `user + type + string(n)`, For: 300 * time.Millisecond}
		if seed == 0 {
			config.Limits.StateBytes, count = 30_000, 10_000
		}
		h := randomHistory(t, random, config, count)
		want := h.play(newFeeder(t, config), 0)
		if seed == 0 && !strings.Contains(strings.Join(slices.Concat(want...), ""), "stateBytes") {
			t.Fatal("the budget evicted nothing")
		}
		f := newFeeder(t, config)
		var images []engine.Image
		for i := range len(h.steps) - 1 {
			sameLines(t, fmt.Sprintf("seed %d, step %d", seed, i), appendLines(nil, 0, h.steps[i](f)), want[i])
			if i%2 == 0 {
				f.Reserve()
			}
			snapshot, encoded := f.Snapshot(random.IntN(8) == 0), make(chan engine.Image)
			go func() { encoded <- snapshot.Encode() }()
			if random.IntN(3) > 0 {
				images = append(images, <-encoded)
				continue
			}
			sameLines(t, fmt.Sprintf("seed %d, step %d while encoding", seed, i+1), appendLines(nil, 0, h.steps[i+1](f)), want[i+1])
			images = append(images, <-encoded)
			h.configs[i].Workers = 1 + random.IntN(4)
			var err error
			f.Engine, err = engine.Restore(h.configs[i], images...)
			must(t, err)
		}
	}
}

func imageSize(image engine.Image) (size int) {
	for _, part := range image.Parts {
		size += len(part)
	}
	return size
}

func TestOnlyChangesAreStoredAndSharedEventsOnce(t *testing.T) {
	f := newFeeder(t, configOf(t, "- "+spend+"\n- "+strings.Replace(spend, "id: a", "id: b", 1)))
	for user := range 100 {
		f.send(0, fmt.Sprintf(`"user":%d,"v":1,"mark":"M%d."`, user, user))
	}
	expect(t, bytes.Count(bytes.Join(f.Snapshot(false).Encode().Parts, nil), []byte(`"mark"`)), 100)
	f.play(moment{0, `"user":7,"v":1`}, moment{0, `"user":8,"v":2`}, moment{0, `"user":"new","v":1`}, moment{0, `"user":"new","v":200`})
	delta := bytes.Join(f.Snapshot(false).Encode().Parts, nil)
	if bytes.Count(delta, []byte(`"mark"`)) != 1 || !bytes.Contains(delta, []byte("M7.")) || bytes.Contains(delta, []byte("new")) {
		t.Errorf("the delta is %q", delta)
	}
	expect(t, imageSize(f.Snapshot(false).Encode()), 0)
	f.End()
	expect(t, imageSize(f.Snapshot(true).Encode())+f.Status().Rules[0].Keys, 0)
}

func TestTheBudgetEvictsTheOldestOfTheLargestRule(t *testing.T) {
	config := configOf(t, `
- {id: large, key: user, pattern: [{begin: x}, {followedBy: y, where: done}]}
- {id: small, key: user, pattern: [{begin: x, where: user < 10}, {followedBy: y, where: done}]}`)
	config.Limits.StateBytes = 1 << 20
	f := newFeeder(t, config)
	const users = 20_000
	var overflows []engine.Record
	for user := range users {
		overflows = append(overflows, f.send(time.Duration(user)*time.Millisecond, fmt.Sprintf(`"user":%d`, user))...)
	}
	expect(t, pick(t, overflows[:1], "kind", "rule", "key", "dropped", "reason", "limit"), `"overflow" "large" "0" 1 "stateBytes" 1048576`)
	large, small := f.Status().Rules[0], f.Status().Rules[1]
	expect(t, [3]int{large.Attempts + len(overflows), int(large.Dropped), small.Attempts}, [3]int{users, len(overflows), 10})
	if large.Attempts > 8000 {
		t.Errorf("%d attempts are left in 1 MiB", large.Attempts)
	}
	expect(t, pick(t, f.send(minute, fmt.Sprintf(`"user":%d,"done":true`, users-1)), "kind"), `"match"`)
}

var writeGolden = flag.Bool("write-golden", false, "write the golden file of a new format version")

// golden is a stored state, with the rules and events around it. Its file is never changed.
type golden struct {
	Rules      string
	Images     []engine.Image
	Rest       []engine.Message
	Want       []string
	BurstBytes int64
}

func (g golden) config(t testing.TB) engine.Config {
	config := configOf(t, g.Rules)
	config.Time.OutOfOrderness, config.Limits.Attempts, config.Dedupe = disorder, 14, engine.Dedupe{By: "user + type", For: 50 * time.Millisecond}
	config.Limits.BurstBytes = g.BurstBytes
	return config
}

func (g golden) finish(t testing.TB, e *engine.Engine) []string {
	records, err := e.Process(g.Rest)
	must(t, err)
	return strings.Split(pick(t, append(records, e.End()...), "id", "kind", "rule", "key", "time", "events", "data", "suppressed", "match"), "\n")
}

func loadGolden(t testing.TB) (g golden) {
	const path = "testdata/images-v1.gob"
	if *writeGolden {
		g.Rules = mixedRules
		messages, _ := traffic(rand.New(rand.NewPCG(1, 1)), 460)
		f := newFeeder(t, g.config(t))
		for batch := range slices.Chunk(messages[:450], 150) {
			batch[149].Subject, batch[149].Headers = "e.x", map[string][]string{"h": {"1", "2"}}
			_, err := f.Process(batch)
			must(t, err)
			g.Images = append(g.Images, f.Snapshot(false).Encode())
		}
		g.Rest = messages[450:]
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	return readGolden(t, path)
}

func (g golden) write(t testing.TB, path string) {
	var data bytes.Buffer
	must(t, errors.Join(gob.NewEncoder(&data).Encode(g), os.WriteFile(path, data.Bytes(), 0o600)))
}

func readGolden(t testing.TB, path string) (g golden) {
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, gob.NewDecoder(bytes.NewReader(data)).Decode(&g))
	return g
}

func TestFormat1StillOpens(t *testing.T) {
	g := loadGolden(t)
	e, err := engine.Restore(g.config(t), g.Images...)
	must(t, err)
	sameLines(t, "after the golden images", g.finish(t, e), g.Want)

	g.Images[2].Head = []byte(`{"version":3,"rules":7}`)
	if _, err := engine.Restore(g.config(t), g.Images...); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
}

// The state has two held matches, of which the first has been resolved.
func TestHeldMatchesOfFormat1StillOpen(t *testing.T) {
	const path = "testdata/held-v1.gob"
	if *writeGolden {
		g := golden{Rules: heldAlerts}
		f := newFeeder(t, g.config(t))
		for i, fields := range []string{`"opens":0`, `"opens":1`, `"closes":1`, `"ok":true`, `"opens":2`, `"closes":2`, `"ok":false`} {
			f.send(time.Duration(i)*5*s, fields)
		}
		g.Images = []engine.Image{f.Snapshot(true).Encode()}
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	g := readGolden(t, path)
	e, err := engine.Restore(g.config(t), g.Images...)
	must(t, err)
	if held := e.Status().Rules[0].Held; held != 2 {
		t.Errorf("%d matches are held", held)
	}
	sameLines(t, "after the golden image", g.finish(t, e), g.Want)
}

// Stores have checksums, but whatever the bytes, an engine is either refused or safe to run.
func FuzzRestore(f *testing.F) {
	g := loadGolden(f)
	config := g.config(f)
	for at, part := range g.Images[0].Parts {
		if len(part) > 0 {
			f.Add(uint8(at), part)
		}
	}
	f.Fuzz(func(t *testing.T, at uint8, part []byte) {
		image := g.Images[0]
		image.Parts = slices.Clone(image.Parts)
		image.Parts[int(at)%len(image.Parts)] = part
		if e, err := engine.Restore(config, image); err == nil {
			g.finish(t, e)
			e.Snapshot(true).Encode()
		}
	})
}
