package sink

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestALedgerAndAnAlertOfFormat1StillOpen(t *testing.T) {
	golden.Opens[firingAlert](t, "alert-v1.json")
	if stored := golden.Opens[ledger](t, "ledger-v1.json"); stored.Version != ledgerVersion || stored.pending() != 3 {
		t.Errorf("got %+v", stored)
	}
}
