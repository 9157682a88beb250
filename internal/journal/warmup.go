package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/retry"
)

// A warm-up runs the rules that need history in an engine of their own. That reads the stream up to where the journal
// is, and then follows the journal through a [feed]. Its state is stored as objects, and a decision that names them
// switches to it. So a replay never reads history, and until that decision a warm-up leaves no trace but unused objects.

var (
	errStreamReplaced = errors.New("the stream was replaced")
	errHistoryLost    = errors.New("messages left the stream before the warm-up had read them")
)

// WarmupOptions are what a warm-up needs beside the journal.
type WarmupOptions struct {
	Past Past
	// Processor paces it. It may be nil.
	Processor *pace.Group
}

// Warming is how far a warm-up has come.
type Warming struct {
	// Rules are those whose change waits for it, sorted.
	Rules []string
	// Read and Total count the messages of the whole source. They are estimates, and Total grows with the stream.
	Read, Total uint64
	// Err is why the last try failed, or nil.
	Err error
	// Done is closed when the warm-up has ended, or has been replaced.
	Done <-chan struct{}
}

// Warming returns nil unless a change waits for a warm-up. It never waits.
func (j *Journal) Warming() *Warming {
	held := j.held.Load()
	if held == nil {
		return nil
	}
	w := held.warmup
	total := w.total.Load()
	return &Warming{Rules: slices.Sorted(maps.Keys(held.rules)), Read: min(w.read.Load(), total), Total: total, Err: w.trying.Err(), Done: w.running.Done()}
}

// warmup is the warming of some rules, however many tries it takes.
type warmup struct {
	WarmupOptions
	journal *Journal
	// targets are the rules to warm, and settings has only those and their inputs.
	targets  []string
	settings engine.Config

	running     context.Context
	stop        context.CancelFunc
	trying      *retry.Job
	read, total atomic.Uint64
}

// warmupFor returns the warm-up that settings need: the running one if that will do, or nil if there is nothing to read.
func (j *Journal) warmupFor(ctx context.Context, settings engine.Config, running *warmup, o WarmupOptions) (*warmup, error) {
	inForce := j.machine.Generation.Settings.Rules
	targets := rule.ToWarm(inForce, settings.Rules)
	for _, r := range settings.Rules {
		if rule.NeedsHistory(r) && slices.Contains(j.unwarmed, r.ID) {
			targets = append(targets, r.ID)
		}
	}
	targets = rule.WithNewInputs(targets, inForce, settings.Rules)
	if len(targets) == 0 {
		return nil, nil
	}
	w := &warmup{WarmupOptions: o, journal: j, targets: targets, settings: settings, trying: retry.New("warming rules up", j.log)}
	w.settings.Rules = rule.AllWithInputs(targets, settings.Rules)
	if running != nil && running.isLike(w) {
		return running, nil
	}
	if _, err := engine.New(settings); err != nil {
		return nil, err
	}
	extent, err := w.locate(ctx)
	if err != nil || extent.Messages == 0 && !extent.Complete {
		return nil, err
	}
	w.running, w.stop = context.WithCancel(j.running)
	return w, nil
}

// unwarmedRules returns the ids of the rules that cover less than a warm-up would read for them.
func (m *Machine) unwarmedRules() (ids []string) {
	for _, r := range m.Generation.Settings.Rules {
		since := m.pipeline().CoveredSince(r.ID)
		if rule.NeedsHistory(r) && (since.IsZero() || since.Add(rule.OwnLookback(r)).After(m.Engine.Watermark())) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// isLike ignores the lists and their entries, or one that changes often would keep a warm-up from ever ending.
func (w *warmup) isLike(other *warmup) bool {
	a, b := w.settings, other.settings
	a.Lists, b.Lists, a.RulesElsewhere, b.RulesElsewhere = nil, nil, nil, nil
	a, b = plan.WithEntries(a, cond.Entries{}), plan.WithEntries(b, cond.Entries{})
	return slices.Equal(w.targets, other.targets) && reflect.DeepEqual(a, b)
}

// Lookback returns how far before the watermark the messages begin that warm some rules.
func Lookback(settings engine.Config, ids []string) time.Duration {
	var longest time.Duration
	for _, r := range settings.Rules {
		if slices.Contains(ids, r.ID) {
			longest = max(longest, rule.Lookback(r, settings.Rules))
		}
	}
	margin := min(settings.Time.MaxFuture, time.Minute, longest/10) // for producers with a fast clock
	if settings.Dedupe.By != "" {
		margin += settings.Dedupe.For
	}
	return time.Duration(nanos.Add(int64(longest), int64(margin)))
}

func (w *warmup) locate(ctx context.Context) (Extent, error) {
	var watermark time.Time
	w.journal.WithEngine(func(e *engine.Engine) { watermark = e.Watermark() })
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	extent, err := w.Past.Locate(ctx, w.journal.Machine().Mark.Cursor, watermark, Lookback(w.settings, w.targets))
	w.read.Store(0)
	w.total.Store(extent.Messages)
	return extent, err
}

func (w *warmup) start() {
	j := w.journal
	j.log.Info("warming rules up", "rules", w.targets, "events", w.total.Load())
	j.warmups.Go(func() {
		if j.warming.Acquire(w.running, 1) != nil { // the one that it replaces frees its memory first
			return
		}
		defer j.warming.Release(1)
		for w.running.Err() == nil {
			if err := w.try(w.running); err != nil {
				_ = w.trying.Wait(w.running, err) // the loop tests for the end
			}
		}
	})
}

// catchUp is one try at a warm-up.
type catchUp struct {
	*warmup
	engine *pipeline.Warmup
	pacer  *pace.Pacer
	// hurries says that it rests no more, since the journal would outrun it.
	hurries bool
	// extent ends at end, and the engine has taken the messages up to at.
	extent Extent
	end    uint64
	at     Cursor
	state  *warmState
}

func (w *warmup) try(ctx context.Context) (err error) {
	j := w.journal
	c := &catchUp{warmup: w, pacer: w.Processor.Join(ctx), end: j.Machine().Mark.Position, state: &warmState{generations: j.generations}}
	defer c.pacer.Leave()
	defer c.state.release()
	defer j.feed.Store(nil)
	c.extent, err = w.locate(ctx)
	if err != nil {
		return err
	}
	c.at = c.extent.From
	c.engine, err = pipeline.NewWarmup(j.machine.unit.Config(&Generation{Settings: w.settings}, c.at), w.targets, c.extent.Past)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.engine.Interrupt)()
	for behind := ^uint64(0); ; {
		f, mark := j.startFeed()
		if mark.Epoch != c.at.Epoch || !mark.Created.Equal(c.at.Created) {
			return errStreamReplaced
		}
		left := mark.Position - min(mark.Position, c.at.Position)
		c.hurries, behind = c.hurries || left >= behind, left
		if err := c.readStream(ctx, mark.Cursor); err != nil {
			return err
		}
		if err := c.follow(ctx, f); !errors.Is(err, errFellBehind) {
			return err
		}
	}
}

func (c *catchUp) readStream(ctx context.Context, end Cursor) error {
	if err := c.journal.Commit(ctx); err != nil { // which stores the late records up to the end
		return err
	}
	advances, err := c.Past.Advances(ctx, cmp.Or(c.at.Stamp, c.extent.Since))
	if err != nil {
		return err
	}
	c.total.Store(max(c.total.Load(), c.messagesUpTo(end.Position)))
	return c.Past.Read(ctx, c.at, end.Position, func(a Arrival) error {
		if a.Loss != nil && (c.extent.Complete || c.at != c.extent.From) { // a full stream's first messages leave all the time
			return errHistoryLost
		}
		return c.take(ctx, a.Messages, advances)
	})
}

// messagesUpTo estimates how many messages lie between the extent's start and a position.
func (c *catchUp) messagesUpTo(position uint64) uint64 {
	from := c.extent.From.Position
	if position <= from || c.end <= from {
		return 0
	}
	return uint64(float64(position-from) / float64(c.end-from) * float64(c.extent.Messages))
}

// take gives the engine some messages.
func (c *catchUp) take(ctx context.Context, messages []engine.Message, advances []pipeline.Advance) error {
	work := func(from, to int) error {
		c.engine.SetEntries(c.journal.machine.ListEntries())
		c.at.Position, c.at.Stamp = messages[to-1].Position, messages[to-1].Stamp
		c.read.Store(c.messagesUpTo(c.at.Position))
		return c.engine.Replay(messages[from:to], advances)
	}
	if c.hurries && len(messages) > 0 {
		return work(0, len(messages))
	}
	return c.pacer.Feed(ctx, len(messages), work)
}

// follow takes what the journal takes, stores the state, and switches once little has changed since that.
func (c *catchUp) follow(ctx context.Context, f *feed) error {
	const (
		quickly, mostImages = 50 * time.Millisecond, 3
		pause               = 20 * time.Millisecond
	)
	for images := 1; ; images++ {
		if err := c.drain(ctx, f); err != nil {
			return err
		}
		for !c.canSwitch() {
			if err := cmp.Or(retry.Sleep(ctx, pause), c.drain(ctx, f)); err != nil {
				return err
			}
		}
		began := time.Now()
		if err := c.state.add(ctx, c.engine, c.pacer); err != nil {
			return err
		}
		if time.Since(began) > quickly && images < mostImages {
			continue
		}
		err := c.drain(ctx, f)
		if err == nil {
			err = c.journal.generations.locked(ctx, func() error { return c.switchOver(ctx, f) })
		}
		if !errors.Is(err, errTooEarly) {
			return err
		}
	}
}

// drain takes from the feed until it has only a few messages at a time.
func (c *catchUp) drain(ctx context.Context, f *feed) error {
	const few = 200
	for {
		messages, advances, err := f.take()
		if err == nil {
			err = c.take(ctx, messages, advances)
		}
		if err != nil || len(messages) <= few {
			return err
		}
	}
}
