package stores

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// EntryStream names both the stream of an [EntryLog], and the object store that has its large bodies.
	EntryStream      = "CEPD_ENTRIES"
	entrySubject     = "cepd.entries"
	entryDescription = "Entries of cepd's lists"
	headHeader       = "Cepd-Head"
	objectHeader     = "Cepd-Object"
	mostInlineBytes  = 32 << 10
)

// EntryLog is the changes to the entries of lists, in order. Its stream and its object store are created when they are first written to.
type EntryLog struct{ conn *connection.Conn }

// NewEntryLog returns the log of a NATS account.
func NewEntryLog(c *connection.Conn) EntryLog { return EntryLog{c} }

// LogItem is one change. Its Head is a short line of text, and is empty where there is no item.
type LogItem struct {
	Sequence uint64
	Head     string

	body   []byte
	object string
}

// LogView reads the log up to where it ended at one moment.
type LogView struct {
	// Last has the sequence to append after, even if that item is gone.
	Last  LogItem
	Items uint64

	log    EntryLog
	stream jetstream.Stream
}

// View returns the log as it is now.
func (l EntryLog) View(ctx context.Context) (v LogView, err error) {
	v.log = l
	v.stream, err = l.conn.Stream(ctx, EntryStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return v, nil
	}
	if err != nil {
		return v, err
	}
	info := v.stream.CachedInfo()
	v.Last.Sequence, v.Items = info.State.LastSeq, info.State.Msgs
	last, err := v.From(ctx, v.Last.Sequence)
	if last.Head != "" {
		v.Last = last
	}
	return v, err
}

// From returns the first item at or after a sequence, if the view has one.
func (v LogView) From(ctx context.Context, sequence uint64) (LogItem, error) {
	sequence = max(sequence, 1)
	if sequence > v.Last.Sequence {
		return LogItem{}, nil
	}
	if sequence == v.Last.Sequence && v.Last.Head != "" {
		return v.Last, nil
	}
	msg, err := v.stream.GetMsg(connection.PerRequest(ctx), sequence, jetstream.WithGetMsgSubject(entrySubject))
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && msg.Sequence > v.Last.Sequence {
		return LogItem{}, nil
	}
	if err != nil {
		return LogItem{}, fmt.Errorf("read %s: %w", EntryStream, err)
	}
	return LogItem{Sequence: msg.Sequence, Head: msg.Header.Get(headHeader), body: msg.Data, object: msg.Header.Get(objectHeader)}, nil
}

// Body returns an item's body, or fails with journal.ErrNoObject.
func (v LogView) Body(ctx context.Context, item LogItem) ([]byte, error) {
	if item.object == "" {
		return item.body, nil
	}
	objects, err := v.log.objects(ctx)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	err = objects.get(ctx, item.object, &body)
	return body.Bytes(), err
}

func (l EntryLog) objects(ctx context.Context) (objectStore, error) {
	return openObjectStore(ctx, l.conn, EntryStream, connection.EntryBodyShare, entryDescription)
}

// Append adds an item after the last, which has the sequence after, and returns its own. Otherwise it fails with ErrMoved.
// With replace, the item takes the place of all before it.
func (l EntryLog) Append(ctx context.Context, after uint64, head string, body []byte, replace bool) (uint64, error) {
	if after == 0 || replace {
		if err := l.setUp(ctx); err != nil {
			return 0, err
		}
	}
	msg := &nats.Msg{Subject: entrySubject, Data: body, Header: nats.Header{
		headHeader: {head}, jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(after, 10)},
	}}
	if replace {
		msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupAll)
	}
	if len(body) > min(mostInlineBytes, l.conn.MaxPayload()/2) {
		name := fmt.Sprintf("%d-%s", after+1, rand.Text())
		objects, err := l.objects(ctx)
		if err == nil {
			err = objects.put(ctx, name, bytes.NewReader(body), int64(len(body)))
		}
		if err != nil {
			return 0, err
		}
		msg.Data, msg.Header[objectHeader] = nil, []string{name}
	}
	ack, err := l.conn.JetStream.PublishMsg(connection.PerRequest(ctx), msg)
	if connection.IsWrongSequence(err) {
		return 0, ErrMoved
	}
	if err != nil {
		return 0, fmt.Errorf("write to %s: %w", EntryStream, connection.Explain(err))
	}
	return ack.Sequence, nil
}

func (l EntryLog) setUp(ctx context.Context) error {
	return setUpStream(ctx, l.conn, connection.EntryShare, jetstream.StreamConfig{
		Name: EntryStream, Description: entryDescription, Subjects: []string{entrySubject},
	})
}

// Open brings the settings of the log's stream and object store up to date, where they exist.
func (l EntryLog) Open(ctx context.Context) error {
	for name, share := range map[string]connection.Share{EntryStream: connection.EntryShare, "OBJ_" + EntryStream: connection.EntryBodyShare} {
		err := updateStream(ctx, l.conn, share, jetstream.StreamConfig{Name: name})
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	return nil
}

// RemoveBodies removes the large bodies that were written for sequences before one. An item there must have replaced those.
func (l EntryLog) RemoveBodies(ctx context.Context, before uint64) error {
	if _, err := l.conn.Stream(ctx, "OBJ_"+EntryStream); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	objects, err := l.objects(ctx)
	if err != nil {
		return err
	}
	names, err := objects.names(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		number, _, _ := strings.Cut(names[i], "-")
		if sequence, other := strconv.ParseUint(number, 10, 64); other == nil && sequence < before {
			err = objects.remove(ctx, names[i])
		}
	}
	return err
}
