package sink

import (
	"slices"

	"github.com/cepd/cepd/internal/nats/output"
)

// filter picks a sink's records. The digest of its JSON is stored with the progress, so the field names must stay.
type filter struct {
	Kinds, Rules []string
	Labels       map[string]string
}

// pick reads an entry's record, and reports whether the sink should send it.
// A message that is no record is picked too, so that it is counted as refused.
func (f filter) pick(entry output.TailEntry) (r record, picked bool) {
	if entry.Record == nil {
		return r, false
	}
	r = readRecord(entry)
	return r, !r.isValid() || f.picks(r)
}

func (f filter) picks(r record) bool {
	if r.Shadow || !slices.Contains(f.Kinds, string(r.Kind)) {
		return false
	}
	if r.Rule == "" { // a source's record has neither rule nor labels, and was asked for by its kind
		return true
	}
	for name, wanted := range f.Labels {
		if value, ok := r.Labels[name]; !ok || value != wanted {
			return false
		}
	}
	return len(f.Rules) == 0 || slices.Contains(f.Rules, r.Rule)
}
