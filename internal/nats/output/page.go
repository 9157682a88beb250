package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

const maxPageBytes = 8 << 20

// Selection picks records by their subject's two last tokens. Empty means any.
type Selection struct{ Kind, Rule string }

func (s Selection) filter() string {
	return RecordSubject(engine.Kind(cmp.Or(s.Kind, "*")), cmp.Or(s.Rule, "*"))
}

// admits leaves out the records of a source that has the rule's name.
func (s Selection) admits(subject string) bool {
	kind, _, _ := strings.Cut(strings.TrimPrefix(subject, RecordPrefix), ".")
	return s.Rule == "" || !slices.Contains(sourceKinds, engine.Kind(kind))
}

// Page is records in the order of the stream. It has every selected record with a sequence above Previous, and at most Next.
type Page struct {
	Records        [][]byte
	Previous, Next uint64
}

// pager collects one page. Large records make it end early.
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
	p.last = msg.Sequence
	if p.admits(msg.Subject) {
		p.records = append(p.records, msg.Data)
		p.bytes += len(msg.Data)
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
	stream, err := r.stream(ctx)
	if err != nil {
		return Page{}, err
	}
	after = cursorIn(stream, after)
	p := pager{Selection: s, stream: stream, limit: limit, last: after}
	upTo = min(upTo, stream.CachedInfo().State.LastSeq)
	for {
		msg, err := p.first(ctx, p.last+1, upTo)
		if err != nil {
			return Page{}, err
		}
		if msg == nil {
			return Page{Records: p.records, Previous: after, Next: p.last}, nil
		}
		p.take(msg)
	}
}

// Newest returns the last records with a sequence above after, and at most upTo.
func (r *Records) Newest(ctx context.Context, s Selection, after, upTo uint64, limit int) (Page, error) {
	stream, err := r.stream(ctx)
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

// cursorIn returns 0 for a sequence past the stream's end, which must be from an earlier stream.
func cursorIn(stream jetstream.Stream, after uint64) uint64 {
	if after > stream.CachedInfo().State.LastSeq {
		return 0
	}
	return after
}
