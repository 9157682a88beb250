package integration

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestConsoleExplainsWhatHappened(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	s := startTill(t, t.TempDir())
	s.pay("web", 1, 500)
	s.change(http.MethodPut, "/v1/rules", deployRule+"\n---\n"+riskChain)
	b := startBrowser(s.service, chromium)
	b.open("#/rules/deploy/explain?key=web")
	b.see(".effect", "not seen by the rule: it did not exist yet")
	b.see(".aside", "0 matches")
	b.click(".aside a", "What if")
	b.see(".caveats", "This is a what-if")
	b.see(".timeline .outcome", "match")

	t.Log("a record's attempt shows whole, and the events between can be listed")
	busyKey(s, "busy")
	b.visit("#/records?rule=deploy")
	b.click(".feed a", "busy")
	b.click("#explain", "")
	b.see(".effect", "taken by deploy")
	b.see(".effect", "taken by failure")
	b.seeNo("header", "event #800")
	b.click(".timeline button", "Show the last 200")
	b.see("header", "event #800")
	b.click(".timeline button", "Show the last 200")
	b.see("header", "event #600")

	b.visit("#/rules/spend/explain?key=busy")
	b.see("header", "702 moments come before these")
	b.click(".timeline button", "Show earlier moments")
	b.see("header", "502 moments come before these")
	b.visit("#/rules/spike/explain?key=busy")
	b.see(".timeline .fields", `feature("spend").n`)
	b.visit("#/rules/risk/explain?key=busy")
	b.see(".timeline .fields", "rule spike")

	t.Log("a draft with another key explains the alert that it loses")
	b.visit("#/rules/deploy/edit")
	b.retype("key: card", "key: amount")
	b.click("#backtest", "")
	b.see(".figures", "Lost−2")
	b.click(".sample summary", "busy")
	b.click(".sample[open] button", "Explain")
	b.see("dialog .caveats", "puts the alert's 2 events under 2 keys")
	b.see("dialog .effect", "taken by deploy")
	b.click("dialog button.mono", "500")
	b.see("dialog .effect", "starts nothing at deploy")
	b.press(kb.Escape)

	b.visit("#/rules/spend/edit")
	b.click("#backtest", "")
	b.see("h3", "The live rule risk, which reads spend")
}
