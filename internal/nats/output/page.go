package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/budget"
)

const (
	maxPageBytes = 8 << 20
	// heldWhileSearching is the size up to which takeNewest keeps a record that it may need later. It keeps one at each level.
	heldWhileSearching = 2 << 10
)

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
	// nextStamp is when the record at Next was stored. Only a search for the oldest sets it.
	nextStamp time.Time
}

// pager collects one page. Large records make it end early, and so does a shortage of the readers' memory.
type pager struct {
	Selection
	from   *Records
	stream jetstream.Stream
	limit  int
	share  *budget.Share

	records [][]byte
	bytes   int
	// room is how many bytes the page has been granted. It is short once it has been refused more.
	room  int
	short bool
	// last is the sequence of the record that was taken last, and lastStamp when that was stored.
	last      uint64
	lastStamp time.Time
}

func (r *Records) newPager(ctx context.Context, s Selection, stream jetstream.Stream, limit int) (*pager, error) {
	p := &pager{Selection: s, from: r, stream: stream, limit: limit, share: budget.Of(ctx), room: budget.Small}
	return p, p.share.Take(ctx, p.room)
}

func (p *pager) full() bool { return len(p.records) >= p.limit || p.bytes >= maxPageBytes || p.short }

// found is a record of the stream. Its data is nil if it is too large to hold without room for it.
type found struct {
	sequence uint64
	stamp    time.Time
	subject  string
	size     int
	data     []byte
}

// foundOf keeps the message's data if that has at most hold bytes.
func foundOf(msg *jetstream.RawStreamMsg, hold int) *found {
	record := &found{sequence: msg.Sequence, stamp: msg.Time, subject: msg.Subject, size: len(msg.Data)}
	if record.size <= hold {
		record.data = msg.Data
	}
	return record
}

// first returns the oldest record with a sequence from low to high, or nil. It has its data if that has at most hold bytes.
func (p *pager) first(ctx context.Context, low, high uint64, hold int) (record *found, err error) {
	if low > high || p.full() {
		return nil, nil
	}
	err = p.from.inTransit(ctx, func(ctx context.Context) error {
		msg, err := p.stream.GetMsg(ctx, low, jetstream.WithGetMsgSubject(p.filter()))
		if err != nil || msg.Sequence > high {
			return err
		}
		record = foundOf(msg, hold)
		return nil
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("read records: %w", err)
	}
	return record, nil
}

// take adds a record to the page, if there is room. The first one always gets room.
func (p *pager) take(ctx context.Context, record *found) error {
	if !p.admits(record.subject) {
		p.last = record.sequence
		return nil
	}
	if err := p.makeRoom(ctx, record.size); err != nil || p.short {
		return err
	}
	p.last, p.lastStamp = record.sequence, record.stamp
	if len(record.data) < record.size {
		loaded, err := p.first(ctx, record.sequence, record.sequence, record.size)
		if loaded == nil {
			return err
		}
		record = loaded
	}
	p.records = append(p.records, record.data)
	p.bytes += record.size
	return nil
}

func (p *pager) makeRoom(ctx context.Context, bytes int) error {
	if p.bytes+bytes <= p.room {
		return nil
	}
	// The next record is likely to be as large, and with room for it, it is loaded only once.
	if more := p.bytes + 2*bytes - p.room; p.share.TakeSpare(more) {
		p.room += more
		return nil
	}
	if len(p.records) > 0 {
		p.short = true
		return nil
	}
	p.share.Keep(0)
	p.room = bytes
	return p.share.Take(ctx, bytes)
}

// takeNewest halves the range, since JetStream only searches forward. It asks about twice for each record.
func (p *pager) takeNewest(ctx context.Context, low, high uint64) error {
	oldest, err := p.first(ctx, low, high, heldWhileSearching)
	if oldest == nil {
		return err
	}
	middle := oldest.sequence + (high-oldest.sequence)/2
	if err := p.takeNewest(ctx, middle+1, high); err != nil {
		return err
	}
	if err := p.takeNewest(ctx, oldest.sequence+1, middle); err != nil {
		return err
	}
	if p.full() {
		return nil
	}
	return p.take(ctx, oldest)
}

// Oldest returns the first records with a sequence above after, and at most upTo.
func (r *Records) Oldest(ctx context.Context, s Selection, after, upTo uint64, limit int) (Page, error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return Page{}, err
	}
	after = cursorIn(stream, after)
	p, err := r.newPager(ctx, s, stream, limit)
	if err != nil {
		return Page{}, err
	}
	p.last, upTo = after, min(upTo, stream.CachedInfo().State.LastSeq)
	for {
		record, err := p.first(ctx, p.last+1, upTo, p.room-p.bytes)
		if err != nil {
			return Page{}, err
		}
		if record == nil {
			return Page{Records: p.records, Previous: after, Next: p.last}, nil
		}
		if err := p.take(ctx, record); err != nil {
			return Page{}, err
		}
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
	p, err := r.newPager(ctx, s, stream, limit)
	if err != nil {
		return Page{}, err
	}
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
