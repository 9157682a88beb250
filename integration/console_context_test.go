package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
)

func TestConsoleFollowsAChain(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "", map[string]string{}, "409")
	s.call(http.MethodPut, "/v1/rules", spendChain+"fields: {level: 'events.payment[0].amount / 100'}", new(api.Outcome))
	for _, amount := range []int{2, 100, 6000, 3} {
		s.post("", fmt.Sprintf(`{"ts":%d,"user":"ann","amount":%d}`, time.Now().UnixNano(), amount))
	}
	s.awaitRecords("rule=twice", 1)

	b.open("#/rules/spend?key=ann")
	b.see("h1", "feature")
	b.see(".diagram", "mean = avg(amount)")
	b.see(".timeline .fields", "mean 1526.25")
	b.click(".facts a", "spike")
	b.see("h1", "unreported")
	b.see(".facts", `usual = feature("spend").mean`)
	b.click(".facts a", "twice")
	b.see(".facts", "Readsspike")
	b.click("a", "first ×1")
	b.see(".timeline", `"usual": 51`)
	b.see(".timeline", "Worked out by the rulelevel 60")

	t.Log("an input cannot be deleted, and its pause shows on its reader")
	b.visit("#/rules/spend")
	b.click("button", "Delete")
	b.click("dialog button", "Delete")
	b.see("body", "it is read by spike")
	b.click("#pause", "")
	b.see("dialog", "gives nothing to spike")
	b.click("dialog button", "Pause")
	b.see("#pause", "Resume")
	b.visit("#/rules/spike")
	b.see(".notice", "It gets nothing from spend")
	b.visit("#/rules")
	b.see("table", "Silent input")
}
