package backtest

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/service/explain"
)

// keptRecords says how far back the streams reach.
type keptRecords struct {
	// The rule's records, and late ones, that were stored before these times may have left the stream CEP.
	ruleFrom, lateFrom time.Time
	// firstEvent is the first position that the source's stream still holds.
	firstEvent uint64
}

// findStamps gives a stamp to each change after a message that the unit has not read, as at its first start.
// Only stamps put such a change in order with the start of a warm-up.
func (c *liveCourse) findStamps(ctx context.Context) error {
	events, err := c.turn.conn.Stream(ctx, c.source.Input.Stream)
	if err != nil {
		return err
	}
	live := *c.Live
	live.Rules = map[string][]journal.Change{}
	for id, changes := range c.Live.Rules {
		for _, change := range changes {
			if change.Stamp.IsZero() && change.After > 0 {
				change.Stamp, err = connection.StampAt(ctx, events, change.After)
			}
			if err != nil {
				return err
			}
			live.Rules[id] = append(live.Rules[id], change)
		}
	}
	c.Live = &live
	return nil
}

// readRecords reads what the stream CEP has on the replay's time: the source's late records, and the rule's own.
func (c *liveCourse) readRecords(ctx context.Context) error {
	const clockError = time.Minute // the two streams may be on different servers
	conn, subject := c.turn.conn, output.RecordSubject("*", c.Rule.ID)
	since := latest(c.history.start.Add(-clockError), c.source.Input.Created) // earlier records are of another stream's positions
	published, err := conn.OpenHistory(ctx, source.Input{Stream: output.RecordStream, Filters: []string{subject}}, since)
	if err != nil {
		return err
	}
	c.Published = explain.NewPublished(c.Key, c.warmups.switched, c.Watermark.Add(time.Nanosecond)) // events at the frontier are matched too
	err = published.Read(ctx, func(records []engine.Message) error {
		return c.turn.pacer.Feed(ctx, len(records), func(from, to int) error {
			for _, record := range records[from:to] {
				c.Published.Add(record.Data, !record.Stamp.Before(c.Since))
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	c.advances, err = conn.Advances(ctx, c.source.Settings.Source, since)
	if err != nil {
		return err
	}
	events, err := conn.Stream(ctx, c.source.Input.Stream)
	if err != nil {
		return err
	}
	// These are asked last, so that they cover what left while the records were read.
	records, err := conn.Stream(ctx, output.RecordStream)
	if err != nil {
		return err
	}
	ruleFrom, err := keptFrom(ctx, records, subject)
	lateFrom, lateErr := keptFrom(ctx, records, output.RecordSubject(engine.Late, c.source.Settings.Source))
	c.kept = keptRecords{ruleFrom: latest(ruleFrom, records.CachedInfo().Created), lateFrom: lateFrom, firstEvent: events.CachedInfo().State.FirstSeq}
	return errors.Join(err, lateErr)
}

// keptFrom returns a time from which neither age nor trimming has removed a record of a subject.
func keptFrom(ctx context.Context, records jetstream.Stream, subject string) (from time.Time, err error) {
	if maxAge := records.CachedInfo().Config.MaxAge; maxAge > 0 {
		from = time.Now().Add(-maxAge)
	}
	trims, err := output.ReadTrims(ctx, records)
	trimmed := trims.After([]string{subject}, 0)
	if err != nil || len(trimmed) == 0 {
		return from, err
	}
	next, err := records.GetMsg(ctx, trimmed[len(trimmed)-1].Position, jetstream.WithGetMsgSubject(">"))
	if err != nil {
		return from, err
	}
	return latest(from, next.Time), nil
}
