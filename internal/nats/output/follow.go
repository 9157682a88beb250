package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/budget"
	"github.com/cepd/cepd/internal/nats/connection"
)

// keepAliveInterval is how long Follow stays quiet before it shows that it is alive.
const keepAliveInterval = 10 * time.Second

// End returns the sequence after which only new records come.
func (r *Records) End(ctx context.Context) (uint64, error) {
	end, err := r.EndCursor(ctx)
	return end.Position, err
}

// Follow sends each record after a sequence, until ctx ends or something fails. It sends a nil record at the start and
// while none comes. It pulls from a consumer of its own, so a slow send holds up nothing else.
func (r *Records) Follow(ctx context.Context, s Selection, after uint64, send func(sequence uint64, record []byte) error) error {
	stream, err := r.stream(ctx)
	if err != nil {
		return err
	}
	f := follower{records: r, selection: s, created: stream.CachedInfo().Created, after: cursorIn(stream, after), send: send}
	for again := true; again; {
		again, err = f.follow(ctx)
	}
	return cmp.Or(ctx.Err(), err)
}

// follower is one call of Follow.
type follower struct {
	records   *Records
	selection Selection
	created   time.Time
	after     uint64
	send      func(sequence uint64, record []byte) error
	sent      time.Time
}

// follow reads through one consumer. It reports whether another one should be tried, as after a change of leader.
func (f *follower) follow(ctx context.Context) (again bool, err error) {
	stream, err := f.sameStream(ctx)
	if err != nil {
		return false, err
	}
	p, err := f.records.openPuller(ctx, stream, []string{f.selection.filter()}, f.after)
	if err != nil {
		return false, fmt.Errorf("follow records: %w", err)
	}
	defer p.close()
	for worked := false; ; worked = true {
		if err := f.keepAlive(ctx); err != nil {
			return false, err
		}
		d, err := p.next(ctx)
		if errors.Is(err, errQuiet) {
			continue
		}
		if err != nil {
			return worked && ctx.Err() == nil, err
		}
		f.after = d.Sequence.Stream
		if f.selection.admits(d.Subject) {
			err = f.send(f.after, d.Data)
			f.sent = time.Now()
		}
		budget.Of(ctx).Keep(0)
		if err != nil {
			return false, err
		}
	}
}

func (f *follower) keepAlive(ctx context.Context) error {
	if time.Since(f.sent) < keepAliveInterval {
		return nil
	}
	if _, err := f.sameStream(ctx); err != nil {
		return err
	}
	f.sent = time.Now()
	return f.send(f.after, nil)
}

// sameStream fails once the stream has been created again, since a consumer would then wait at its old sequence.
func (f *follower) sameStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := f.records.stream(ctx)
	if err == nil && !stream.CachedInfo().Created.Equal(f.created) {
		return nil, connection.ErrStreamGone
	}
	return stream, err
}
