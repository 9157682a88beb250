package api

import (
	"context"
	"net/http"
)

// Audit is the record of who has changed what in a service.
type Audit interface {
	// Changes has every change that was acknowledged before the call.
	Changes(ctx context.Context, query AuditQuery) (AuditPage, error)
}

func (h handlers) listChanges(_ http.ResponseWriter, r *http.Request) (AuditPage, error) {
	p := readParameters(r)
	query := AuditQuery{
		Target: p.query.Get("target"), Kind: p.query.Get("kind"), Action: p.query.Get("action"), By: p.query.Get("by"),
		After: p.cursor(p.query.Get("after"), 0, "after must be the next of an earlier reply"), Limit: p.limit(defaultRecordLimit, maxRecordLimit),
	}
	if p.err != nil {
		return AuditPage{}, p.err
	}
	page, err := h.Audit.Changes(r.Context(), query)
	page.Changes = orEmpty(page.Changes)
	return page, err
}
