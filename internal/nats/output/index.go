package output

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/budget"
	"github.com/cepd/cepd/internal/files/index"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/retry"
)

const (
	// indexInterval is how often new records are indexed while nobody searches.
	indexInterval = 2 * time.Second
	// indexStep is how many records are indexed through one consumer, while searches wait.
	indexStep = 20_000
	// withoutConsumer is how many positions are too few to be worth a consumer.
	withoutConsumer = 64
)

// Index finds records by key, id, match and time. Each process has its own, on its disk, and makes it from the stream alone.
// A search first indexes what is new, so it never misses a stored record.
type Index struct {
	records *Records
	// byRank has a part for each of the ranks, since only the records of one rank leave the stream oldest first.
	byRank []*rankIndex
}

type rankIndex struct {
	records *Records
	kinds   []engine.Kind
	filters []string
	folder  string

	// lock guards the fields below. rows is nil until its first use.
	lock *semaphore.Weighted
	rows *index.Index
	// floor is a position below which the rank has no record left.
	floor uint64
	// newest is the last record that this process has indexed.
	newest index.Mark
	// verified says that the files have been compared with the stream.
	verified bool
}

// Index returns the index that is kept in a folder.
func (r *Records) Index(folder string) *Index {
	x := &Index{records: r}
	for _, kinds := range ranks {
		x.byRank = append(x.byRank, &rankIndex{
			records: r, kinds: kinds, filters: filtersOf(kinds), folder: filepath.Join(folder, string(kinds[0])), lock: semaphore.NewWeighted(1),
		})
	}
	return x
}

// KeepUp indexes new records and forgets those that have left, until ctx ends. It rests as long as it has worked.
func (x *Index) KeepUp(ctx context.Context) {
	indexing := retry.New("indexing records", x.records.conn.Log)
	var seen jetstream.StreamState
	for retry.Sleep(ctx, indexInterval) == nil {
		stream, err := x.records.stream(ctx)
		if err != nil {
			continue // the trimming reports that
		}
		state := stream.CachedInfo().State
		if state.Msgs == seen.Msgs && state.LastTime.Equal(seen.LastTime) {
			continue
		}
		if err := x.tend(ctx, stream); err == nil {
			seen = state
			indexing.Succeeded()
		} else if !errors.Is(err, connection.ErrDisconnected) && ctx.Err() == nil {
			indexing.Failed(err)
		}
	}
}

func (x *Index) tend(ctx context.Context, stream jetstream.Stream) error {
	for rank, part := range slices.Backward(x.byRank) {
		if err := part.use(ctx, func() error { return part.raiseFloor(ctx, stream) }); err != nil {
			return err
		}
		// The first rank has no keys and comes in floods, so it is indexed only when a search needs it.
		for done := rank == 0; !done; {
			began := time.Now()
			err := part.use(ctx, func() (err error) {
				done, err = part.step(ctx, stream)
				return err
			})
			if err != nil {
				return err
			}
			if err := retry.Sleep(ctx, time.Since(began)); err != nil {
				return err
			}
		}
	}
	return nil
}

// use calls f with the lock held.
func (x *rankIndex) use(ctx context.Context, f func() error) error {
	if err := x.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.lock.Release(1)
	if x.rows == nil {
		x.rows = index.Open(x.folder)
	}
	return f()
}

// raiseFloor forgets the records that have left the stream.
func (x *rankIndex) raiseFloor(ctx context.Context, stream jetstream.Stream) error {
	floor := stream.CachedInfo().State.LastSeq + 1
	for _, filter := range x.filters {
		first, err := firstPosition(ctx, stream, filter, 1)
		if err != nil {
			return err
		}
		if first > 0 {
			floor = min(floor, first)
		}
	}
	x.floor = floor
	x.rows.DropBefore(floor)
	return nil
}

// verify empties an index that is of another stream, of records that the stream has lost, or that lacks its oldest files.
func (x *rankIndex) verify(ctx context.Context) error {
	stream, err := x.records.stream(ctx)
	if err != nil {
		return err
	}
	created := stream.CachedInfo().Created
	wrong := !created.Equal(x.rows.End().Created)
	// The end is often a commit, which the next one removes, so the newest record is compared too.
	for _, at := range []index.Mark{x.rows.End(), x.newest} {
		if err == nil && !wrong {
			wrong, err = connection.LostTail(ctx, stream, at.Position, at.Stamp)
		}
	}
	if err == nil && !wrong && !x.verified {
		wrong, err = connection.HoldsAny(ctx, stream, x.filters, 1, x.rows.Start())
	}
	if err != nil {
		return err
	}
	if wrong {
		x.reset(created)
	}
	x.verified = true
	return nil
}

func (x *rankIndex) reset(created time.Time) {
	x.rows.Reset(index.Mark{Created: created})
	x.floor, x.newest = 0, index.Mark{}
}

// step indexes some of the records up to the end that the stream's handle knows, and reports whether that was all of them.
func (x *rankIndex) step(ctx context.Context, stream jetstream.Stream) (done bool, err error) {
	cursor := endOf(stream.CachedInfo())
	end := index.Mark{Created: cursor.Created, Position: cursor.Position, Stamp: cursor.Stamp}
	if at := x.rows.End(); x.verified && at.Created.Equal(end.Created) && at.Position == end.Position && at.Stamp.Equal(end.Stamp) {
		return true, nil
	}
	if err := x.verify(ctx); err != nil {
		return false, err
	}
	if !x.rows.End().Created.Equal(end.Created) {
		return false, connection.ErrStreamGone
	}
	if at := x.rows.End().Position; at+withoutConsumer < end.Position {
		waiting, err := connection.HoldsAny(ctx, stream, x.filters, at+1, end.Position-withoutConsumer)
		if err != nil {
			return false, err
		}
		if waiting {
			return false, x.addMany(ctx, stream, end.Position)
		}
	}
	if err := x.addFew(ctx, stream, end.Position); err != nil {
		return false, err
	}
	if x.rows.End().Position <= end.Position {
		x.rows.Advance(end)
	}
	return true, nil
}

// addMany reads through a consumer, which may stop short of the end.
func (x *rankIndex) addMany(ctx context.Context, stream jetstream.Stream, end uint64) error {
	ctx = budget.Without(ctx)
	p, err := x.records.openPuller(ctx, stream, x.filters, x.rows.End().Position)
	if err != nil {
		return fmt.Errorf("index records: %w", err)
	}
	defer p.close()
	for range indexStep {
		d, err := p.next(ctx)
		if errors.Is(err, errQuiet) {
			return nil
		}
		if err != nil {
			return err
		}
		x.add(d.Sequence.Stream, d.Timestamp, d.Subject, d.Data)
		if d.NumPending == 0 || d.Sequence.Stream >= end {
			break
		}
	}
	return nil
}

// addFew asks the stream's leader for each record up to the end.
func (x *rankIndex) addFew(ctx context.Context, stream jetstream.Stream, end uint64) error {
	for next := max(x.rows.End().Position+1, end+1-min(end, withoutConsumer)); next <= end; {
		var msg *jetstream.RawStreamMsg
		err := x.records.inTransit(ctx, func(ctx context.Context) (err error) {
			msg, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(RecordSubjects))
			return err
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("index records: %w", err)
		}
		if connection.Overlaps(x.filters, msg.Subject) {
			x.add(msg.Sequence, msg.Time, msg.Subject, msg.Data)
		}
		next = msg.Sequence + 1
	}
	return nil
}

func (x *rankIndex) add(position uint64, stamp time.Time, subject string, data []byte) {
	f := readIndexed(data, stamp)
	x.newest = index.Mark{Created: x.rows.End().Created, Position: position, Stamp: stamp}
	row := index.Row{Position: position, Time: f.time.UnixMicro(), Tags: selectionOf(subject).tags()}
	if err := x.rows.Add(x.newest, row, len(data), f.terms()...); err != nil {
		x.records.conn.Log.Warn("a part of the index of records stays in memory, since it could not be written", "error", err)
	}
}

// find returns the positions that a query picks, up to the end that the stream's handle knows.
func (x *rankIndex) find(ctx context.Context, stream jetstream.Stream, q index.Query) (positions []uint64, err error) {
	for done := false; err == nil && !done; {
		err = x.use(ctx, func() (err error) {
			done, err = x.step(ctx, stream)
			if !done {
				return err
			}
			q.First = max(q.First, x.floor)
			positions, err = x.rows.Find(q)
			if err != nil {
				x.records.conn.Log.Warn("indexing the records again", "error", err)
				x.reset(x.rows.End().Created)
				done = false
			}
			return nil
		})
	}
	return positions, err
}
