package pipeline

import (
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// Warmup fills some rules, its targets, from history. It makes no records. [Pipeline.Switch] takes its state over.
type Warmup struct {
	p       *Pipeline
	targets []string
}

// Past says what is known of the time before a warm-up's first message.
type Past struct {
	// Since is from when messages are read. Complete says that the stream goes further back, so that none since is missing.
	Since    time.Time
	Complete bool
	// First, if set, is the first message of any partition.
	First *plan.Message
}

// NewWarmup returns a warm-up of some of config's rules.
func NewWarmup(config plan.Config, targets []string, past Past) (*Warmup, error) {
	config = warmupConfig(config, targets)
	if past.Complete { // a rule that had always run would be covered, so each waits only for its inputs
		all := slices.Clone(config.Rules)
		for i, r := range all {
			config.Rules[i].Warmup = rule.InputLookback(r, all)
		}
	}
	p, err := New(config)
	if err != nil {
		return nil, err
	}
	p.unreported = newUnreported(p.storeIDs.Next())
	if past.Complete {
		p.CoverFrom(past.Since.UnixNano())
	} else if past.First != nil {
		if first := p.Plan().Prepare([]plan.Message{*past.First}).Items[0]; !first.Invalid {
			p.CoverFrom(first.Time)
		}
	}
	return &Warmup{p, targets}, nil
}

// RestoreWarmup returns a warm-up that is fit only for [Pipeline.Switch].
func RestoreWarmup(config plan.Config, targets []string, images []Image) (*Warmup, error) {
	p, err := Restore(warmupConfig(config, targets), images...)
	return &Warmup{p, targets}, err
}

func warmupConfig(config plan.Config, targets []string) plan.Config {
	config.Rules = rule.AllWithInputs(targets, config.Rules)
	// Messages that are set aside then move no time. Where that made an event late, an advance says so.
	if config.Time.Idle != plan.Forever {
		config.Time.StallAfter = time.Nanosecond
	}
	return config
}

// Targets returns the ids of the rules that are being warmed.
func (w *Warmup) Targets() []string { return w.targets }

// Interrupt is [Pipeline.Interrupt].
func (w *Warmup) Interrupt() { w.p.Interrupt() }

// Snapshot marks the whole state the first time, and then what has changed.
func (w *Warmup) Snapshot() *Snapshot { return w.p.Snapshot(false) }

// Replay is [Pipeline.Replay].
func (w *Warmup) Replay(messages []plan.Message, advances []Advance) error {
	_, err := w.p.Replay(messages, advances)
	return err
}

// AdvanceTo is [Pipeline.AdvanceTo].
func (w *Warmup) AdvanceTo(frontier int64) error {
	w.p.AdvanceTo(frontier)
	return w.p.err
}

// SetLists replaces the lists.
func (w *Warmup) SetLists(lists []*rule.List) error {
	config := *w.p.config
	config.Lists = lists
	_, err := w.p.Update(config)
	return err
}

// Meeting returns the frontier at which a live pipeline can take over, once both have had the same last message.
// That is past the waiting events which the live one has never read. It is not ok yet if a punctual event would then be late.
func (w *Warmup) Meeting(live *Pipeline, now time.Time) (frontier int64, ok bool) {
	const fastClock = time.Minute // an event that is further ahead is given up
	shared := make(map[uint64]bool, live.buffered.Len())
	for ref := range live.buffered.All() {
		shared[ref.Position] = true
	}
	frontier = max(live.Frontier(), w.p.Frontier())
	for ref := range w.p.buffered.All() {
		if !shared[ref.Position] && ref.Time <= now.Add(fastClock).UnixNano() {
			frontier = max(frontier, ref.Time)
		}
	}
	return frontier, frontier <= max(live.Frontier(), w.p.Frontier(), nanos.Sub(now.UnixNano(), int64(live.config.Time.OutOfOrderness)))
}

// newUnreported returns a map for the records of the matches that have begun alerts. Each is its value's MatchID.
func newUnreported(id uint64) *state.Map {
	unreported := state.NewMap(id, func(*state.Value) int64 { return nanos.Never })
	unreported.OfAlerts = true
	return unreported
}

// keepFiring takes the place of encode in a warm-up.
func (p *Pipeline) keepFiring(results []*record.Result) {
	before := p.unreported.Len()
	for _, r := range results {
		if r.Kind() == record.KindMatch && r.Rule.FiresOnce() && r.Rule.Alerts.Firing.Get(r.Key) != nil {
			p.unreported.Put(r.Rule.ID+" "+r.Key, state.Value{Since: r.Time, Alert: &state.Alert{MatchID: string(p.encoders[0].Encode(r).JSON)}})
		}
	}
	if p.unreported.Len() == before {
		return
	}
	const slack = 1024
	firing := 0
	for _, r := range p.stages.Rules {
		firing += r.Firing.Len()
	}
	if p.unreported.Len() > 2*firing+slack {
		p.forgetEnded()
	}
}

// forgetEnded drops the records of the alerts that have ended.
func (p *Pipeline) forgetEnded() {
	for _, e := range p.unreported.Entries() {
		if id, key, _ := strings.Cut(e.Key(), " "); p.stages.Rule(id).Firing.Get(key) == nil {
			p.unreported.Remove(e)
		}
	}
}
