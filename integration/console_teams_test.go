package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const consoleTeams = `http:
  token: token-of-the-admin
  tokens:
    - {name: fraud, token: token-of-the-fraud-team, can: [read, edit, silence], rules: [fraud-*]}
    - {name: auditor, token: token-of-the-auditor, can: [read]}
    - {name: shop, token: token-of-the-shop, can: [publish]}
`

func (b *browser) signIn(token, name string) {
	b.t.Helper()
	if b.shows("#caller", "") {
		b.click("button[aria-label='Sign out']", "")
	}
	b.see("#token", "")
	b.press(token + kb.Enter)
	b.see("#caller", name)
}

func TestConsoleForTeams(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	config := consoleTeams + "sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 0s, idle: off}}]\n"
	s := startServe(t, folderWith(t, map[string]string{"cepd.yaml": config}), "--config", "cepd.yaml")
	s.token = "token-of-the-admin"
	cards := make([]string, 1200)
	for i := range cards {
		cards[i] = fmt.Sprintf(`"card-%04d"`, i)
	}
	s.put("/v1/lists/fraud-cards", "["+strings.Join(cards, ",")+"]")
	s.put("/v1/lists/ops-hosts", `{"web-1": {"rack": 9007199254740993}}`)
	s.put("/v1/rules/fraud-blocked", largeCharge("fraud-blocked", `card in list("fraud-cards")`))
	s.put("/v1/rules/ops-large", largeCharge("ops-large", "amount > 100"))
	b := startBrowser(s, chromium, "status of 403")
	b.open("#/lists")
	b.signIn("token-of-the-fraud-team", "fraud")

	b.step(s, "a list is searched and changed", func() { changeAList(s, b) })
	b.step(s, "values are imported", func() { importValues(s, b) })
	b.step(s, "the audit trail says who did it", func() { readTheTrail(b) })
	b.step(s, "a token is offered only what it may do", func() { offerByRights(b) })
}

func changeAList(s *service, b *browser) {
	b.see("tr", "fraud-cardsfraud-blocked1,200")
	b.click("td a", "fraud-cards")
	b.click("footer button", "Next")
	b.see("footer", "51 to 100 of 1,200")
	b.see("td", "card-0050")

	b.fillIn("input[name=value]", markupKey+kb.Tab+kb.ArrowDown+kb.ArrowDown+kb.Tab+kb.Enter)
	b.see("#toasts", "Added "+markupKey+" until")
	s.charge(markupKey, 1)
	s.awaitRecords("rule=fraud-blocked", 1)
	b.click(".choices button", "Added or hidden")
	b.see("footer", "1 to 1 of 1")
	b.see("tr", "left")
	b.see("tr", "by fraud")
	b.click("td button", "Remove")
	b.click("dialog button", "Remove")
	b.see(".empty", "Nothing is added or hidden")

	b.click(".choices button", "All")
	b.fillIn("input[type=search]", "D-0777")
	b.see("footer", "1 to 1 of 1")
	b.click("td button", "Remove")
	b.click("dialog button", "Remove")
	b.see("td .struck", "card-0777")
	b.see(".facts", "1,199")
	b.click("td button", "Restore")
	b.see(".facts", "1,200")
}

func importValues(s *service, b *browser) {
	b.visit("#/lists")
	b.click("button", "New list")
	b.fillIn("dialog [name=name]", "ops-mine")
	b.fillIn("dialog textarea", "007"+kb.Enter+" a/b "+kb.Enter+"007"+kb.Enter+"..")
	b.click("dialog button", "Create")
	b.see("dialog .notice", "may edit only fraud-*")
	b.fillIn("dialog [name=name]", "fraud-shops"+kb.Enter)
	b.see("footer", "1 to 3 of 3")
	b.click("td button[aria-label='Remove ..']", "")
	b.click("dialog button", "Remove")
	b.see("td .struck", "..")

	file := filepath.Join(b.t.TempDir(), "shops.csv")
	must(b.t, os.WriteFile(file, []byte("caf\xe9\r\n\"Smith, Inc\"\r\n"), 0o600))
	b.click("#import", "")
	b.see("dialog", "Import into")
	b.do(chromedp.SetUploadFiles("dialog [type=file]", []string{file}))
	b.see("dialog", "2 values: caféSmith, Inc")
	b.click("dialog button", "Add")
	b.see("footer", "1 to 5 of 5")

	b.click("#import", "")
	b.fillIn("dialog textarea", "[9007199254740993]")
	b.focus("dialog select", "Replace")
	b.press(kb.ArrowDown)
	b.see("dialog .notice", "3 own values go for good")
	b.click("dialog button", "Replace")
	b.see("td", "9007199254740993")
	var stored json.RawMessage
	s.call(http.MethodGet, "/v1/lists/fraud-shops", "", &stored)
	if want := `{"list":"fraud-shops","values":[9007199254740993]}`; string(stored) != want {
		b.t.Errorf("the list is %s, want %s", stored, want)
	}
}

func readTheTrail(b *browser) {
	b.visit("#/rules/fraud-blocked/edit")
	b.retype("key: card", "key: amount")
	b.click("#save", "")
	b.click("dialog button", "Save anyway")
	b.see("h1", "v2")
	b.click(".heading a", "Changes")
	b.see(".changes li:first-child", "fraud edited the rule fraud-blocked, version 2")
	b.click(".changes summary", "")
	b.see(".changes .added", "key: amount")
	b.see(".changes li:last-child", "admin created the rule")
	b.fillIn("input[name=target]", "fraud-cards")
	b.see(".changes li", "fraud added to the list fraud-cards: "+markupKey)
	if made := b.count("main script, main img"); made > 0 {
		b.t.Errorf("%d elements were made of users' text", made)
	}
	b.fillIn("input[name=by]", "auditor")
	b.see(".empty", "No change fits")
}

func offerByRights(b *browser) {
	// offered returns which of some controls a page has, once it shows an element.
	offered := func(link, loaded, want string) {
		b.t.Helper()
		b.visit(link)
		b.see(loaded, "")
		got := evaluate[string](b, `return [...document.querySelectorAll('main :is(button, .button)')].map(button => button.textContent)
			.filter(text => /^(Pause$|Delete|Save|Roll back|New|Add$|Remove|Import|Silence|Take one)/.test(text)).join(', ')`)
		if got != want {
			b.t.Errorf("%s offers %q, want %q", link, got, want)
		}
	}
	offered("#/rules/fraud-blocked/versions?v=1", ".history", "Pause, Delete, Roll back to this")
	offered("#/rules/ops-large/edit", "textarea[readonly]", "")
	b.see(".notice", "The token fraud may edit only fraud-*")
	offered("#/lists/ops-hosts", ".entries td", "")
	b.see("td", `{"rack": 9007199254740993}`)
	offered("#/", ".panels", "")
	b.visit("#/alerts")
	b.click("#new-silence", "")
	b.see("dialog select", "fraud-blocked")
	b.seeNo("dialog select", "ops-large")
	b.visit("#/new?template=sequence")
	b.see(".findings .bad", "fraud-*")

	b.signIn("token-of-the-auditor", "auditor")
	offered("#/rules", "table", "")
	offered("#/rules/fraud-blocked/versions?v=1", ".history", "")
	offered("#/alerts", ".board", "")
	offered("#/lists", "table", "")
	offered("#/rules/fraud-blocked/edit", "textarea[readonly]", "")
	b.click("#backtest", "")
	b.see(".figures", "Matches")

	b.signIn("token-of-the-shop", "shop")
	b.see(".empty", "The token shop may not read")
}
