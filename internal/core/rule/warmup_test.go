package rule

import "testing"

func TestAReaderIsWarmedOverAWholeMonthOfItsInput(t *testing.T) {
	monthly, reader := Rule{ID: "monthly", Window: &Window{Monthly: true}}, Rule{ID: "reader", From: []string{"monthly"}}
	if got := InputLookback(reader, []Rule{monthly, reader}); got <= 31*day {
		t.Fatalf("the lookback is %v", got)
	}
}
