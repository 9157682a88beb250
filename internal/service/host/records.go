package host

import (
	"context"
	"encoding/json"

	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/service/model"
)

// Page returns stored records. It leaves out messages that are not JSON, since any client of NATS can write to the stream.
func (h *Host) Page(ctx context.Context, query model.RecordQuery) (model.RecordPage, error) {
	read := h.records.Oldest
	if query.Newest {
		read = h.records.Newest
	}
	stored, err := read(ctx, output.Selection{Kind: query.Kind, Rule: query.Rule}, query.After, query.Before, query.Limit)
	page := model.RecordPage{Next: stored.Next, Previous: stored.Previous}
	for _, record := range stored.Records {
		if json.Valid(record) {
			page.Records = append(page.Records, record)
		}
	}
	return page, err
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
