package backtest

import (
	"context"
	"fmt"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

const (
	// turn is about how long a run works before it rests, and so how soon it notices that it was cancelled.
	turn = 10 * time.Millisecond
	// readingCost stands for the work of delivering a message, which NATS and its client do on other goroutines.
	readingCost = 4 * time.Microsecond
	// A run gives its engines this many messages at once, by how long they take.
	fewestAtOnce, mostAtOnce = 1, 2048
)

// history is one source's past, read at a pace that leaves the machine to live matching.
type history struct {
	*natsio.History
	runner *Runner
	since  time.Time
	told   api.History
	// atOnce is how many messages the next call takes, and owed the rest that is due.
	atOnce int
	owed   time.Duration
}

func (r *Runner) open(ctx context.Context, source Source, since time.Time) (*history, error) {
	stored, err := r.conn.OpenHistory(ctx, source.Input, since)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", source.Settings.Source, err)
	}
	return &history{History: stored, runner: r, since: since, told: api.History{Source: source.Settings.Source}, atOnce: fewestAtOnce}, nil
}

// read hands the messages to work, and rests for at least as long as it has worked.
func (h *history) read(ctx context.Context, work func([]engine.Message) error) error {
	return h.Read(ctx, func(messages []engine.Message) error {
		for len(messages) > 0 {
			some := messages[:min(len(messages), h.atOnce)]
			if h.told.From.IsZero() {
				h.told.From = some[0].Stamp.UTC()
			}
			h.told.To, messages = some[len(some)-1].Stamp.UTC(), messages[len(some):]
			began := time.Now()
			if err := work(some); err != nil {
				return err
			}
			if err := h.rest(ctx, len(some), time.Since(began)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (h *history) rest(ctx context.Context, messages int, worked time.Duration) error {
	if worked > turn {
		h.atOnce = max(h.atOnce/2, fewestAtOnce)
	} else if worked < turn/2 && messages == h.atOnce {
		h.atOnce = min(h.atOnce*2, mostAtOnce)
	}
	if h.owed += worked + time.Duration(messages)*readingCost; h.owed >= turn {
		select {
		case <-time.After(h.owed * time.Duration(len(h.runner.slots))): // runs share one allowance
		case <-ctx.Done():
		}
		h.owed = 0
	}
	return ctx.Err()
}

func (h *history) summary(s engine.Status) api.History {
	told := h.told
	told.Messages, told.Late, told.Invalid, told.Duplicates = s.Messages, s.Late, s.Invalid, s.Duplicates
	return told
}

func (h *history) notes() []string {
	source, since := h.told.Source, h.since.UTC().Format(time.RFC3339)
	switch {
	case h.Oldest.IsZero() || h.Total == 0 && h.since.Before(h.Oldest):
		return []string{fmt.Sprintf("The stream holds no events of the source %s.", source)}
	case h.Total == 0:
		return []string{fmt.Sprintf("No event of the source %s has been stored since %s; go further back with since.", source, since)}
	case !h.since.IsZero() && h.since.Before(h.Oldest):
		return []string{fmt.Sprintf("The history is shorter than asked for: since is %s, but the oldest event in the stream of the source %s was stored at %s.",
			since, source, h.Oldest.Format(time.RFC3339))}
	}
	return nil
}
