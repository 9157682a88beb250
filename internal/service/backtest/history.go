package backtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
)

// history reads one source's stored events, and yields to live matching.
type history struct {
	*source.History
	pacer *pace.Pacer
	// It is told from since on. The messages from start up to there are early: they only fill the rules' state.
	start, since time.Time
	// lookback is how much of that the rules' warm-ups, features and inputs need.
	lookback time.Duration
	// firstStamp is that of the first message, early or not.
	firstStamp time.Time
	// firstTime is that message's event time, if it has one. timeOf finds it.
	firstTime time.Time
	timeOf    func(engine.Message) (time.Time, bool)
	result    model.History
}

// openHistory opens the history for the rules with some ids. It begins as far before since as they need, and memory further.
func (t *turn) openHistory(ctx context.Context, src Source, since time.Time, settings engine.Config, ids []string, memory time.Duration) (*history, error) {
	h := &history{pacer: t.pacer, start: since, since: since, result: model.History{Source: src.Settings.Source}}
	for _, r := range settings.Rules {
		if slices.Contains(ids, r.ID) {
			h.lookback = max(h.lookback, rule.Lookback(r, settings.Rules))
		}
	}
	if (h.lookback > 0 || memory > 0) && !since.IsZero() {
		h.start = latest(since.Add(-journal.Lookback(settings, ids)).Add(-memory), time.Unix(0, 0))
	}
	settings.Rules, settings.Lists, settings.Workers = nil, nil, 1
	clock, err := engine.New(settings)
	if err != nil {
		return nil, err
	}
	h.timeOf = clock.TimeOf
	h.History, err = t.conn.OpenHistory(ctx, src.Input, h.start)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", src.Settings.Source, err)
	}
	return h, nil
}

// read passes the messages to work in batches, and rests between them. A batch is early as a whole, or not at all.
func (h *history) read(ctx context.Context, work func(messages []engine.Message, early bool) error) error {
	return h.Read(ctx, func(messages []engine.Message) error {
		return h.pacer.Feed(ctx, len(messages), func(from, to int) error {
			batch, early := messages[from:to], 0
			if h.firstStamp.IsZero() {
				h.firstStamp = batch[0].Stamp
				h.firstTime, _ = h.timeOf(batch[0])
			}
			for h.result.From.IsZero() && early < len(batch) && batch[early].Stamp.Before(h.since) {
				early++
			}
			if early > 0 {
				h.result.Earlier += uint64(early)
				if err := work(batch[:early], true); err != nil || early == len(batch) {
					return err
				}
			}
			h.result.From, h.result.To = cmp.Or(h.result.From, batch[early].Stamp.UTC()), batch[len(batch)-1].Stamp.UTC()
			return work(batch[early:], false)
		})
	})
}

// cover tells a new engine that no event since the history's start is missing, if the stream goes further back.
func (h *history) cover(p *pipeline.Pipeline) {
	if h.beginsInside() {
		p.CoverFrom(h.start.UnixNano())
	}
}

// beginsInside reports whether the stream goes further back than the history.
func (h *history) beginsInside() bool { return !h.Oldest.IsZero() && h.Oldest.Before(h.start) }

// approachSince lets the early events and deadlines go by, before the first message that is not early.
func (h *history) approachSince(p *pipeline.Pipeline, first *engine.Message) {
	if h.result.Earlier > 0 {
		approach(p, h.since, first)
	}
}

// approach moves an engine's watermark towards a time, but no further than the next message, if any, would anyway.
func approach(p *pipeline.Pipeline, watermark time.Time, next *engine.Message) {
	if next == nil {
		advance(p, watermark)
		return
	}
	settings := p.Plan().Config.Time
	at, valid := (*engine.Engine)(p).TimeOf(*next)
	if valid && len(settings.Lanes) == 0 && settings.OutOfOrderness != engine.Forever {
		advance(p, earliest(watermark, earliest(at, next.Stamp).Add(-settings.OutOfOrderness-1)))
	}
}

// advance moves an engine's watermark up to a time, which may be zero.
func advance(p *pipeline.Pipeline, watermark time.Time) {
	if watermark.After(p.Watermark()) {
		p.AdvanceTo(watermark.UnixNano() + 1)
	}
}

// describe takes an engine's figures, and those that it had after the early messages.
func (h *history) describe(s, before engine.Status) model.History {
	result := h.result
	result.Messages += s.Messages - before.Messages
	result.Late += s.Late - before.Late
	result.Invalid += s.Invalid - before.Invalid
	result.Duplicates += s.Duplicates - before.Duplicates
	return result
}

// caveats says if the stream holds less than the rules need from before since.
func (h *history) caveats() []string {
	oldest := earliest(h.Oldest, cmp.Or(h.firstTime, h.Oldest)) // a backfill reaches further back than its stamps
	if h.lookback == 0 || h.Oldest.IsZero() || !oldest.Add(h.lookback).After(h.since) {
		return nil
	}
	return []string{fmt.Sprintf("Features, inputs and warm-ups here look %s back, but the oldest event in the stream of the source %s is from %s. "+
		"They know nothing from before that event.", quantity.Spell(h.lookback), h.result.Source, timeText(oldest))}
}

func lateNotes(read model.History) []string {
	if read.Late == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Of %d events, %d came late; the source's outOfOrderness decides that.", read.Messages, read.Late)}
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (h *history) notes() []string {
	src, since := h.result.Source, h.since.UTC().Format(time.RFC3339)
	switch {
	case h.Oldest.IsZero() || h.Total == 0 && h.since.Before(h.Oldest):
		return []string{fmt.Sprintf("The stream holds no events of the source %s.", src)}
	case h.Total == h.result.Earlier:
		return []string{fmt.Sprintf("No event of the source %s has been stored since %s; go further back with since.", src, since)}
	case !h.since.IsZero() && h.since.Before(h.Oldest):
		return []string{fmt.Sprintf("The history is shorter than asked for: since is %s, but the oldest event in the stream of the source %s was stored at %s.",
			since, src, h.Oldest.Format(time.RFC3339))}
	}
	return nil
}
