package backtest

import (
	"context"
	"fmt"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/service/model"
)

// history reads one source's stored events, and yields to live matching.
type history struct {
	*source.History
	pacer  *pace.Pacer
	since  time.Time
	result model.History
}

func (t *turn) openHistory(ctx context.Context, src Source, since time.Time) (*history, error) {
	stored, err := t.conn.OpenHistory(ctx, src.Input, since)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", src.Settings.Source, err)
	}
	return &history{History: stored, pacer: t.pacer, since: since, result: model.History{Source: src.Settings.Source}}, nil
}

// read passes the messages to work in batches, and rests between them.
func (h *history) read(ctx context.Context, work func([]engine.Message) error) error {
	return h.Read(ctx, func(messages []engine.Message) error {
		return h.pacer.Feed(ctx, len(messages), func(from, to int) error {
			if h.result.From.IsZero() {
				h.result.From = messages[from].Stamp.UTC()
			}
			h.result.To = messages[to-1].Stamp.UTC()
			return work(messages[from:to])
		})
	})
}

func (h *history) describe(s engine.Status) model.History {
	result := h.result
	result.Messages, result.Late, result.Invalid, result.Duplicates = s.Messages, s.Late, s.Invalid, s.Duplicates
	return result
}

func (h *history) notes() []string {
	src, since := h.result.Source, h.since.UTC().Format(time.RFC3339)
	switch {
	case h.Oldest.IsZero() || h.Total == 0 && h.since.Before(h.Oldest):
		return []string{fmt.Sprintf("The stream holds no events of the source %s.", src)}
	case h.Total == 0:
		return []string{fmt.Sprintf("No event of the source %s has been stored since %s; go further back with since.", src, since)}
	case !h.since.IsZero() && h.since.Before(h.Oldest):
		return []string{fmt.Sprintf("The history is shorter than asked for: since is %s, but the oldest event in the stream of the source %s was stored at %s.",
			since, src, h.Oldest.Format(time.RFC3339))}
	}
	return nil
}
