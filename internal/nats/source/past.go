package source

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/partition"
)

// Past is a unit's [journal.Past].
type Past struct {
	conn   *Client
	source string
	input  func() Input
}

// Past returns the past of a unit of a source. input returns what the unit reads now.
func (c *Client) Past(source string, input func() Input) Past {
	return Past{conn: c, source: source, input: input}
}

// Locate implements [journal.Past].
func (p Past) Locate(ctx context.Context, end journal.Cursor, watermark time.Time, lookback time.Duration) (extent journal.Extent, err error) {
	if end.Position == 0 {
		return journal.Extent{From: end}, nil
	}
	in := p.input()
	stream, err := p.conn.origin(ctx, end)
	if err == nil && watermark.IsZero() {
		watermark, err = connection.StampAt(ctx, stream, end.Position)
	}
	if err != nil {
		return extent, err
	}
	if watermark.IsZero() || watermark.After(time.Now()) {
		watermark = time.Now()
	}
	since := watermark.Add(-lookback)
	extent.Since, extent.From = since, journal.Cursor{Stream: end.Stream, Created: end.Created, Epoch: end.Epoch}
	h, err := p.conn.OpenHistory(ctx, in, since)
	if err != nil {
		return extent, err
	}
	extent.From.Position = min(h.from.Position, end.Position)
	extent.Complete = !h.Oldest.IsZero() && h.Oldest.Before(since) && stream.CachedInfo().State.FirstSeq <= end.Position
	if h.Total == 0 || extent.From.Position == end.Position {
		return extent, nil
	}
	unread, err := connection.Preview(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: in.Filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: end.Position + 1,
	})
	if err != nil {
		return extent, err
	}
	extent.Messages = h.Total - min(h.Total, unread.NumPending)
	if extent.Messages > 0 && in.Part == nil { // a count of 0 may be wrong, since messages can come between the two counts
		return extent, nil
	}
	return extent, h.Read(ctx, func(messages []engine.Message) error {
		if len(messages) > 0 && messages[0].Position <= end.Position {
			extent.First, extent.Messages = &messages[0], max(1, extent.Messages)
		}
		return io.EOF
	})
}

// Read implements [journal.Past]. A partition is read from its mirror where that reaches back far enough. Before that,
// it is picked out of the whole stream.
func (p Past) Read(ctx context.Context, from journal.Cursor, end uint64, visit func(journal.Arrival) error) error {
	in := p.input()
	from.Stamp = time.Time{}
	if in.Part == nil {
		return p.conn.historySource(in).ReadUpTo(ctx, from, end, visit)
	}
	m := in.Part.mirror
	stream, err := p.conn.Stream(ctx, m.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return p.pickOut(ctx, in, from, end, visit)
	} else if err != nil {
		return err
	}
	info := stream.CachedInfo()
	unmirrored := end
	if info.State.Msgs > 0 && info.State.LastSeq >= end {
		unmirrored = min(end, info.State.FirstSeq-1)
	}
	if err := p.pickOut(ctx, in, from, unmirrored, visit); err != nil {
		return err
	}
	from.Stream, from.Created, from.Position = m.name, info.Created, max(from.Position, unmirrored)
	mirrored := Input{Stream: m.name, Created: info.Created, Filters: in.Part.filters(in.Filters)}
	return p.conn.historySource(mirrored).ReadUpTo(ctx, from, end, func(a journal.Arrival) error {
		for i := range a.Messages {
			_, a.Messages[i].Subject, _ = strings.Cut(a.Messages[i].Subject, ".")
		}
		return visit(a)
	})
}

func (p Past) pickOut(ctx context.Context, in Input, from journal.Cursor, end uint64, visit func(journal.Arrival) error) error {
	return p.conn.historySource(in).ReadUpTo(ctx, from, end, func(a journal.Arrival) error {
		a.Messages = slices.DeleteFunc(a.Messages, func(m engine.Message) bool {
			return partition.OfSubject(in.Part.mirror.partitions, m.Subject) != in.Part.index
		})
		return visit(a)
	})
}

// Advances implements [journal.Past].
func (p Past) Advances(ctx context.Context, since time.Time) ([]pipeline.Advance, error) {
	const clockError = time.Minute // the two streams may be on different servers
	since = since.Add(-clockError)
	if created := p.input().Created; created.After(since) { // earlier records are of another stream's positions
		since = created
	}
	return p.conn.Advances(ctx, p.source, since)
}

// Advances returns, in order, what a source's late records say, of those that were stored from a time on.
func (c *Client) Advances(ctx context.Context, source string, since time.Time) (advances []pipeline.Advance, err error) {
	h, err := c.OpenHistory(ctx, Input{Stream: output.RecordStream, Filters: []string{output.RecordSubject(engine.Late, source)}}, since)
	if err != nil {
		return nil, err
	}
	err = h.Read(ctx, func(records []engine.Message) error {
		for _, record := range records {
			if a, ok := pipeline.AdvanceOf(record.Data); ok {
				advances = append(advances, a)
			}
		}
		return nil
	})
	slices.SortFunc(advances, pipeline.Advance.Compare)
	return advances, err
}
