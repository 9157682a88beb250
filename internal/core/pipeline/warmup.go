package pipeline

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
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
	p.warming = true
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

// SetEntries is [Pipeline.SetEntries].
func (w *Warmup) SetEntries(entries cond.Entries) { w.p.SetEntries(entries) }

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

// Reissue is [Pipeline.Reissue].
func (w *Warmup) Reissue(ruleID string, pause Pause) { w.p.Reissue(ruleID, pause) }

// Pause is a pause that has ended a rule's alerts.
type Pause struct {
	Watermark time.Time
	// Round tells apart the pauses at one watermark.
	Round int
}

// Reissue gives new ids to the alerts that history has begun again although a pause has ended them, since receivers
// drop a record whose id they have had. The zero Pause changes nothing.
func (p *Pipeline) Reissue(ruleID string, pause Pause) {
	if r := p.stages.Rule(ruleID); r != nil && !pause.Watermark.IsZero() {
		r.Reissue(pause.Watermark.UnixNano(), pause.Round)
	}
}

// keepFiring takes the place of encode in a warm-up.
func (p *Pipeline) keepFiring(results []*record.Result) {
	for _, r := range results {
		p.budget.Growth += p.encoders[0].KeepUnreported(r)
	}
}
