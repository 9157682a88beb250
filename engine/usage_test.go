package engine_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

// meteredFeeder runs an engine on a clock that moves a microsecond at each reading, and gap at each event.
type meteredFeeder struct {
	*feeder
	now, at time.Duration
}

func newMeteredFeeder(t *testing.T, config engine.Config) *meteredFeeder {
	config.Workers = 1
	f := &meteredFeeder{feeder: newFeeder(t, config)}
	(*pipeline.Pipeline)(f.Engine).SetClock(func() time.Duration {
		f.now += time.Microsecond
		return f.now
	})
	return f
}

func (f *meteredFeeder) card(card string) {
	const gap = 400 * time.Microsecond
	f.now += gap
	f.at += time.Millisecond
	f.send(f.at, fmt.Sprintf(`"card":%q,"pin":7`, card))
}

func wantAbout(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > want/5 {
		t.Errorf("%s is %v, want about %v", what, got, want)
	}
}

func TestUsageFollowsTheRecentTraffic(t *testing.T) {
	config := configOf(t, `{id: r, key: card, window: {tumbling: 1d}, aggregate: {n: count()}, having: n < 0}`)
	f := newMeteredFeeder(t, config)
	const events = 50_000 // in 20 seconds, after which a rate has risen to 86%
	for _, hot := range []string{"first", "second"} {
		for i := range events {
			if i%4 == 0 {
				f.card(hot)
			} else {
				f.card(fmt.Sprint("cold", i%5000))
			}
		}
		keys := f.Status().Rules[0].BusiestKeys
		expect(t, keys[0].Key[0], hot)
		wantAbout(t, "the hot key's rate", keys[0].Rate, 540)
		if keys[1].Rate > 100 {
			t.Errorf("the keys are %v", keys)
		}
	}
	wantAbout(t, "the time", f.Status().Rules[0].CPU.Seconds(), 2*events*time.Microsecond.Seconds())

	before := f.Status().Rules[0].CPU
	config.Rules[0].Paused = true
	_, err := f.Update(config)
	must(t, err)
	if paused := f.Status().Rules[0]; paused.CPU != before || paused.Bytes != 0 || paused.BusiestKeys != nil {
		t.Errorf("the paused rule has %+v", paused)
	}
}

func TestBytesAreEstimatedWithAHotKeyAmongMany(t *testing.T) {
	f := newMeteredFeeder(t, configOf(t, `{id: r, key: card, within: 1d, pattern: [{begin: a}, {followedBy: b, where: n == 1}]}`))
	const cold, hot = 5000, 500
	f.card("one")
	f.card("two")
	each := float64(f.Status().Rules[0].Bytes) / float64(f.Status().Rules[0].Keys)
	for i := range cold {
		f.card(fmt.Sprint(i))
	}
	f.now += time.Second
	wantAbout(t, "the size", float64(f.Status().Rules[0].Bytes), cold*each)
	long := strings.Repeat("é", 5000)
	for range hot {
		f.card(long)
	}
	f.now += time.Second
	rule := f.Status().Rules[0]
	wantAbout(t, "the size", float64(rule.Bytes), cold*each+hot*float64(len(long)))
	expect(t, rule.BusiestKeys[0].Key[0], strings.Repeat("é", 128)+"…")
}

func TestBusiestKeysObeyRedactAlsoOnceItChanges(t *testing.T) {
	config := configOf(t, `{id: r, key: [card, pin], within: 1d, pattern: [{begin: a}, {followedBy: b, where: n == 1}]}`)
	f := newMeteredFeeder(t, config)
	f.card("c")
	f.card("c")
	expect(t, fmt.Sprint(f.Status().Rules[0].BusiestKeys[0].Key), "[c 7]")
	config.Redact = []string{"pin"}
	_, err := f.Update(config)
	must(t, err)
	expect(t, fmt.Sprint(f.Status().Rules[0].BusiestKeys[0].Key), "[c [redacted]]")
}
