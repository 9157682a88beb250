package state

import (
	"reflect"
	"testing"

	"github.com/cepd/cepd/internal/core/wire"
)

func TestStoredValuesOpen(t *testing.T) {
	const (
		format1 = "\x14\x02" + "\x01m" + "\x06,\"a\":1" + "\x01\x01"
		format2 = format1 + "\x03" + "\x06,\"b\":2" + "\x06,\"a\":3"
	)
	alert := Alert{MatchID: "m", Labels: `,"a":1`, Shadow: true}
	detailed := alert
	detailed.Details, detailed.RevealedLabels = `,"b":2`, `,"a":3`
	unreported := detailed
	unreported.Unreported = "{}"
	for stored, want := range map[string]Value{
		format1:            {Since: 10, Count: 2, OverBudget: true, Alert: &alert},
		format2:            {Since: 10, Count: 2, OverBudget: true, Allowed: 3, Alert: &detailed},
		format2 + "\x02{}": {Since: 10, Count: 2, OverBudget: true, Allowed: 3, Alert: &unreported},
	} {
		r := wire.NewReader([]byte(stored))
		if got := readValue(r); !reflect.DeepEqual(got, want) || r.Err() != nil || r.More() {
			t.Errorf("%q gave %+v with %+v (%v)", stored, got, got.Alert, r.Err())
		}
		if got := string(appendValue(nil, &want, nil)); got != stored {
			t.Errorf("%q is now %q", stored, got)
		}
	}
}
