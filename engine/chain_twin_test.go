package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// The twin runs features and chains slowly and obviously: it keeps every event, and works each feature out anew.
// Its times are in half milliseconds, so that there is one just before the end of a window.

// twinEvent is an event of the source, or a record.
type twinEvent struct {
	time int
	feed string // empty for the source
	k, j string
	x    int
}

type twinRule struct {
	id, kind string // a feature, a window, or a pair of steps
	from     []string
	key      string // k or j
	// length is the feature's over, the window's size or the pair's within, and every the feature's.
	length, every int
	function      string // of a feature
	// The rule's value is the event's x, plus what this feature has for this key, if there is one.
	reads, readKey string
	least          int // the filter wants this value
	secondKey      string
	hidden         bool

	taken    []twinEvent    // by a feature, with its value as x
	windows  map[string]int // the sum by key, of the one that ends at end
	end      int
	attempts map[string][]twinEvent // the first events by key, with their values as x
}

type twin struct {
	rules []*twinRule // in the order in which they take an event
	lines []string
}

func (e twinEvent) get(field string) string { return map[string]string{"k": e.k, "j": e.j}[field] }

func (w *twin) rule(id string) *twinRule {
	return w.rules[slices.IndexFunc(w.rules, func(r *twinRule) bool { return r.id == id })]
}

func (w *twin) value(r *twinRule, e twinEvent) int {
	if r.reads == "" {
		return e.x
	}
	f := w.rule(r.reads)
	var values []int
	for _, taken := range f.taken {
		covered := taken.time > e.time-2*f.length
		if f.every > 0 {
			covered = taken.time >= (e.time-2*f.length)/(2*f.every)*(2*f.every)
		}
		if covered && taken.get(f.key) == e.get(cmp.Or(r.readKey, f.key)) {
			values = append(values, taken.x)
		}
	}
	result := 0
	for _, v := range values {
		switch f.function {
		case "sum":
			result += v
		case "max":
			result = max(result, v)
		case "last":
			result = v
		default:
			result = len(slices.Compact(slices.Sorted(slices.Values(values))))
		}
	}
	return (e.x + result) % 10
}

func (w *twin) report(r *twinRule, kind, key string, time, shownTime, x int) twinEvent {
	if !r.hidden {
		w.lines = append(w.lines, fmt.Sprint(r.id, " ", kind, " ", key, " ", shownTime, " ", x))
	}
	return twinEvent{time: time, feed: strings.TrimSuffix(r.id+"."+kind, ".match"), k: key, j: "u" + fmt.Sprint(x%3), x: x}
}

// offer offers events, and then the records that those cause.
func (w *twin) offer(queue ...twinEvent) {
	for ; len(queue) > 0; queue = queue[1:] {
		e, values := queue[0], map[*twinRule]int{}
		for _, r := range w.rules {
			if v := w.value(r, e); v >= r.least && (slices.Contains(r.from, e.feed) || r.from == nil && e.feed == "") {
				values[r] = v
			}
		}
		for _, r := range w.rules {
			if v, offered := values[r]; offered {
				queue = append(queue, w.take(r, e, v)...)
			}
		}
	}
}

func (w *twin) take(r *twinRule, e twinEvent, value int) (made []twinEvent) {
	key := e.get(r.key)
	e.x = value
	switch r.kind {
	case "feature":
		r.taken = append(r.taken, e)
	case "window":
		r.windows[key] += value
		r.end = (e.time/(2*r.length) + 1) * 2 * r.length
	default:
		second := e.get(r.secondKey)
		r.attempts[second] = slices.DeleteFunc(r.attempts[second], func(first twinEvent) bool {
			if value > first.x {
				made = append(made, w.report(r, "match", second, e.time, e.time, first.x+value))
			}
			return value > first.x
		})
		if value%2 == 0 {
			r.attempts[key] = append(r.attempts[key], e)
		}
	}
	return made
}

// pass passes a time in the rules of one stage after another.
func (w *twin) pass(time int) {
	var timeouts, closed []twinEvent
	for i, r := range w.rules {
		for _, key := range slices.Sorted(maps.Keys(r.attempts)) {
			for ; len(r.attempts[key]) > 0 && r.attempts[key][0].time+2*r.length == time; r.attempts[key] = r.attempts[key][1:] {
				timeouts = append(timeouts, w.report(r, "timeout", key, time, time, 0))
			}
		}
		if r.end == time {
			for _, key := range slices.Sorted(maps.Keys(r.windows)) {
				closed = append(closed, w.report(r, "match", key, time-1, time, r.windows[key]))
			}
			clear(r.windows)
		}
		if i == len(w.rules)-1 || w.stage(w.rules[i+1]) != w.stage(r) {
			w.offer(closed...)
			closed = nil
		}
	}
	w.offer(timeouts...)
}

func (w *twin) stage(r *twinRule) (stage int) {
	if r.reads != "" {
		stage = 1
	}
	for _, from := range r.from {
		stage = max(stage, 1+max(1, w.stage(w.rule(strings.TrimSuffix(from, ".timeout")))))
	}
	return stage
}

func randomTwin(random *rand.Rand) *twin {
	w, keys := &twin{}, []string{"k", "j"}
	var feeds, features []string
	for _, number := range random.Perm(2 + random.IntN(6)) { // so that ids are in no order of dependence
		r := &twinRule{
			id: fmt.Sprint("r", number), kind: []string{"feature", "window", "pair", "pair"}[random.IntN(4)], key: keys[random.IntN(2)],
			secondKey: keys[random.IntN(2)], length: 4 * (1 + random.IntN(4)), least: random.IntN(4),
			windows: map[string]int{}, attempts: map[string][]twinEvent{},
		}
		for _, at := range random.Perm(len(feeds))[:min(len(feeds), random.IntN(3))] {
			r.from = append(r.from, feeds[at])
		}
		if len(features) > 0 && random.IntN(3) > 0 {
			r.reads, r.readKey = features[random.IntN(len(features))], keys[random.IntN(2)]
			if (w.rule(r.reads).from == nil) == (r.from == nil) && random.IntN(2) == 0 {
				r.readKey = ""
			}
		}
		switch r.kind {
		case "feature":
			r.function, r.every = []string{"sum", "max", "last", "distinct"}[random.IntN(4)], random.IntN(4)
			features = append(features, r.id)
		case "window":
			feeds, r.hidden = append(feeds, r.id), random.IntN(4) == 0
		default:
			feeds, r.hidden = append(feeds, r.id, r.id+".timeout"), random.IntN(4) == 0
		}
		w.rules = append(w.rules, r)
	}
	w.rules = slices.SortedFunc(slices.Values(w.rules), func(a, b *twinRule) int {
		return cmp.Or(w.stage(a)-w.stage(b), strings.Compare(a.id, b.id))
	})
	return w
}

func (r *twinRule) yaml() string {
	text, fields := "- id: "+r.id, ""
	if r.from != nil {
		text += "\n  from: [" + strings.Join(r.from, ", ") + "]"
		fields = `k: key, x: "data.x ?? 0", j: '"u" + string(x % 3)', `
	}
	if r.reads != "" {
		read := fmt.Sprintf("feature(%q%s).a ?? 0", r.reads, strings.TrimSuffix(", "+r.readKey, ", "))
		fields += "x2: '(x + (" + read + ")) % 10'"
	} else {
		fields += "x2: x"
	}
	text += fmt.Sprintf("\n  fields: {%s}\n  filter: x2 >= %d\n  key: %s\n  ", fields, r.least, r.key)
	if r.hidden {
		text += "report: false\n  "
	}
	switch r.kind {
	case "feature":
		every := strings.TrimSuffix(fmt.Sprintf(", every: %dms", r.every), ", every: 0ms")
		return text + fmt.Sprintf("feature: {over: %dms%s}\n  aggregate: {a: %s(x2)}\n", r.length, every, r.function)
	case "window":
		return text + fmt.Sprintf("window: {tumbling: %dms}\n  aggregate: {x: sum(x2)}\n", r.length)
	}
	return text + fmt.Sprintf("pattern: [{begin: a, where: x2 %% 2 == 0}, {followedBy: b, key: %s, where: x2 > a.x2}]\n  within: %dms\n  emit: {x: a.x2 + b.x2}\n",
		r.secondKey, r.length)
}

func TestChainsAgreeWithASlowTwin(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	const lastEvent, afterAll = 60, 200 // milliseconds
	compared := 0
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 15))
		w, text := randomTwin(random), ""
		for _, r := range w.rules {
			text += r.yaml()
		}
		var messages []engine.Message
		for now := 2 * epoch; now < 2*(epoch+afterAll); now++ {
			w.pass(now)
			for now%2 == 0 && now < 2*(epoch+lastEvent) && random.IntN(5) < 2 {
				e := twinEvent{time: now, k: fmt.Sprint("u", random.IntN(3)), j: fmt.Sprint("u", random.IntN(3)), x: random.IntN(10)}
				data := eventAt(time.Duration(now/2-epoch)*time.Millisecond, fmt.Sprintf(`"k":%q,"j":%q,"x":%d`, e.k, e.j, e.x))
				messages = append(messages, engine.Message{Data: data, Position: uint64(len(messages) + 1)})
				w.offer(e)
			}
		}
		config := configOf(t, text)
		config.Workers, config.FixedRules, config.Limits.BurstBytes = 1+random.IntN(4), seed%2 == 0, 0
		var got []string
		for _, line := range withoutCauses(transcript(t, config, messages, func() int { return 1 + random.IntN(30) })) {
			var r struct {
				Rule, Kind, Key string
				Time            time.Time
				Data            struct{ X int }
			}
			must(t, json.Unmarshal([]byte(line), &r))
			got = append(got, fmt.Sprint(r.Rule, " ", r.Kind, " ", r.Key, " ", r.Time.Add(time.Nanosecond).UnixMilli()*2-r.Time.UnixNano()%2, " ", r.Data.X))
		}
		slices.Sort(got)
		slices.Sort(w.lines)
		sameLines(t, fmt.Sprintf("seed %d\n%s", seed, text), got, w.lines)
		compared += len(got)
	}
	if compared < 10_000 {
		t.Errorf("only %d records were compared", compared)
	}
}
