package natsio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

// feedPulse is how long a feed stays quiet before it shows that it is alive.
const feedPulse = 10 * time.Second

// Selection picks records by their subject's two last tokens. Empty means any.
type Selection struct{ Kind, Rule string }

func (s Selection) filter() string {
	return RecordSubject(engine.Kind(cmp.Or(s.Kind, "*")), cmp.Or(s.Rule, "*"))
}

// admits leaves out the records of a source that has the rule's name.
func (s Selection) admits(subject string) bool {
	kind, _, _ := strings.Cut(strings.TrimPrefix(subject, recordPrefix), ".")
	return s.Rule == "" || !slices.Contains([]engine.Kind{engine.Late, engine.Invalid, engine.Stalled, engine.Gap}, engine.Kind(kind))
}

// Page is records in the order of the stream. They are all that were picked between Previous and, with it, Next.
type Page struct {
	Records        [][]byte
	Previous, Next uint64
}

// pager gathers one page. Large records make it end early.
type pager struct {
	Selection
	stream jetstream.Stream
	limit  int

	records [][]byte
	bytes   int
	last    uint64
}

func (p *pager) full() bool { return len(p.records) >= p.limit || p.bytes >= maxPageBytes }

// first returns the oldest record with a sequence from low to high, or nil.
func (p *pager) first(ctx context.Context, low, high uint64) (*jetstream.RawStreamMsg, error) {
	if low > high || p.full() {
		return nil, nil
	}
	msg, err := p.stream.GetMsg(ctx, low, jetstream.WithGetMsgSubject(p.filter()))
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && msg.Sequence > high {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read records: %w", err)
	}
	return msg, nil
}

func (p *pager) take(msg *jetstream.RawStreamMsg) {
	if p.last = msg.Sequence; p.admits(msg.Subject) {
		p.records, p.bytes = append(p.records, msg.Data), p.bytes+len(msg.Data)
	}
}

// takeNewest halves the range, since JetStream only searches forward. It asks about twice for each record.
func (p *pager) takeNewest(ctx context.Context, low, high uint64) error {
	oldest, err := p.first(ctx, low, high)
	if oldest == nil {
		return err
	}
	middle := oldest.Sequence + (high-oldest.Sequence)/2
	if err := p.takeNewest(ctx, middle+1, high); err != nil {
		return err
	}
	if err := p.takeNewest(ctx, oldest.Sequence+1, middle); err != nil {
		return err
	}
	if !p.full() {
		p.take(oldest)
	}
	return nil
}

// Oldest returns the first records with a sequence above after, and at most upTo.
func (r *Records) Oldest(ctx context.Context, s Selection, after, upTo uint64, limit int) (Page, error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return Page{}, err
	}
	after = cursorIn(stream, after)
	p := pager{Selection: s, stream: stream, limit: limit, last: after}
	for upTo = min(upTo, stream.CachedInfo().State.LastSeq); p.last < upTo; {
		msg, err := p.first(ctx, p.last+1, upTo)
		if err != nil {
			return Page{}, err
		}
		if msg == nil {
			break
		}
		p.take(msg)
	}
	return Page{Records: p.records, Previous: after, Next: p.last}, nil
}

// Newest returns the last records with a sequence above after, and at most upTo.
func (r *Records) Newest(ctx context.Context, s Selection, after, upTo uint64, limit int) (Page, error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return Page{}, err
	}
	after, upTo = cursorIn(stream, after), min(upTo, stream.CachedInfo().State.LastSeq)
	if after >= upTo {
		return Page{Previous: after, Next: after}, nil
	}
	p := pager{Selection: s, stream: stream, limit: limit}
	if err := p.takeNewest(ctx, after+1, upTo); err != nil {
		return Page{}, err
	}
	if p.full() {
		after = p.last - 1
	}
	slices.Reverse(p.records)
	return Page{Records: p.records, Previous: after, Next: upTo}, nil
}

// cursorIn starts over where a cursor lies past the stream's end, since it is then one of an earlier stream.
func cursorIn(stream jetstream.Stream, after uint64) uint64 {
	if after > stream.CachedInfo().State.LastSeq {
		return 0
	}
	return after
}

// End returns the sequence after which only new records come.
func (r *Records) End(ctx context.Context) (uint64, error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// Follow sends each record after a sequence, until ctx ends or something fails. It sends a nil record at the start and
// while none comes. It pulls from a consumer of its own, so a slow send holds up nothing else.
func (r *Records) Follow(ctx context.Context, s Selection, after uint64, send func(sequence uint64, record []byte) error) error {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return err
	}
	after = cursorIn(stream, after)
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{s.filter()}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		InactiveThreshold: 3 * feedPulse, MaxResetAttempts: 1,
	})
	if err != nil {
		return fmt.Errorf("follow records: %w", err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(2 * r.conn.MaxPayload()))
	if err != nil {
		return fmt.Errorf("follow records: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for err = send(after, nil); err == nil; {
		var msg jetstream.Msg
		if msg, err = messages.Next(jetstream.NextMaxWait(feedPulse)); errors.Is(err, nats.ErrTimeout) {
			if err = r.checkSame(ctx, stream.CachedInfo().Created); err == nil {
				err = send(after, nil)
			}
		} else if err == nil && s.admits(msg.Subject()) {
			var place *jetstream.MsgMetadata
			if place, err = msg.Metadata(); err == nil {
				after = place.Sequence.Stream
				err = send(after, msg.Data())
			}
		}
	}
	return cmp.Or(ctx.Err(), err)
}

// checkSame fails once the stream has been made anew, where a consumer would wait at its old place.
func (r *Records) checkSame(ctx context.Context, created time.Time) error {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err == nil && !stream.CachedInfo().Created.Equal(created) {
		return ErrStreamGone
	}
	return err
}
