package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/retry"
)

const (
	// statusWait is how long a status waits for the engine, before it makes do with older figures.
	statusWait = 250 * time.Millisecond
	// figuresInterval is how often figures are taken unasked, so that there are recent ones if the engine gets stuck.
	figuresInterval = 5 * time.Second
)

// Read returns what f finds in the engine between two entries. Matching waits meanwhile, and f must not change the engine
// or keep it. Read gives up when ctx ends or the unit is stuck, and f may then still be called later.
func Read[T any](ctx context.Context, u *Unit, f func(*engine.Engine) T) (none T, err error) {
	found := make(chan T, 1)
	turn := u.reading
	for polls := time.Tick(scheduleInterval); ; {
		select {
		case turn <- struct{}{}: // only one goroutine waits for the engine, however many callers give up
			turn = nil
			go func() {
				defer close(found)
				defer func() { <-u.reading }()
				u.journal.WithEngine(func(e *engine.Engine) { found <- f(e) })
			}()
		case value, ok := <-found:
			if !ok {
				return none, ErrInterrupted
			}
			return value, nil
		case <-polls:
			if err := u.stuck(); err != nil {
				return none, err
			}
		case <-ctx.Done():
			return none, errors.Join(errors.New("the source is busy"), ctx.Err())
		}
	}
}

// Name returns the unit's name.
func (u *Unit) Name() string { return u.options.Name() }

// Input returns the stream that is being read.
func (u *Unit) Input() source.Input { return u.stream.Load().Input }

// Warming is [journal.Journal.Warming].
func (u *Unit) Warming() *journal.Warming { return u.journal.Warming() }

// Err returns why the unit is held up, or nil.
func (u *Unit) Err() error {
	return cmp.Or(u.finding.Err(), u.journal.Err(), u.stream.Load().reader.Err(), u.stuck())
}

// Status is a unit's figures.
type Status struct {
	Stream string
	// Position is the sequence of the last message whose records are all stored, and Pending counts the messages after it.
	Position, Pending uint64
	// Lag is how long ago that message arrived, while others are pending.
	Lag time.Duration
	// Records counts the records that this process has stored.
	Records uint64
	// Engine is Age old. That is zero unless the engine was too busy to be read.
	Engine      engine.Status
	Age         time.Duration
	Busy        Busy
	Checkpoints CheckpointStatus
	// Recovery says what was amiss at the start.
	Recovery []string
	// Warming is nil unless a change waits for a warm-up.
	Warming *journal.Warming
}

// figures are the engine's status at a time.
type figures struct {
	engine.Status
	taken time.Time
}

// Status returns the unit's figures, within statusWait however busy it is.
func (u *Unit) Status() Status {
	// The position is read first, so that the counters include all messages up to it.
	finished, records := u.journal.Finished()
	in := u.stream.Load()
	known := in.before + in.reader.Known()
	s := Status{
		Stream: in.Stream, Position: finished.Position, Pending: known - min(known, finished.Messages), Records: records,
		Checkpoints: u.checkpoints.status(), Recovery: u.recovery, Warming: u.journal.Warming(),
	}
	if u.shared != nil { // a checkpoint waits for NATS until its timeout, and has not failed before
		s.Checkpoints.Err = cmp.Or(s.Checkpoints.Err, u.shared.sending.Err())
	}
	if s.Pending > 0 && !finished.Stamp.IsZero() {
		s.Lag = max(0, time.Since(finished.Stamp))
	}
	asked := time.Now()
	u.takeFigures(context.Background(), statusWait-u.journal.BusyFor())
	last := u.figures.Load()
	s.Engine, s.Busy = last.Status, u.Busy()
	if last.taken.Before(asked) {
		s.Age, s.Engine.Rules = time.Since(last.taken), underRules(last.Rules, u.journal.Rules())
	}
	return s
}

// takeFigures renews the figures, or has that done as soon as the engine is free if it is not within a time.
func (u *Unit) takeFigures(ctx context.Context, within time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, max(within, time.Millisecond))
	defer cancel()
	_, _ = Read(ctx, u, func(e *engine.Engine) bool { // the figures' time tells whether it worked
		u.figures.Store(&figures{Status: e.Status(), taken: time.Now()})
		return true
	})
}

func (u *Unit) keepFigures(ctx context.Context) error {
	for retry.Sleep(ctx, figuresInterval) == nil {
		u.takeFigures(ctx, figuresInterval)
	}
	return ctx.Err()
}

// underRules fits old figures to the rules that are in force, which may have changed since.
func underRules(old []engine.RuleStatus, rules []engine.Rule) []engine.RuleStatus {
	fitted := make([]engine.RuleStatus, len(rules))
	for i, rule := range rules {
		if at, found := slices.BinarySearchFunc(old, rule.ID, func(s engine.RuleStatus, id string) int { return strings.Compare(s.ID, id) }); found {
			fitted[i] = old[at]
		}
		s := &fitted[i]
		s.ID, s.Version, s.Paused = rule.ID, max(1, rule.Version), rule.Paused
	}
	slices.SortFunc(fitted, func(a, b engine.RuleStatus) int { return strings.Compare(a.ID, b.ID) })
	return fitted
}

// stuck returns an error if the engine has been in one call for so long that the unit is not healthy.
func (u *Unit) stuck() error {
	busy := u.Busy()
	if busy.For < stuckAfter {
		return nil
	}
	what := fmt.Sprintf("it has been stuck on one batch of events for %v", busy.For.Truncate(time.Second))
	if len(busy.Rules) == 0 {
		return errors.New(what)
	}
	return fmt.Errorf("%s, in the rule %s; a pause of that rule lets it go on", what, strings.Join(busy.Rules, " and the rule "))
}
