// Package backtest runs rules over the events stored in a stream, apart from live state, and publishes nothing.
// Start with [Runner], which runs backtests and explanations and limits their share of the machine.
package backtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
)

const (
	maxRuns = 2
	// slotWait is how long a run waits for a slot, so that a run which was just cancelled has time to end.
	slotWait = 2 * time.Second
	// The drafts of a run may keep mostStateBytes, and so may their live rules. In a small container each gets
	// one part in memoryShare of its memory.
	mostStateBytes, leastStateBytes = 256 << 20, 16 << 20
	memoryShare                     = 16
)

// ErrBusy means that too many runs are under way.
var ErrBusy = fmt.Errorf("%d backtests, queries or explanations are running already; try again when one has ended", maxRuns)

// Source is a live source, as a run needs it.
type Source struct {
	// Settings are those of its engine, with the live rules and lists.
	Settings   engine.Config
	Input      source.Input
	Partitions config.Partitions
}

// settings returns the live settings, adapted to a run of these rules. The lists replace live lists of the same names.
func (s Source) settings(rules []engine.Rule, lists []*engine.List) engine.Config {
	c := s.Settings
	c.Rules, c.FixedRules = rules, true
	c.Workers = 1
	c.Created = s.Input.Created
	if len(c.Time.Lanes) == 0 {
		c.Time.Lanes = s.Input.Lanes
	}
	c.Lists = slices.Clone(lists)
	for _, live := range s.Settings.Lists {
		if !slices.ContainsFunc(lists, func(l *engine.List) bool { return l.Name() == live.Name() }) {
			c.Lists = append(c.Lists, live)
		}
	}
	return c
}

// Runner runs backtests and explanations. Its methods can be called from many goroutines.
type Runner struct {
	conn       *source.Client
	processor  *pace.Group
	stateBytes int64
	slots      chan struct{}
}

// NewRunner returns a runner that reads through conn, in a process that may take memory bytes in all.
func NewRunner(conn *source.Client, processor *pace.Group, memory int64) *Runner {
	return &Runner{
		conn: conn, processor: processor, slots: make(chan struct{}, maxRuns),
		stateBytes: min(max(memory/memoryShare, leastStateBytes), mostStateBytes),
	}
}

// turn is a run's share of the machine.
type turn struct {
	*Runner
	pacer *pace.Pacer
}

func (r *Runner) takeTurn(ctx context.Context) (*turn, error) {
	select {
	case r.slots <- struct{}{}:
		return &turn{Runner: r, pacer: r.processor.Join(ctx)}, nil
	case <-time.After(slotWait):
		return nil, ErrBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *turn) end() {
	t.pacer.Leave()
	<-t.slots
}

// newGuard allows a quarter more than the state budget, so that state which grows slowly is evicted as it would be live.
func (t *turn) newGuard() *pipeline.Guard {
	return pipeline.NewGuard(t.stateBytes+t.stateBytes/4, t.pacer.Rest)
}
