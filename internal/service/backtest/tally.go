package backtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/api"
)

const (
	topKeys        = 10
	matchSamples   = 10
	timeoutSamples = 3
	// keyOverhead is about what a counted key takes beside its text.
	keyOverhead = 64
)

// tally sums up one draft's records in bounded memory.
type tally struct {
	timeline          timeline
	keys              keyCounts
	matches, timeouts []json.RawMessage
	// sampleBytes is the size past which a record is no sample.
	sampleBytes int
	comparison  *comparison // nil without a live rule
	livePaused  bool
}

func newTally(budget int) *tally {
	return &tally{keys: keyCounts{budget: budget, counts: map[string]uint64{}}, sampleBytes: sampleBytes(budget)}
}

// sampleBytes leaves room in a budget for all samples of a rule, the gained and lost ones too.
func sampleBytes(budget int) int { return min(budget/(3*matchSamples+timeoutSamples), 256<<10) }

// record is what a tally reads of a match or a timeout.
type record struct {
	Key    json.RawMessage
	Time   time.Time
	Events map[string][]json.RawMessage
	Window json.RawMessage
	Update int
	Data   json.RawMessage
	Labels json.RawMessage
}

func (t *tally) addMatch(text json.RawMessage) error {
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	t.timeline.at(r.Time).Matches++
	t.keys.add(string(r.Key))
	t.matches = t.sample(t.matches, text, matchSamples)
	if t.comparison != nil {
		t.comparison.add(draftSide, r, text)
	}
	return nil
}

func (t *tally) addTimeout(text json.RawMessage) error {
	var r struct{ Time time.Time }
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	t.timeline.at(r.Time).Timeouts++
	t.timeouts = t.sample(t.timeouts, text, timeoutSamples)
	return nil
}

func (t *tally) addLive(text json.RawMessage) error {
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	t.timeline.at(r.Time).Live++
	t.comparison.add(liveSide, r, text)
	return nil
}

// sample keeps the latest records.
func (t *tally) sample(samples []json.RawMessage, text json.RawMessage, most int) []json.RawMessage {
	if len(text) > t.sampleBytes {
		return samples
	}
	return append(slices.Delete(samples, 0, max(len(samples)+1-most, 0)), text)
}

// report fills in a result. first and last are the times that its timeline spans at least; first is zero without events.
func (t *tally) report(rule *api.RuleBacktest, first, last time.Time) {
	if !first.IsZero() {
		t.timeline.at(first)
		if last.After(first) {
			t.timeline.at(last)
		}
	}
	rule.Timeline, rule.BucketSeconds = t.timeline.list()
	rule.TopKeys = t.keys.top()
	rule.Samples = append(append([]json.RawMessage{}, t.matches...), t.timeouts...)
	note := func(applies bool, text string) {
		if applies {
			rule.Notes = append(rule.Notes, text)
		}
	}
	note(t.keys.pruned, "There were too many keys to count them all, so the counts of the top keys may be too low.")
	note(uint64(len(t.matches)) < min(rule.Matches, matchSamples), "Some matches are too large to be samples.")
	if t.comparison != nil {
		rule.Live = t.comparison.finish()
		note(t.livePaused, "The live rule is paused; it is compared as if it ran.")
		note(t.comparison.overflowed, "The two rules differ in so many matches that an alert which they report far apart may count as both gained and lost.")
	}
}

// keyCounts counts matches by key. Past its budget it forgets the rarer half of the keys.
type keyCounts struct {
	counts        map[string]uint64
	bytes, budget int
	pruned        bool
}

func (k *keyCounts) add(key string) {
	if k.counts[key]++; k.counts[key] > 1 {
		return
	}
	if k.bytes += len(key) + keyOverhead; k.bytes <= k.budget {
		return
	}
	k.pruned = true
	for _, rare := range slices.Backward(k.sorted()) {
		if k.bytes <= k.budget/2 {
			break
		}
		delete(k.counts, rare)
		k.bytes -= len(rare) + keyOverhead
	}
}

// sorted returns the keys, the most frequent first.
func (k *keyCounts) sorted() []string {
	return slices.SortedFunc(maps.Keys(k.counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(k.counts[b], k.counts[a]), strings.Compare(a, b))
	})
}

func (k *keyCounts) top() []api.KeyCount {
	top := []api.KeyCount{}
	for _, key := range k.sorted()[:min(len(k.counts), topKeys)] {
		top = append(top, api.KeyCount{Key: json.RawMessage(key), Matches: k.counts[key]})
	}
	return top
}
