package output

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// trimsSubject is no unit's, whose name is one token, and no layout's.
	trimsSubject = commitPrefix + RecordStream + ".trims"
	trimsVersion = 1
)

// Trims says what has been removed from the stream to keep it to its size. Without it, a reader could not tell a hole
// where its own records were from one where others' were. It is stored as JSON before the records are removed, and
// ages out as they would have.
type Trims struct {
	Version int `json:"version"`
	// Newest has the newest removed record of each subject. Records of one subject are removed oldest first.
	Newest map[string]Trimmed `json:"newest"`
	// Purges are those of the last trim: for each filter, the last position to remove. Any process may finish them.
	Purges map[string]uint64 `json:"purges"`
	// Uncounted has the labels that a unit's recovery may need, since no commit counts their records yet:
	// for each unit, that of the newest removed record of each subject.
	Uncounted map[string]map[string]labelled `json:"uncounted,omitempty"`
	// Trimming has moved the stream's first position from From to at most Head. A Head of 0 stands for this message.
	From uint64 `json:"from"`
	Head uint64 `json:"head"`

	sequence uint64
}

// Trimmed is a record that has been removed.
type Trimmed struct {
	Subject  string `json:"-"`
	Position uint64 `json:"position"`
	// Labels are those of the record's rule.
	Labels map[string]string `json:"labels,omitempty"`
}

// Origin returns the record's kind, and the rule that made it. That is empty for a source's record, or if it is not known.
func (t Trimmed) Origin() (kind engine.Kind, rule string) {
	first, name, _ := strings.Cut(strings.TrimPrefix(t.Subject, RecordPrefix), ".")
	kind = engine.Kind(first)
	if name == "*" || slices.Contains(sourceKinds, kind) {
		return kind, ""
	}
	return kind, name
}

// ReadTrims returns what has been trimmed from the stream CEP.
func ReadTrims(ctx context.Context, stream jetstream.Stream) (Trims, error) {
	empty := Trims{Version: trimsVersion, Newest: map[string]Trimmed{}, Uncounted: map[string]map[string]labelled{}}
	msg, err := stream.GetLastMsgForSubject(ctx, trimsSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return empty, nil
	}
	if err != nil {
		return Trims{}, fmt.Errorf("read %s: %w", trimsSubject, err)
	}
	var trims Trims
	err = json.Unmarshal(msg.Data, &trims)
	if trims.Version > trimsVersion {
		return Trims{}, fmt.Errorf("%w: %s has format %d", engine.ErrNewerFormat, trimsSubject, trims.Version)
	}
	if err != nil || trims.Newest == nil { // it must not stop the trimming, which replaces it
		trims = empty
	}
	if trims.Uncounted == nil {
		trims.Uncounted = empty.Uncounted
	}
	trims.sequence = msg.Sequence
	return trims, nil
}

// After returns the newest removed record of each subject under the filters, where that is after a position. The oldest is first.
func (t Trims) After(filters []string, position uint64) (found []Trimmed) {
	for subject, record := range t.Newest {
		if record.Position > position && connection.Overlaps(filters, subject) {
			record.Subject = subject
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b Trimmed) int { return cmp.Compare(a.Position, b.Position) })
	return found
}

// MovedHead reports whether only trimming has removed what was between next and the stream's first position.
func (t Trims) MovedHead(next, first uint64) bool {
	return t.From <= next && first <= cmp.Or(t.Head, t.sequence)
}

// store replaces the trims that t was read from. It fails with a wrong sequence if another process has done so first.
func (t Trims) store(ctx context.Context, c *connection.Conn) error {
	data, err := json.Marshal(t)
	if err == nil && len(data) > c.MaxPayload()/2 {
		t.Newest = byKind(t.Newest)
		data, err = json.Marshal(t)
	}
	if err != nil {
		return err
	}
	_, err = c.JetStream.PublishMsg(ctx, &nats.Msg{Subject: trimsSubject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(t.sequence, 10)},
		jetstream.MsgRollup:                 {jetstream.MsgRollupSubject},
	}})
	return err
}

// byKind forgets which rules lost records. Their readers may then report a loss that was another's, but hide none.
func byKind(newest map[string]Trimmed) map[string]Trimmed {
	kinds := map[string]Trimmed{}
	for subject, record := range newest {
		kind, _ := Trimmed{Subject: subject}.Origin()
		filter := RecordSubject(kind, "*")
		kinds[filter] = Trimmed{Position: max(kinds[filter].Position, record.Position)}
	}
	return kinds
}
