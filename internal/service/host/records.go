package host

import (
	"context"
	"encoding/json"

	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/service/model"
)

// Page returns stored records. It leaves out messages that are not JSON, since any client of NATS can write to the stream.
func (h *Host) Page(ctx context.Context, query model.RecordQuery) (model.RecordPage, error) {
	stored, err := h.readPage(ctx, query)
	page := model.RecordPage{Next: stored.Next, Previous: stored.Previous}
	for _, record := range stored.Records {
		if json.Valid(record) {
			page.Records = append(page.Records, record)
		}
	}
	return page, err
}

func (h *Host) readPage(ctx context.Context, q model.RecordQuery) (page output.Page, err error) {
	selection := output.Selection{Kind: q.Kind, Rule: q.Rule}
	switch {
	case q.ID != "":
		record, err := h.index.Record(ctx, q.ID)
		return output.Page{Records: [][]byte{record}}, err
	case q.Key != nil || q.Match != "" || !q.Since.IsZero() || !q.Until.IsZero():
		search := output.Search{
			Selection: selection, Match: q.Match, Since: q.Since, Until: q.Until, After: q.After, UpTo: q.Before, Limit: q.Limit, Newest: q.Newest,
		}
		if q.Key != nil {
			search.Key = *q.Key
		}
		return h.index.Search(ctx, search)
	case q.Newest:
		return h.records.Newest(ctx, selection, q.After, q.Before, q.Limit)
	}
	return h.records.Oldest(ctx, selection, q.After, q.Before, q.Limit)
}

// Follow sends records as they are stored, until ctx ends. For a message that is not JSON it sends only the cursor.
func (h *Host) Follow(ctx context.Context, query model.RecordQuery, send func(uint64, json.RawMessage) error) (err error) {
	if query.Newest {
		query.After, err = h.records.End(ctx)
		if err != nil {
			return err
		}
	}
	return h.records.Follow(ctx, output.Selection{Kind: query.Kind, Rule: query.Rule}, query.After, func(sequence uint64, record []byte) error {
		if !json.Valid(record) {
			record = nil
		}
		return send(sequence, record)
	})
}
