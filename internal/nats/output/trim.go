package output

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/retry"
)

const (
	trimInterval = time.Second
	// floodInterval replaces trimInterval after a trim, since a flood fills the stream again at once.
	floodInterval = 250 * time.Millisecond
)

// ranks has the kinds of record in the order in which they leave a full stream: first those that a bad producer makes,
// and last those that somebody must hear of.
var ranks = [][]engine.Kind{
	{engine.Late, engine.Invalid},
	{engine.Overflow, engine.Timeout, engine.Reminder, shadowKind},
	{engine.Match, engine.Resolved, engine.Gap, engine.Stalled},
}

func filtersOf(kinds []engine.Kind) (filters []string) {
	for _, kind := range kinds {
		filters = append(filters, RecordSubject(kind, "*"))
	}
	return filters
}

// KeepTrimmed removes records whenever the stream outgrows its size, until ctx ends. Any number of processes may run it.
func (r *Records) KeepTrimmed(ctx context.Context) {
	trimming := retry.New("trimming records", r.conn.Log)
	var room roomMaker
	for pause := floodInterval; ; {
		limit := r.keptBytes()
		select {
		case <-time.After(pause):
		case <-r.refused:
			limit = room.limit(ctx, r)
		case <-ctx.Done():
			return
		}
		full, err := r.trimTo(ctx, uint64(limit))
		pause = trimInterval
		if full {
			pause = floodInterval
		}
		if err == nil {
			trimming.Succeeded()
		} else if !errors.Is(err, connection.ErrDisconnected) && trimming.Wait(ctx, err) != nil {
			return
		}
	}
}

// trimTo brings a stream that is over a limit down to nine tenths of it, or as far as the lowest ranks that suffice allow.
func (r *Records) trimTo(ctx context.Context, limit uint64) (full bool, err error) {
	stream, err := r.stream(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, r.setUp(ctx)
	}
	if err != nil || stream.CachedInfo().State.Bytes <= limit {
		return false, err
	}
	trims, err := ReadTrims(ctx, stream)
	if err != nil {
		return true, err
	}
	// The size is read after the last trim is finished, and the plan is stored only if no other has begun. So no junk
	// is in the size that the plan does not find, and none is taken for alerts.
	if err := purge(ctx, stream, trims.Purges); err != nil {
		return true, err
	}
	stream, err = r.stream(ctx)
	if err != nil || stream.CachedInfo().State.Bytes <= limit {
		return true, err
	}
	state := stream.CachedInfo().State
	p := trimPlan{stream: stream, trims: trims, limit: limit, left: state.Bytes, end: state.LastSeq}
	if err := p.make(ctx, state.FirstSeq); err != nil || len(p.trims.Purges) == 0 {
		return false, err
	}
	if err := p.trims.dropCountedLabels(ctx, stream); err != nil {
		return true, err
	}
	err = p.trims.store(ctx, r.conn)
	if connection.IsWrongSequence(err) {
		return false, nil
	}
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		return true, r.purgeFirst(ctx, p.trims, state.Bytes)
	}
	if err != nil {
		return true, err
	}
	return true, purge(ctx, stream, p.trims.Purges)
}

// purgeFirst is for a server that has no room for the trims until they are carried out. No other process can store any
// either, so only the stream's size tells whether one has purged since the plan was begun.
func (r *Records) purgeFirst(ctx context.Context, trims Trims, plannedBytes uint64) error {
	stream, err := r.stream(ctx)
	if err != nil || stream.CachedInfo().State.Bytes < plannedBytes {
		return err
	}
	if err := purge(ctx, stream, trims.Purges); err != nil {
		return err
	}
	return trims.store(ctx, r.conn)
}

// purge carries out the purges that are not done yet.
func purge(ctx context.Context, stream jetstream.Stream, purges map[string]uint64) error {
	for filter, last := range purges {
		held, err := connection.HoldsAny(ctx, stream, []string{filter}, last, last)
		if held {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(last+1))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trimPlan chooses the records to remove from the stream as it was at one moment, and adds them to the trims.
// What is stored after that moment, however much, has no say in it.
type trimPlan struct {
	stream jetstream.Stream
	trims  Trims
	limit  uint64
	// left is the size of the stream up to the position end, without the records chosen so far.
	left, end uint64
}

func (p *trimPlan) make(ctx context.Context, first uint64) error {
	if !p.trims.MovedHead(first, first) {
		p.trims.From = first
	}
	p.trims.Purges, p.trims.Head = map[string]uint64{}, 0
	var gone []string
	for i, kinds := range ranks {
		filters := filtersOf(kinds)
		var last uint64
		var err error
		switch {
		case p.left <= p.limit:
		case i < len(ranks)-1:
			last, err = p.chooseJunk(ctx, filters)
		default:
			last, err = p.chooseAny(ctx, gone)
		}
		if err != nil {
			return err
		}
		if err := p.findHead(ctx, filters, last); err != nil {
			return err
		}
		gone = append(gone, filters...)
	}
	return nil
}

// chooseJunk returns the last position that it has chosen. It purges each subject by itself: older servers move a
// consumer past all its other records when a purge covers one of its filters, such as cep.timeout.*.
func (p *trimPlan) chooseJunk(ctx context.Context, filters []string) (last uint64, err error) {
	before := p.left
	newest, last, err := p.choose(ctx, filters, nil)
	maps.Copy(p.trims.Purges, newest)
	// Sizes are worked out, not reported. A small error in those of a great flood must not cost the next rank anything.
	p.left -= min(p.left, (before-p.left)/32)
	return last, err
}

// chooseAny chooses from all records that are not gone yet, also those on subjects that cepd does not write.
func (p *trimPlan) chooseAny(ctx context.Context, gone []string) (last uint64, err error) {
	_, last, err = p.choose(ctx, []string{RecordSubjects}, gone)
	if last > 0 {
		p.trims.Purges[RecordSubjects] = last
	}
	return last, err
}

// choose takes the oldest records under the filters until the stream is small enough. It returns the last position that
// it has taken of each subject, and of all.
func (p *trimPlan) choose(ctx context.Context, filters, except []string) (newest map[string]uint64, last uint64, err error) {
	newest = map[string]uint64{}
	err = readHeaders(ctx, p.stream, filters, 1, p.end, func(h header) bool {
		if _, taken := newest[h.subject]; !taken && connection.Overlaps(except, h.subject) {
			return true
		}
		newest[h.subject], last = h.position, h.position
		p.trims.keepLabel(h)
		p.left -= min(p.left, h.bytes)
		return p.left > p.limit-p.limit/10
	})
	if err != nil {
		return nil, 0, err
	}
	for subject, position := range newest {
		labels, err := p.labelsAt(ctx, position)
		if err != nil {
			return nil, 0, err
		}
		p.trims.Newest[subject] = Trimmed{Position: position, Labels: labels}
	}
	return newest, last, nil
}

// labelsAt returns the rule's labels in a record, by which sinks pick records.
func (p *trimPlan) labelsAt(ctx context.Context, position uint64) (map[string]string, error) {
	msg, err := p.stream.GetMsg(ctx, position)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var record struct{ Labels map[string]string }
	_ = json.Unmarshal(msg.Data, &record) // any client of NATS can write to the stream
	return record.Labels, nil
}

// findHead lowers the trims' Head to the first record of a rank that will be left.
func (p *trimPlan) findHead(ctx context.Context, filters []string, lastChosen uint64) error {
	for _, filter := range filters {
		first, err := firstPosition(ctx, p.stream, filter, lastChosen+1)
		if err != nil {
			return err
		}
		if first > 0 && (p.trims.Head == 0 || first < p.trims.Head) {
			p.trims.Head = first
		}
	}
	return nil
}
