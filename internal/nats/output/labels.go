package output

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

// A unit's recovery reads the labels of the records after its last commit. Trimming may remove those records, as when one
// unit floods the stream while another is down, so it keeps their labels in the [Trims].

// labelled is the label of the record at a position. A label begins with its unit's name and a space.
type labelled struct {
	Position uint64 `json:"position"`
	Label    string `json:"label"`
}

// labels visits in order a unit's labels from the position first up to, but not including, end.
// Of the records that have been trimmed, it visits the newest of each subject.
func (r *Records) labels(ctx context.Context, unit string, first, end uint64, visit func(label string)) error {
	ctx = connection.PerRequest(ctx)
	stream, err := r.stream(ctx)
	if err != nil {
		return err
	}
	var found []labelled
	err = readHeaders(ctx, stream, []string{RecordSubjects}, first, end-1, func(h header) bool {
		if h.unit() == unit {
			found = append(found, labelled{h.position, h.label})
		}
		return true
	})
	if err != nil {
		return err
	}
	trims, err := ReadTrims(ctx, stream) // last, so that it has what was trimmed during the reading
	if err != nil {
		return err
	}
	found = slices.AppendSeq(found, maps.Values(trims.Uncounted[unit]))
	slices.SortFunc(found, func(a, b labelled) int { return cmp.Compare(a.Position, b.Position) })
	for _, record := range slices.Compact(found) {
		if first <= record.Position && record.Position < end {
			visit(record.Label)
		}
	}
	return nil
}

func (h header) unit() string {
	unit, _, _ := strings.Cut(h.label, " ")
	return unit
}

func (t Trims) keepLabel(h header) {
	unit := h.unit()
	if t.Uncounted[unit] == nil {
		if !connection.IsLiteralSubject(unit) {
			return
		}
		t.Uncounted[unit] = map[string]labelled{}
	}
	t.Uncounted[unit][h.subject] = labelled{h.position, h.label}
}

func (t Trims) dropCountedLabels(ctx context.Context, stream jetstream.Stream) error {
	for unit, bySubject := range t.Uncounted {
		msg, err := stream.GetLastMsgForSubject(ctx, commitPrefix+unit)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			delete(t.Uncounted, unit)
			continue
		}
		if err != nil {
			return err
		}
		// A commit counts all records before it, unless it names an earlier position.
		var commit struct {
			UncountedAfter uint64 `json:"looseAfter"`
		}
		_ = json.Unmarshal(msg.Data, &commit) // no unit recovers from a commit that cannot be read
		counted := cmp.Or(commit.UncountedAfter, msg.Sequence)
		maps.DeleteFunc(bySubject, func(_ string, record labelled) bool { return record.Position <= counted })
		if len(bySubject) == 0 {
			delete(t.Uncounted, unit)
		}
	}
	return nil
}
