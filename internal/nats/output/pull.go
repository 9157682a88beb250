package output

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/budget"
	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// pullMessages and pullBytes bound what NATS sends a reader ahead of its need.
	pullMessages = 256
	pullBytes    = budget.Small
	// pullWait is how long a pull waits for records, and so how often a quiet reader hears that there are none.
	pullWait = time.Second
	// pullerLife is how long a consumer outlasts its last pull, as when its reader has stopped reading without a word.
	pullerLife = 3 * time.Second
	// transitBytes bounds the large records that are on their way to all readers together.
	// NATS closes a connection for which 64 MiB are waiting.
	transitBytes = 8 << 20
)

var (
	errQuiet       = errors.New("no record has come")
	errLargeRecord = errors.New("the next record does not fit in what is left of the pull")
)

// puller reads a consumer of its own, no faster than it is asked to. It sends its own pull requests, since those of
// nats.go need room for the largest possible message, which is too much for each of many readers.
type puller struct {
	records  *Records
	link     connection.Link
	inbox    *nats.Subscription
	messages chan *nats.Msg
	// stream is as it was at the start. A new consumer reads the filters after the position after.
	stream  jetstream.Stream
	filters []string
	after   uint64

	consumer       jetstream.Consumer
	removeConsumer func()
	// asked is when the consumer was last used, and earlier counts the messages of those before it.
	asked   time.Time
	earlier uint64

	received uint64
	// pulled is how many messages the last pull has given, and left how many may still come. left is 0 once it has ended.
	pulled, left int
	// bytesLeft is what is left of the pull's limit of size. Without a limit, the first message makes it negative.
	bytesLeft int
}

func (r *Records) openPuller(ctx context.Context, stream jetstream.Stream, filters []string, after uint64) (*puller, error) {
	p := &puller{records: r, link: connection.LinkOf(r.conn.Core), stream: stream, filters: filters, after: after}
	if err := p.openConsumer(ctx); err != nil {
		return nil, err
	}
	p.messages = make(chan *nats.Msg, pullMessages+1) // with the end of the pull
	var err error
	p.inbox, err = r.conn.Core.ChanSubscribe(r.conn.Core.NewInbox(), p.messages)
	if err != nil {
		p.removeConsumer()
		return nil, err
	}
	return p, nil
}

func (p *puller) openConsumer(ctx context.Context) error {
	// A reader that leaves meanwhile would otherwise leave a consumer behind, whose name nobody knows.
	consumer, remove, err := connection.TemporaryConsumer(context.WithoutCancel(ctx), p.stream, jetstream.ConsumerConfig{
		FilterSubjects: p.filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: p.after + 1, InactiveThreshold: pullerLife,
	})
	if err == nil {
		p.consumer, p.removeConsumer, p.asked, p.earlier = consumer, remove, time.Now(), p.received
	}
	return err
}

// renew replaces a consumer that has been idle for so long that NATS may have removed it.
func (p *puller) renew(ctx context.Context) error {
	if time.Since(p.asked) < max(p.consumer.CachedInfo().Config.InactiveThreshold, 2*pullWait) {
		return nil
	}
	now, err := p.records.stream(ctx)
	switch {
	case err != nil:
		return err
	case p.link.Broken():
		return connection.ErrDisconnected
	case !now.CachedInfo().Created.Equal(p.stream.CachedInfo().Created):
		return connection.ErrStreamGone
	}
	p.removeConsumer()
	return p.openConsumer(ctx)
}

// close removes the consumer.
func (p *puller) close() {
	_ = p.inbox.Unsubscribe() // it fails only once the connection is closed
	if p.records.conn.Err() == nil {
		p.removeConsumer()
	}
}

// delivery is a message of the stream.
type delivery struct {
	*nats.Msg
	*nats.MsgMetadata
}

// next returns the next message, or errQuiet after about pullWait without one. After any other error, close the puller.
// A large message is charged to the context's share of the budget.
func (p *puller) next(ctx context.Context) (delivery, error) {
	for {
		if p.left == 0 {
			if err := p.ask(ctx, pullMessages, pullBytes); err != nil {
				return delivery{}, err
			}
		}
		d, err := p.receive(ctx)
		if !errors.Is(err, errLargeRecord) {
			return d, err
		}
		if p.pulled == 0 {
			return p.nextLarge(ctx)
		}
	}
}

func (p *puller) nextLarge(ctx context.Context) (d delivery, err error) {
	share, held := budget.Of(ctx), 0
	if err := share.Take(ctx, p.records.conn.MaxPayload()); err != nil {
		return d, err
	}
	defer func() { share.Keep(held) }()
	err = p.records.inTransit(ctx, func(ctx context.Context) error {
		if err := p.ask(ctx, 1, 0); err != nil {
			return err
		}
		d, err = p.receive(ctx)
		return err
	})
	if err == nil {
		held = len(d.Data)
	}
	return d, err
}

// ask opens a pull. With 0 bytes, it has no limit of size.
func (p *puller) ask(ctx context.Context, messages, bytes int) error {
	if err := p.renew(ctx); err != nil {
		return err
	}
	messages = connection.PullSize(p.consumer, messages)
	p.pulled, p.left, p.bytesLeft, p.asked = 0, messages, bytes, time.Now()
	c, request := p.records.conn, fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, messages, bytes, pullWait)
	return c.Core.PublishRequest(c.APISubject("CONSUMER.MSG.NEXT."+RecordStream+"."+p.consumer.CachedInfo().Name), p.inbox.Subject, request)
}

func (p *puller) receive(ctx context.Context) (delivery, error) {
	msg, err := p.await(ctx)
	if err != nil {
		return delivery{}, fmt.Errorf("pull records: %w", err)
	}
	if msg.Reply == "" { // not a message of the stream, but the end of the pull
		p.left = 0
		status, description := msg.Header.Get("Status"), msg.Header.Get("Description")
		switch {
		case status == "408" || status == "404":
			return delivery{}, errQuiet
		case strings.Contains(description, "Exceeds MaxBytes") || description == "Batch Completed":
			return delivery{}, errLargeRecord
		}
		return delivery{}, fmt.Errorf("pull records: NATS says %s %s", status, description)
	}
	meta, err := msg.Metadata()
	if err != nil {
		return delivery{}, err
	}
	p.received++
	p.pulled++
	p.left--
	p.bytesLeft -= msg.Size()
	if p.bytesLeft == 0 { // NATS does not announce the end of a pull that is filled to the byte
		p.left = 0
	}
	if p.earlier+meta.Sequence.Consumer != p.received {
		return delivery{}, connection.ErrDeliveryLost
	}
	p.after = meta.Sequence.Stream
	return delivery{msg, meta}, nil
}

// await returns the next message of the inbox. A pull that was open during an outage is never answered.
func (p *puller) await(ctx context.Context) (*nats.Msg, error) {
	for waited := time.Duration(0); waited <= connection.RequestTimeout; waited += pullWait {
		select {
		case msg := <-p.messages:
			return msg, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pullWait):
		}
		if p.link.Broken() {
			return nil, connection.ErrDisconnected
		}
	}
	return nil, nats.ErrTimeout
}

// arrived returns how many messages have arrived so far, including those that next has not returned yet.
func (p *puller) arrived() uint64 {
	// The last of those may be the end of the pull.
	return p.received + uint64(max(len(p.messages)-1, 0))
}

// inTransit calls fetch, which loads one message of any size, when few enough others are on their way.
// The context of fetch does not end early, since the message would come all the same.
func (r *Records) inTransit(ctx context.Context, fetch func(context.Context) error) error {
	bytes := int64(min(r.conn.MaxPayload(), transitBytes/2))
	if err := r.transit.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer r.transit.Release(bytes)
	return fetch(context.WithoutCancel(ctx))
}
