package connection

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrStreamGone means that a stream was deleted, and perhaps created again.
var ErrStreamGone = errors.New("the stream was deleted")

// Stream returns a new handle, with fresh information.
func (c *Conn) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	stream, err := c.JetStream.Stream(PerRequest(ctx), name)
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	// During an election a replica answers. It may lack messages, and producers can store none.
	if info := stream.CachedInfo(); info.Config.Replicas > 1 && info.Cluster != nil && info.Cluster.Leader == "" {
		return nil, fmt.Errorf("stream %s: it has no leader", name)
	}
	return stream, nil
}

// GetMsg asks the stream's leader for a message. A direct get may be answered by a replica that lags, or by a mirror of the stream.
func GetMsg(ctx context.Context, stream jetstream.Stream, sequence uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	avoidDirectGets(stream)
	return stream.GetMsg(ctx, sequence, options...)
}

// LastMsg is GetMsg for the newest message under a filter.
func LastMsg(ctx context.Context, stream jetstream.Stream, filter string) (*jetstream.RawStreamMsg, error) {
	avoidDirectGets(stream)
	return stream.GetLastMsgForSubject(ctx, filter)
}

func avoidDirectGets(stream jetstream.Stream) {
	if settings := &stream.CachedInfo().Config; settings.AllowDirect {
		settings.AllowDirect = false
	}
}

// HoldsAny reports whether a stream has a message under the filters with a sequence from low to high.
func HoldsAny(ctx context.Context, stream jetstream.Stream, filters []string, low, high uint64) (bool, error) {
	for i := 0; low <= high && i < len(filters); i++ {
		msg, err := GetMsg(ctx, stream, low, jetstream.WithGetMsgSubject(filters[i]))
		if err == nil && msg.Sequence <= high {
			return true, nil
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, fmt.Errorf("look for messages in %s: %w", stream.CachedInfo().Config.Name, err)
		}
	}
	return false, nil
}

// StampAt returns when the message at a sequence was stored, or the zero time if the stream has none there.
func StampAt(ctx context.Context, stream jetstream.Stream, sequence uint64) (time.Time, error) {
	msg, err := GetMsg(ctx, stream, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read message %d of %s: %w", sequence, stream.CachedInfo().Config.Name, err)
	}
	return msg.Time.UTC(), nil
}

// LostTail reports whether the message with that sequence and stamp is gone from the stream's end, as after a power cut.
// Newer messages may have taken its sequence since, so the stamps decide.
func LostTail(ctx context.Context, stream jetstream.Stream, sequence uint64, stamp time.Time) (bool, error) {
	if beyond := sequence > stream.CachedInfo().State.LastSeq; beyond || stamp.IsZero() {
		return beyond, nil
	}
	found, err := StampAt(ctx, stream, sequence)
	return !found.IsZero() && !found.Equal(stamp), err
}
