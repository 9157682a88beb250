package connection

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/text/cloudevent"
)

// publishWindow is how many events of one call wait for their acknowledgement at once.
const publishWindow = 512

// MaxData returns the size of the largest event that the server takes with these headers.
func (c *Conn) MaxData(headers map[string][]string) int {
	return c.MaxPayload() - (&nats.Msg{Header: cloudevent.ToNATS(headers)}).Size()
}

// Publish stores events on a subject, in order, and returns how many of the first ones JetStream has acknowledged.
// After an error, some of the others may be stored too.
func (c *Conn) Publish(ctx context.Context, subject string, events [][]byte) (stored int, err error) {
	return c.PublishEach(ctx, func(int) string { return subject }, nil, events)
}

// PublishEach is Publish, with a subject for the event at each index, and the same headers for all.
func (c *Conn) PublishEach(
	ctx context.Context, subject func(index int) string, headers map[string][]string, events [][]byte,
) (stored int, err error) {
	if err := c.Err(); err != nil {
		return 0, err
	}
	headers = cloudevent.ToNATS(headers)
	acks := make([]jetstream.PubAckFuture, min(len(events), publishWindow))
	for window := range slices.Chunk(events, publishWindow) {
		for i, event := range window {
			msg := &nats.Msg{Subject: subject(stored + i), Header: headers, Data: event}
			// A retry would put the event behind those sent after it.
			acks[i], err = c.JetStream.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
			if err != nil {
				return stored, err
			}
		}
		for _, ack := range acks[:len(window)] {
			select {
			case <-ack.Ok():
				stored++
			case err := <-ack.Err():
				return stored, Explain(err)
			case <-ctx.Done():
				return stored, ctx.Err()
			}
		}
	}
	return stored, nil
}
