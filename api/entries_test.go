package api

import (
	"context"
	"net/http"
	"testing"
	"time"
)

func (f *fake) ListDetails(lists []List) (detailed []ListDetails) {
	for _, list := range lists {
		detailed = append(detailed, ListDetails{List: list})
	}
	return detailed
}

func (f *fake) Entries(_ context.Context, q EntryQuery) (EntryPage, error) {
	return EntryPage{}, f.called("Entries", q)
}

func (f *fake) Entry(_ context.Context, list, value string) (Entry, error) {
	return Entry{List: list}, f.called("Entry", list, value)
}

func (f *fake) AddEntry(_ context.Context, e EntryEdit, data []byte) (Entry, error) {
	return Entry{List: e.List}, f.called("AddEntry", e, string(data))
}

func (f *fake) RemoveEntry(_ context.Context, e EntryEdit) (Entry, error) {
	return Entry{List: e.List}, f.called("RemoveEntry", e)
}

func (f *fake) ResetEntry(_ context.Context, list, value string) (Entry, error) {
	return Entry{List: list}, f.called("ResetEntry", list, value)
}

func (f *fake) ImportEntries(_ context.Context, list string, values []byte, length time.Duration) (EntryImport, error) {
	return EntryImport{List: list, Added: 1}, f.called("ImportEntries", list, string(values), length)
}

func TestBadParametersOfEntriesChangeNothing(t *testing.T) {
	for _, route := range []string{
		"PUT /v1/lists/l/entries/a?for=", "PUT /v1/lists/l/entries/a?for=0s", "PUT /v1/lists/l/entries/a?for=-1h", "PUT /v1/lists/l/entries/a?for=24",
		"PUT /v1/lists/l/entries/a?for=9999d", "PUT /v1/lists/l/entries/a?value=b", "PUT /v1/lists/l/entries/a?dryRun",
		"DELETE /v1/lists/l/entries/a?reset&for=1h", "POST /v1/lists/l/entries?for=soon", "GET /v1/lists/l/entries?only=own",
	} {
		service := &fake{}
		if reply := service.request(route, ""); reply.Code != http.StatusBadRequest || service.call != "" {
			t.Errorf("%s called %q and answered %d %s", route, service.call, reply.Code, reply.Body)
		}
	}
}
