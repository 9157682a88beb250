package wire_test

import (
	"math"
	"testing"

	"github.com/cepd/cepd/internal/core/wire"
)

func TestReadsBackOnlyWhatIsWhole(t *testing.T) {
	data := wire.AppendText(wire.AppendBool(wire.AppendCount(wire.AppendInt(wire.AppendUint(nil, math.MaxUint64), math.MinInt64), 6), true), "text")
	for length := range len(data) + 1 {
		r := wire.NewReader(data[:length])
		same := r.Uint() == math.MaxUint64 && r.Int() == math.MinInt64 && r.Below(7) == 6 && r.Bool() && r.Text() == "text"
		if whole := length == len(data); same != whole || (r.Err() == nil) != whole || r.More() {
			t.Errorf("%d of %d bytes: same is %v, error %v", length, len(data), same, r.Err())
		}
	}
}

func TestRefusesAnIndexOutOfRange(t *testing.T) {
	if r := wire.NewReader(wire.AppendCount(nil, 7)); r.Below(7) != 0 || r.Err() == nil {
		t.Error("7 was read as below 7")
	}
}
