package backtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/service/model"
)

const (
	topKeys        = 10
	matchSamples   = 10
	timeoutSamples = 3
	// keyOverhead is about what a counted key takes beside its text.
	keyOverhead = 64
)

// summary sums up one draft's records in bounded memory.
type summary struct {
	timeline          timeline
	keys              keyCounts
	matches, timeouts []json.RawMessage
	// sampleBytes is the size of the largest record that may be a sample.
	sampleBytes int
	comparison  *comparison // nil without a live rule
	livePaused  bool
	losses      [2]burstLosses // by side
	// The records are counted here, since an engine that was stopped has counted some that it never gave.
	matched, timedOut, resolved, reminders uint64
}

func newSummary(budget int) *summary {
	return &summary{keys: keyCounts{budget: budget, counts: map[string]uint64{}}, sampleBytes: sampleBytes(budget)}
}

// sampleBytes divides a budget among a rule's samples: its latest, gained and lost matches, and its timeouts.
func sampleBytes(budget int) int { return min(budget/(3*matchSamples+timeoutSamples), 256<<10) }

// record is what a summary reads of a match or a timeout.
type record struct {
	Key       json.RawMessage
	Time      time.Time
	Events    map[string][]json.RawMessage
	Window    json.RawMessage
	Update    int
	Truncated bool
	Data      json.RawMessage
	Labels    json.RawMessage
}

func (s *summary) addMatch(side int, text json.RawMessage) error {
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	if r.Truncated {
		s.losses[side].truncated++
	}
	if s.comparison != nil {
		s.comparison.add(side, r, text)
	}
	if side == liveSide {
		s.timeline.at(r.Time).Live++
		return nil
	}
	s.matched++
	s.timeline.at(r.Time).Matches++
	s.keys.add(string(r.Key))
	s.matches = s.sample(s.matches, text, matchSamples)
	return nil
}

func (s *summary) addTimeout(text json.RawMessage) error {
	var r struct{ Time time.Time }
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	s.timedOut++
	s.timeline.at(r.Time).Timeouts++
	s.timeouts = s.sample(s.timeouts, text, timeoutSamples)
	return nil
}

// sample appends a record, and drops the oldest beyond the limit.
func (s *summary) sample(samples []json.RawMessage, text json.RawMessage, limit int) []json.RawMessage {
	if len(text) > s.sampleBytes {
		return samples
	}
	return append(slices.Delete(samples, 0, max(len(samples)+1-limit, 0)), text)
}

// report fills in a result. The timeline is stretched to cover first and last; first is zero if there were no events.
func (s *summary) report(rule *model.RuleBacktest, first, last time.Time) {
	if !first.IsZero() {
		s.timeline.at(first)
		if last.After(first) {
			s.timeline.at(last)
		}
	}
	rule.Matches, rule.Timeouts, rule.Resolved, rule.Reminders = s.matched, s.timedOut, s.resolved, s.reminders
	rule.Timeline, rule.BucketSeconds = s.timeline.list()
	rule.TopKeys = s.keys.top()
	rule.Samples = append(append([]json.RawMessage{}, s.matches...), s.timeouts...)
	addNote := func(applies bool, text string) {
		if applies {
			rule.Notes = append(rule.Notes, text)
		}
	}
	addNote(s.keys.pruned, "There were too many keys to count them all, so the counts of the top keys may be too low.")
	addNote(uint64(len(s.matches)) < min(rule.Matches, matchSamples), "Some matches are too large to be samples.")
	if s.comparison != nil {
		rule.Live = s.comparison.finish()
		addNote(s.livePaused, "The live rule is paused; it is compared as if it ran.")
		addNote(s.comparison.overflowed, "The two rules differ in so many matches that an alert which they report far apart may count as both gained and lost.")
	}
}

// keyCounts counts matches by key. Past its budget it forgets the rarer half of the keys.
type keyCounts struct {
	counts        map[string]uint64
	bytes, budget int
	pruned        bool
}

func (k *keyCounts) add(key string) {
	k.counts[key]++
	if k.counts[key] > 1 {
		return
	}
	k.bytes += len(key) + keyOverhead
	if k.bytes <= k.budget {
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

func (k *keyCounts) top() []model.KeyCount {
	top := []model.KeyCount{}
	for _, key := range k.sorted()[:min(len(k.counts), topKeys)] {
		top = append(top, model.KeyCount{Key: json.RawMessage(key), Matches: k.counts[key]})
	}
	return top
}
