package output

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/cepd/cepd/internal/nats/connection"
)

// In a limited account the stream has a size that it must never reach. It is trimmed to three quarters of that, and a batch
// is small enough for the rest.

const (
	// leastSize is the smallest size with which the stream is created, and leastKept the least that a full server trims it to.
	leastSize, leastKept = 1 << 20, 1 << 20
	// leastFree is the storage under which an account counts as full at the start.
	leastFree = 1 << 20
	// leastBatchMessages is a record and its commit.
	leastBatchMessages = 2
)

// wantedSize returns the size that the account has room for, or 0 if it sets no limit.
func (r *Records) wantedSize() int64 {
	if !r.conn.IsLimited() {
		return 0
	}
	return r.conn.Size(connection.RecordShare, r.limits.MaxBytes+max(r.limits.MaxBytes/3+4, 8*batchBytes))
}

// keptBytes returns the size past which the stream is trimmed.
func (r *Records) keptBytes() int64 {
	if size := r.size.Load(); size > 0 {
		return min(r.limits.MaxBytes, max(size, r.leastSize())/4*3)
	}
	return r.limits.MaxBytes
}

func (r *Records) batchBytes() int {
	if size := r.size.Load(); size > 0 {
		return int(min(batchBytes, max(size, r.leastSize())/8))
	}
	return batchBytes
}

// leastSize keeps other streams that fill the account from costing all records. It cannot raise a size that NATS enforces.
func (r *Records) leastSize() int64 {
	if r.conn.RequiresSizes() {
		return 0
	}
	return leastSize
}

func (r *Records) create(ctx context.Context, settings jetstream.StreamConfig, share connection.Share) (jetstream.Stream, error) {
	size := r.wantedSize()
	if 0 < size && size < leastSize {
		return nil, fmt.Errorf("the NATS account has only %d KiB for the stream %s; cepd needs 4 MiB of its max_file beside "+
			"the other streams, and a disk_max_stream_bytes of 1 MiB", size>>10, RecordStream)
	}
	if r.conn.RequiresSizes() {
		settings.MaxBytes = size
	}
	return r.conn.CreateStream(ctx, settings, share)
}

func (r *Records) trimAtStart(ctx context.Context) error {
	stream, err := r.stream(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !isOurs(stream.CachedInfo().Config) {
		return nil
	}
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	switch held, free := int64(info.State.Bytes), r.conn.FreeBytes(); {
	case r.conn.RequiresSizes() && info.Config.MaxBytes > 0:
		r.size.Store(info.Config.MaxBytes)
	case !r.conn.RequiresSizes() && free >= leastFree && held > r.keptBytes():
		// Records that are in nobody's way stay. Without room to grow, the next record would cost a tenth of them.
		r.size.Store((held + min(held/4, free/2)) / 3 * 4)
	}
	_, err = r.trimTo(ctx, uint64(r.keptBytes()))
	return err
}

// roomMaker is for a server or an account that is full before the stream has reached its limit. A server does not tell its size.
type roomMaker struct {
	// regrown is the size from which the stream is halved again. Below it, others have taken the room, and would take any more.
	regrown int64
}

// limit returns the size to trim the stream to after a write was refused.
func (m *roomMaker) limit(ctx context.Context, r *Records) int64 {
	kept := r.keptBytes()
	stream, err := r.stream(ctx)
	if err != nil {
		return kept
	}
	held := int64(stream.CachedInfo().State.Bytes)
	if held > kept || held <= max(m.regrown, leastKept) || r.conn.RequiresSizes() {
		return kept
	}
	m.regrown = held / 4 * 3
	r.conn.Log.Warn("NATS is full, so records are removed before they reach records.maxBytes; lower that, or give NATS more room",
		"stream", RecordStream, "keptKiB", max(held/2, leastKept)>>10)
	return max(held/2, leastKept)
}

// askBatchLimit finds out the server's batch.max_msgs. It sends the last message that a batch may have here, of a batch
// that never began. The server refuses that in any case, and names its limit if that is lower.
func (r *Records) askBatchLimit(ctx context.Context) error {
	const wanted = batchRecords + 1
	_, err := r.conn.JetStream.PublishMsg(connection.PerRequest(ctx), &nats.Msg{Subject: commitPrefix + RecordStream + ".batch", Header: nats.Header{
		jetstreamext.BatchIDHeader: {rand.Text()}, jetstreamext.BatchSeqHeader: {strconv.Itoa(wanted)},
	}})
	most := connection.BatchLimit(err)
	_, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse) && r.conn.IsRemote():
		return fmt.Errorf("the stream %s does not get what is published to %s>; let cepd.> through the leaf node or the account's import", RecordStream, commitPrefix)
	case err != nil && !refused:
		return fmt.Errorf("write to %s: %w", RecordStream, err)
	case most == 0:
		most = wanted
	case most < leastBatchMessages:
		return fmt.Errorf("the server's batch.max_msgs is %d, and a record with its commit takes %d", most, leastBatchMessages)
	}
	r.batchMessages.Store(int64(most))
	return nil
}
