package backtest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	// readingCost estimates the work of delivering a message, which NATS and its client do on other goroutines.
	readingCost = 4 * time.Microsecond
	// The batch size adapts within these bounds, so that a batch takes no longer than pace.Slice.
	minBatch, maxBatch = 1, 2048
)

// history reads one source's stored events, slowly enough to leave the machine to live matching.
type history struct {
	*source.History
	pacer     *pace.Pacer
	since     time.Time
	result    model.History
	batchSize int
}

func (t *turn) openHistory(ctx context.Context, src Source, since time.Time) (*history, error) {
	stored, err := t.conn.OpenHistory(ctx, src.Input, since)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", src.Settings.Source, err)
	}
	return &history{History: stored, pacer: t.pacer, since: since, result: model.History{Source: src.Settings.Source}, batchSize: minBatch}, nil
}

// read passes the messages to work in batches, and rests between them.
func (h *history) read(ctx context.Context, work func([]engine.Message) error) error {
	return h.Read(ctx, func(messages []engine.Message) error {
		for len(messages) > 0 {
			batch := messages[:min(len(messages), h.batchSize)]
			messages = messages[len(batch):]
			if h.result.From.IsZero() {
				h.result.From = batch[0].Stamp.UTC()
			}
			h.result.To = batch[len(batch)-1].Stamp.UTC()
			before := h.pacer.Worked()
			h.pacer.Resume(time.Duration(len(batch)) * readingCost)
			if err := cmp.Or(work(batch), ctx.Err()); err != nil {
				return err
			}
			h.pacer.Rest()
			h.adaptBatchSize(len(batch), h.pacer.Worked()-before)
		}
		return nil
	})
}

func (h *history) adaptBatchSize(messages int, took time.Duration) {
	if took > pace.Slice {
		h.batchSize = max(h.batchSize/2, minBatch)
	} else if took < pace.Slice/2 && messages == h.batchSize {
		h.batchSize = min(h.batchSize*2, maxBatch)
	}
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
