package operator

import (
	"testing"

	"github.com/cepd/cepd/internal/core/wire"
)

// The first is of format 1, and the others of format 2. They must never change.
func TestStoredPendingsOpen(t *testing.T) {
	for stored, want := range map[string]pending{
		"\x01\x01\x14\x28":         {holds: true, fired: true, since: 10, testedTo: 20},
		"\x03\x00\x14\x28\x3c":     {holds: true, since: 10, testedTo: 20, unreadable: true, readTo: 30},
		"\x04\x00\x00\x28\x50":     {testedTo: 20, filterFailed: true, filterFailedAt: 40},
		"\x07\x01\x14\x28\x3c\x50": {holds: true, fired: true, since: 10, testedTo: 20, unreadable: true, readTo: 30, filterFailed: true, filterFailedAt: 40},
	} {
		r := wire.NewReader([]byte(stored))
		if got := readPending(r); got != want || r.Err() != nil || r.More() {
			t.Errorf("%q gave %+v (%v)", stored, got, r.Err())
		}
		if got := string(want.append(nil)); got != stored {
			t.Errorf("%q is now %q", stored, got)
		}
	}
}
