package daemon

import (
	"context"
	"encoding/json"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// recordReader is the stream of records as the API sees it. It passes over what is not JSON, since any client of NATS can write there.
type recordReader struct{ records *natsio.Records }

func (r recordReader) Page(ctx context.Context, query api.RecordQuery) (api.RecordPage, error) {
	read := r.records.Oldest
	if query.Newest {
		read = r.records.Newest
	}
	stored, err := read(ctx, natsio.Selection{Kind: query.Kind, Rule: query.Rule}, query.After, query.Before, query.Limit)
	page := api.RecordPage{Next: stored.Next, Previous: stored.Previous}
	for _, record := range stored.Records {
		if json.Valid(record) {
			page.Records = append(page.Records, record)
		}
	}
	return page, err
}

func (r recordReader) Follow(ctx context.Context, query api.RecordQuery, send func(uint64, json.RawMessage) error) (err error) {
	if query.Newest {
		if query.After, err = r.records.End(ctx); err != nil {
			return err
		}
	}
	return r.records.Follow(ctx, natsio.Selection{Kind: query.Kind, Rule: query.Rule}, query.After, func(sequence uint64, record []byte) error {
		if !json.Valid(record) {
			record = nil
		}
		return send(sequence, record)
	})
}
