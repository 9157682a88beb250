package output

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	headerPull = 4000
	// headerWait is how long readHeaders waits for a header before it asks the stream whether any is left.
	headerWait = 100 * time.Millisecond
)

// header is a stored record without its data.
type header struct {
	position uint64
	subject  string
	label    string
	// bytes is what the record adds to the stream's size.
	bytes uint64
}

// readHeaders visits the records under the filters from first to last, until visit returns false.
func readHeaders(ctx context.Context, stream jetstream.Stream, filters []string, first, last uint64, visit func(header) bool) error {
	consumer, remove, err := connection.TemporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubjects: filters, HeadersOnly: true, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
	})
	if err != nil {
		return err
	}
	defer remove()
	messages, err := consumer.Messages(jetstream.PullMaxMessages(connection.PullSize(consumer, headerPull)))
	if err != nil {
		return err
	}
	defer messages.Stop()
	// The count of pending messages ends the reading early only if the stream agrees: a consumer may be on a replica that
	// lags, and what it has counted may be purged meanwhile.
	pending, next, heard := consumer.CachedInfo().NumPending, first, time.Now()
	for delivered := uint64(0); ctx.Err() == nil; {
		if pending == 0 {
			if waiting, err := connection.HoldsAny(ctx, stream, filters, next, last); !waiting {
				return err
			}
		}
		msg, err := messages.Next(jetstream.NextMaxWait(headerWait))
		if errors.Is(err, nats.ErrTimeout) && time.Since(heard) < connection.RequestTimeout {
			pending = 0
			continue
		}
		if err != nil {
			return err
		}
		delivered++
		meta, err := msg.Metadata()
		switch {
		case err != nil:
			return err
		case meta.Sequence.Consumer != delivered:
			return connection.ErrDeliveryLost
		case meta.Sequence.Stream > last:
			return nil
		case !visit(header{meta.Sequence.Stream, msg.Subject(), msg.Headers().Get(labelHeader), storedBytes(msg)}):
			return nil
		}
		pending, next, heard = meta.NumPending, meta.Sequence.Stream+1, time.Now()
	}
	return ctx.Err()
}

// storedBytes returns what the server's file store counts for a message that was delivered without its data.
func storedBytes(msg jetstream.Msg) uint64 {
	const perMessage, perHeaderBlock, perHeader = 30, 4 + len("NATS/1.0\r\n\r\n"), len(": \r\n")
	data, _ := strconv.Atoi(msg.Headers().Get(nats.MsgSize))
	bytes := perMessage + len(msg.Subject()) + data
	if len(msg.Headers()) > 1 {
		bytes += perHeaderBlock
	}
	for name, values := range msg.Headers() {
		for i := 0; name != nats.MsgSize && i < len(values); i++ {
			bytes += perHeader + len(name) + len(values[i])
		}
	}
	return uint64(bytes)
}

// firstPosition returns the position of the first message under a filter from a position on, or 0 if there is none.
func firstPosition(ctx context.Context, stream jetstream.Stream, filter string, from uint64) (uint64, error) {
	msg, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(filter))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return msg.Sequence, nil
}
