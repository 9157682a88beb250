package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	markupKey = `<script>console.error("ran")</script><img src=x>/ü&?#`
	longID    = "9007199254740993123"

	consoleRule = `id: cash-out
description: <b>A tiny charge</b>, then a large one
key: card
pattern:
  - begin: probe
    where: amount < 2
  - followedBy: cashout
    where: amount >= 100
within: 10m
tests:
  - name: a probe and a cash-out
    events: [{at: 0s, card: c, amount: 1}, {at: 1s, card: c, amount: 500}]
    expect: [{kind: match}]
`
)

// startConsole starts a service with the rule cash-out, and a browser for it.
func startConsole(t *testing.T, token string, files map[string]string, provoked ...string) (*service, *browser) {
	t.Helper()
	chromium := findChromium(t)
	files["cepd.yaml"] += "sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 0s, idle: off}}]\n"
	if token != "" {
		files["cepd.yaml"] += "http: {token: " + token + "}\n"
	}
	s := startServe(t, folderWith(t, files), "--config", "cepd.yaml")
	s.token = token
	s.call(http.MethodPut, "/v1/rules/cash-out", consoleRule, new(json.RawMessage))
	return s, startBrowser(s, chromium, provoked...)
}

// charge posts charges on a card, and a later one on another card that moves time past them.
func (s *service) charge(card string, amounts ...int) {
	s.t.Helper()
	var events []string
	for _, amount := range amounts {
		events = append(events, fmt.Sprintf(`{"ts":%d,"card":%q,"amount":%d,"payment":%s}`, time.Now().UnixNano(), card, amount, longID))
	}
	s.post("", events...)
	s.post("", fmt.Sprintf(`{"ts":%d,"card":"other","amount":10}`, time.Now().UnixNano()))
}

func (s *service) wantRuleText(id, part string) {
	s.t.Helper()
	if _, text := s.request(http.MethodGet, "/v1/rules/"+id, ""); !strings.Contains(text, part) {
		s.t.Fatalf("the stored rule has no %q:\n%s", part, text)
	}
}

func TestConsoleFromAnAlertToABetterRule(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "open-sesame", map[string]string{})
	s.charge("missed", 1, 60)
	b.open("#/records")
	b.see("#token", "")
	b.press("open-sesame" + kb.Enter)
	b.see(".health", "Live")

	s.charge(markupKey, 1, 40, 500)
	b.click(".feed a", markupKey)
	b.see(".detail .timeline", "payment "+longID)
	b.open(evaluate[string](b, `return location.hash`))
	b.see(".detail .facts", markupKey)

	b.click("#explain", "")
	b.see("h2", markupKey)
	b.see(".effect code", "amount >= 100: amount is 40")
	b.see(".timeline .fields", "payment "+longID)
	b.see(".timeline .outcome", "match")
	b.see(".heading p", "<b>A tiny charge</b>")
	if made := b.count("main script, main img, .heading p b"); made > 0 {
		t.Errorf("%d elements were made of users' text", made)
	}

	b.click(".tabs a", "Edit")
	b.retype("amount >= 100", "amount >= rond(50)")
	b.see(".editor .row.bad:nth-child(8)", "unknown function rond")
	b.click("#save", "")
	b.see("#toasts", "Not saved")
	b.retype("rond(50)", "50")
	b.see(".findings", "State will be kept")
	b.see(".findings", "Test passes: a probe and a cash-out")

	b.click("#backtest", "")
	b.see(".figures", "Matches2Gained+1Lost0")
	b.see(".ranking", markupKey)
	b.click(".sample summary", "missed")
	b.click(".sample[open] button", "Explain")
	b.see("dialog .effect", "taken by cashout")
	b.press(kb.Escape)
	if records := s.records("kind=match"); len(records) != 1 {
		t.Errorf("after the backtest there are the matches %v", records)
	}

	b.click("#save", "")
	b.see("#toasts", "Saved cash-out as version 2. Its state was kept.")
	b.click(".bar a", "Records")
	b.see(".health", "Live")
	s.charge("caught", 1, 70)
	b.click(".feed a", "caught")
	b.see(".detail .facts", "Version2")

	b.click(".feed a", markupKey)
	b.see(".detail .facts", "Version1")
	b.click("#explain", "")
	b.see(".effect code", "amount >= 100: amount is 40")
}

func TestConsoleManagesRules(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "", map[string]string{
		"cepd.yaml":  "rules: [filed.yaml]\n",
		"filed.yaml": "id: filed\nkey: card\nwindow: {tumbling: 1m}\naggregate: {n: count()}\nhaving: n > 100\n",
	}, "status of 412")
	s.charge(markupKey, 1)

	t.Log("a key's attempt shows in the diagram, and can be looked up")
	b.open("#/rules")
	b.click("table a", "cash-out")
	b.see(".box.busy", "1 open")
	b.click("input[name=key]", "")
	b.press(markupKey + kb.Enter)
	b.see(".timeline", "waits for cashout until")

	t.Log("a draft outlasts its page, and does not overwrite a change unseen")
	b.click(".tabs a", "Edit")
	b.retype("within: 10m", "within: 20m")
	b.click(".tabs a", "Versions")
	b.see(".versions", "Version 1")
	b.click(".tabs a", "Edit")
	b.see(".badge", "unsaved")
	s.call(http.MethodPut, "/v1/rules/cash-out", strings.Replace(consoleRule, "10m", "15m", 1), new(json.RawMessage))
	b.click("#save", "")
	b.see("dialog .removed", "within: 15m")
	s.wantRuleText("cash-out", "within: 15m")
	b.click("dialog button", "Save mine")
	b.see(".diagram", "within 20m")

	t.Log("rolling back, and pausing")
	b.click(".tabs a", "Versions")
	b.see(".diff .added", "within: 20m")
	b.click(".versions a", "Version 1")
	b.click("#roll-back", "")
	b.click("dialog button", "Roll back")
	b.see(".versions", "Version 4")
	s.wantRuleText("cash-out", "within: 10m")
	b.click("#pause", "Pause")
	b.click("dialog button", "Pause")
	b.see(".heading .health", "Paused")
	b.click("#pause", "Resume")
	b.see("#pause", "Pause")

	t.Log("the editor indents, and warns before a reset")
	b.click(".tabs a", "Edit")
	b.retype("key: card", "key:"+kb.Enter+"- card"+kb.Enter+"- payment"+kb.Enter)
	b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.press("shadow: true")
	b.see(".findings", "State will be reset")
	b.click("#save", "")
	b.click("dialog button", "Save anyway")
	b.see(".heading", "v5")
	s.wantRuleText("cash-out", "key:\n  - card\n  - payment\nshadow: true\npattern:")

	t.Log("a file's rule is read-only")
	b.visit("#/rules/filed/edit")
	b.see(".notice", "belongs to the file")
	if b.count("textarea[readonly]") != 1 || b.count("#save") != 0 {
		t.Error("a file's rule can be edited")
	}

	t.Log("each template is a sound rule")
	b.visit("#/new")
	b.see(".templates", "")
	for i := range b.count(".templates a") {
		b.visit("#/new")
		b.click(fmt.Sprintf(".templates a:nth-child(%d)", i+1), "")
		b.see(".findings", "Test passes")
		end := "match"
		if b.shows(".findings", "no rule reads this feature") {
			end = "values"
		}
		if warnings := evaluate[[]string](b, `return [...document.querySelectorAll('.findings :is(.warn, .bad)')].map(item => item.textContent)
			.filter(text => !/ sampled\)|no rule reads this feature/.test(text))`); len(warnings) > 0 {
			t.Errorf("template %d has the warnings %q", i+1, warnings)
		}
		b.click("#save", "")
		b.see(".diagram", end)
	}

	t.Log("no page is wider than a phone")
	b.do(onPhone)
	for link, selector := range map[string]string{
		"#/": ".panels", "#/rules": "table", "#/rules/cash-out": ".diagram", "#/rules/filed": ".diagram", "#/new": ".templates",
		"#/rules/cash-out/edit": ".findings", "#/rules/cash-out/versions": ".diff", "#/records": ".empty",
		"#/rules/cash-out/explain?key=other&key=" + strings.Repeat("long", 30): ".notice",
	} {
		b.visit(link)
		b.see(selector, "")
		b.fitsPhone()
	}
}

func TestConsoleFeedSaysWhatGoesWrong(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "open-sesame", map[string]string{}, "status of 401", "net::ERR_")
	b.open("#/records?kind=invalid")
	b.see("#token", "")
	b.press("wrong" + kb.Enter)
	b.see(".notice", "did not accept")
	b.press("open-sesame" + kb.Enter)
	b.see(".empty", "No stored record fits")

	t.Log("a flood keeps the list short, and older records come back with no hole")
	const flood = 5000
	s.post("", strings.Split(strings.TrimSpace(strings.Repeat("{}\n", flood)), "\n")...)
	b.see(".feed li:first-child", fmt.Sprint("#", flood))
	b.see(".health", "Live")
	s.post("", strings.Split(strings.TrimSpace(strings.Repeat("{}\n", 250)), "\n")...)
	b.see(".feed li:first-child", fmt.Sprint("#", flood+250))
	listed := b.count(".feed li")
	b.click("button", "Show older")
	b.see(fmt.Sprintf(".feed li:nth-child(%d)", listed+100), "")
	positions := evaluate[[]int](b, `return [...document.querySelectorAll('.feed time')].map(time => Number(time.textContent.slice(1)))`)
	for i, position := range positions {
		if position != flood+250-i || listed > 300 {
			t.Fatalf("the feed kept %d rows, and now lists %v", listed, positions)
		}
	}

	t.Log("a paused feed catches up, and an outage is told")
	s.post("", "{}")
	b.click("#pause", "Resume")
	b.see(".feed li:first-child", fmt.Sprint("#", flood+251))
	s.post("", "{}") // this one comes by the stream, which is then open and not refused by the stop
	b.see(".feed li:first-child", fmt.Sprint("#", flood+252))
	s.stop()
	b.see("#outage", "cepd does not answer")
	b.see(".health", "Disconnected")
}

func TestConsoleKeepsNumbersExactAndFindsDifferences(t *testing.T) {
	t.Parallel()
	_, b := startConsole(t, "", map[string]string{})
	b.open("")
	for _, text := range []string{
		`{"id": 9007199254740993, "ids": [-9223372036854775808, 18446744073709551615], "small": 1.5}`,
		`{"text": "a \" 9007199254740993 \\", "fraction": 0.12345678901234567890, "huge": 1e999, "none": null}`,
	} {
		if got := evaluate[string](b, `const json = await import('./console/lib/json.js'); return json.stringify(json.parse(%s))`, text); got != text {
			t.Errorf("%s is shown as %s", text, got)
		}
	}
	for _, c := range []struct{ before, after, want string }{
		{"a b c d", "a x c d e", "=a -b +x =c =d +e"},
		{"a a", "a", "=a -a"},
		{"", "a", "+a"},
		{"a b c", "c a b", "+c =a =b -c"},
	} {
		got := evaluate[string](b, `const {diffLines} = await import('./console/lib/diff.js');
			return diffLines(...[%s, %s].map(text => text.replaceAll(' ', '\n')))
				.map(line => ({same: '=', added: '+', removed: '-'})[line.change] + line.text).join(' ')`, c.before, c.after)
		if got != c.want {
			t.Errorf("from %q to %q: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
	shown := evaluate[string](b, `const {diffView} = await import('./console/parts/diff-view.js');
		return diffView('', %s).querySelector('.row').lastChild.textContent`, "a\tb\u202ec\r\n")
	if want := "a\tb\\u202ec"; shown != want {
		t.Errorf("a line with a hidden character is shown as %q, want %q", shown, want)
	}
	if got := evaluate[string](b, `return (await import('./console/lib/format.js')).valueText(%s)`, "1e+21"); got != `"1e+21"` {
		t.Errorf("a text that could pass for a number is shown as %s", got)
	}
}
