package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/retry"
)

const (
	// A loss is reported once it has not grown for lossQuiet, so that one flood gives one gap record, or after longestLoss.
	lossQuiet    = 3 * time.Second
	longestLoss  = time.Minute
	lossInterval = 250 * time.Millisecond
	// After a recount, the next waits auditPause times as long as that one took, and at least auditInterval.
	auditInterval = 500 * time.Millisecond
	auditPause    = 4
)

// loss is records that left the stream unsent, all between two positions.
type loss struct {
	Records uint64 `json:"records"`
	From    uint64 `json:"from"`
	To      uint64 `json:"to"`
}

func (l *loss) add(other loss) {
	if l.Records == 0 {
		*l = other
		return
	}
	*l = loss{Records: l.Records + other.Records, From: min(l.From, other.From), To: max(l.To, other.To)}
}

// gap is a gap record that is decided on. It is saved before the record is stored, so that any sender stores the same one.
type gap struct {
	ID   string `json:"id"`
	Loss loss   `json:"loss"`
}

// keepReporting stores a gap record for each loss, once.
func (s *Sink) keepReporting(ctx context.Context) error {
	var seen loss
	var began, grew time.Time
	for retry.Sleep(ctx, lossInterval) == nil {
		var due gap
		s.withProgress(func(p *progress) {
			if p.Unreported != seen {
				if seen.Records == 0 {
					began = time.Now()
				}
				seen, grew = p.Unreported, time.Now()
			}
			if p.Reporting.ID == "" && seen.Records > 0 && (time.Since(grew) >= lossQuiet || time.Since(began) >= longestLoss) {
				p.Reporting = gap{ID: digest(fmt.Sprint(s.settings.Name, p.Done.Created.UnixNano(), p.Lost, seen)), Loss: seen}
				p.Unreported, seen = loss{}, loss{}
			}
			due = p.Reporting
		})
		if due.ID == "" {
			continue
		}
		if err := s.report(ctx, due); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *Sink) report(ctx context.Context, g gap) error {
	if err := s.save(ctx); err != nil { // which also fails if the sink has been taken over
		return err
	}
	record := encode(struct {
		ID     string      `json:"id"`
		Kind   engine.Kind `json:"kind"`
		Source string      `json:"source"`
		Sink   string      `json:"sink"`
		Reason string      `json:"reason"`
		From   uint64      `json:"from"`
		To     uint64      `json:"to"`
		Lost   uint64      `json:"lost"`
	}{
		g.ID, engine.Gap, output.RecordStream, s.settings.Name,
		"records left the stream before the sink " + s.settings.Name + " had sent them", g.Loss.From, g.Loss.To, g.Loss.Records,
	})
	if err := s.Records.StoreGap(ctx, g.ID, record[:len(record)-len("\n")]); err != nil {
		return err
	}
	s.log.Warn("records left the stream before they could be sent", "records", g.Loss.Records, "from", g.Loss.From, "to", g.Loss.To)
	s.withProgress(func(p *progress) { p.Reporting = gap{} })
	return s.save(ctx)
}

// auditor finds what a sink has lost while its receiver fails. The sender finds a loss only when it gets past it, which
// may be never. The auditor runs between two steps of countBacklog, so the backlog does not grow meanwhile.
type auditor struct {
	sink *Sink
	tail *output.Tail
	next time.Time
	// oldest is what the tail's Oldest returned before the last recount.
	oldest []uint64
}

func (a *auditor) tick(ctx context.Context) error {
	began := time.Now()
	if began.Before(a.next) {
		return nil
	}
	defer func() { a.next = time.Now().Add(max(auditInterval, auditPause*time.Since(began))) }()
	s := a.sink
	var at journal.Cursor
	var spans []span
	s.withProgress(func(p *progress) {
		if s.failure != nil && s.sending > p.Done.Position && p.pending() > 1 {
			at, spans = journal.Cursor{Stream: p.Done.Stream, Created: p.Done.Created, Position: s.sending}, slices.Clone(p.Backlog)
		}
	})
	if spans == nil {
		return nil
	}
	oldest, err := a.tail.Oldest(ctx, at.Position)
	if err != nil || slices.Equal(oldest, a.oldest) {
		return err
	}
	if err := s.countLeft(ctx, at, spans); err != nil {
		return err
	}
	s.withProgress(func(p *progress) {
		if s.sending != at.Position || p.Done.Position >= at.Position {
			return
		}
		a.oldest = oldest
		if p.shrinkTo(spans) {
			s.recounted.Store(true)
		}
	})
	return nil
}

// countLeft sets the records of each span to those that can still be sent: the one at the cursor, and those in the stream after it.
func (s *Sink) countLeft(ctx context.Context, sending journal.Cursor, spans []span) error {
	for i := range spans {
		spans[i].Records = 0
	}
	spans[0].Records = 1
	tail := s.Records.Tail(s.kindsRead, sending)
	defer tail.Close()
	for {
		entry, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		for len(spans) > 0 && spans[0].Through < entry.Cursor.Position {
			spans = spans[1:]
		}
		if _, picked := s.filter.pick(entry); picked && len(spans) > 0 {
			spans[0].Records++
		}
		if len(spans) == 0 || entry.Cursor.Position == spans[len(spans)-1].Through || entry.Record == nil {
			return nil
		}
	}
}

// shrinkTo counts as lost what each span of the backlog has more than is left of it. It reports whether there was any.
func (p *progress) shrinkTo(left []span) (shrunk bool) {
	after := p.Passed
	for i, s := range left {
		if counted := p.Backlog[i].Records; counted > s.Records {
			p.lose(loss{Records: counted - s.Records, From: after + 1, To: s.Through})
			p.Backlog[i].Records, shrunk = s.Records, true
		}
		after = s.Through
	}
	return shrunk
}
