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

// HoldsAny reports whether a stream has a message under the filters with a sequence from low to high.
func HoldsAny(ctx context.Context, stream jetstream.Stream, filters []string, low, high uint64) (bool, error) {
	// Only the leader will do. A direct get may be answered by a replica that lags, or by a mirror of the stream.
	settings := &stream.CachedInfo().Config
	settings.AllowDirect = false
	for i := 0; low <= high && i < len(filters); i++ {
		msg, err := stream.GetMsg(ctx, low, jetstream.WithGetMsgSubject(filters[i]))
		if err == nil && msg.Sequence <= high {
			return true, nil
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, fmt.Errorf("look for messages in %s: %w", settings.Name, err)
		}
	}
	return false, nil
}

// StampAt returns when the message at a sequence was stored, or the zero time if the stream has none there.
func StampAt(ctx context.Context, stream jetstream.Stream, sequence uint64) (time.Time, error) {
	msg, err := stream.GetMsg(ctx, sequence)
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

// IsWrongSequence reports whether a write was refused because the sequence that it expected is not the last.
func IsWrongSequence(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

const errCodeStorageExceeded jetstream.ErrorCode = 10047

// LacksStorage reports whether a stream was not created or changed because the server has promised all its storage to others.
func LacksStorage(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == errCodeStorageExceeded
}

// ExplainStorage adds the cause and the remedy to an error for which [LacksStorage] is true.
func ExplainStorage(err error) error {
	if !LacksStorage(err) {
		return err
	}
	return fmt.Errorf("%w: the max_bytes of the streams add up to the limit of the NATS server or account; lower them, or raise that limit. "+
		"A server without max_file_store takes three quarters of the disk that is free when it starts", err)
}

// RaiseReplicas gives a stream of cepd's at least the configured replicas. It never lowers their number.
func (c *Conn) RaiseReplicas(ctx context.Context, settings jetstream.StreamConfig) error {
	if settings.Replicas >= c.Replicas {
		return nil
	}
	settings.Replicas = c.Replicas
	if _, err := c.JetStream.UpdateStream(ctx, settings); err != nil {
		return fmt.Errorf("give stream %s %d replicas: %w", settings.Name, c.Replicas, err)
	}
	c.Log.Info("raised a stream's replicas", "stream", settings.Name, "replicas", c.Replicas)
	return nil
}
