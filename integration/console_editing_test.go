package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func largeCharge(id, condition string) string {
	return fmt.Sprintf("id: %s\nkey: card\npattern:\n  - begin: large\n    where: %s\n", id, condition)
}

func (s *service) put(path, body string) {
	s.t.Helper()
	s.call(http.MethodPut, path, body, new(json.RawMessage))
}

// comeBack tells the page that its tab is in view again, so that it does not wait for its next poll.
func (b *browser) comeBack() {
	b.t.Helper()
	evaluate[bool](b, `return document.dispatchEvent(new Event('visibilitychange'))`)
}

// edit opens the editor on a new rule with that condition.
func (b *browser) edit(s *service, id, condition string) {
	b.t.Helper()
	s.put("/v1/rules/"+id, largeCharge(id, condition))
	b.visit("#/rules/" + id + "/edit")
	b.see("h1", id)
	b.see(".findings", "")
}

// paste is retype for a text that the editor is not to indent.
func (b *browser) paste(old, text string) {
	b.t.Helper()
	b.retype(old, " ")
	evaluate[bool](b, `document.execCommand('delete'); return document.execCommand('insertText', false, %s)`, text)
}

func (b *browser) wantEditor(part string) {
	b.t.Helper()
	if text := evaluate[string](b, `return document.querySelector('textarea').value`); !strings.Contains(text, part) {
		b.t.Fatalf("the editor has no %q:\n%s", part, text)
	}
}

// holdReply keeps the reply to the next request whose method and address contain a text from the page, until release is called.
// The page then gets it, or an error if it is lost.
func (b *browser) holdReply(request string) (release func(lost bool)) {
	b.t.Helper()
	evaluate[bool](b, `const plain = fetch, released = new Promise(resolve => { window.release = resolve; });
		window.fetch = async (path, options) => {
			if (!(options.method + ' ' + path).includes(%s)) return plain(path, options);
			window.fetch = plain;
			const response = await plain(path, options);
			if (await released) throw new TypeError('lost');
			return response;
		};
		return true`, request)
	return func(lost bool) { evaluate[bool](b, `release(%s); return true`, lost) }
}

func TestConsoleEditing(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "", map[string]string{
		"cepd.yaml": "rules: [filed.yaml]\n", "filed.yaml": "{list: filed, values: [a]}\n",
	}, "status of 400", "status of 404", "status of 409", "status of 412")
	b.open("#/rules")
	for _, step := range []struct {
		name string
		run  func(*service, *browser)
	}{
		{"a misspelt field is found, and completed", misspellAField},
		{"a list is saved with its rule", saveAListWithARule},
		{"a refusal has its problems and lines", beRefused},
		{"health belongs to a version", mendErrors},
		{"every saved text can be got back", getATextBack},
		{"an old backtest is marked", outdateABacktest},
		{"a draft never covers a newer text", leaveADraft},
		{"the pages follow another tab", changeElsewhere},
		{"a slow save shows, and a lost one is no conflict", saveOverABadLink},
		{"a double click opens one dialog", clickTwice},
		{"another id makes a copy, and a new rule starts clean", startNewRules},
		{"a long id stays in its column", showALongID},
	} {
		b.step(s, step.name, func() { step.run(s, b) })
	}
}

func misspellAField(s *service, b *browser) {
	b.edit(s, "typo", "amuont > 5")
	b.see(".health", "No problems") // nothing is known before the first event
	s.charge("c", 10)
	b.retype("amuont > 5", "true && amuont > 6")
	b.see(".editor .row.warn:nth-child(5) u", "amuont")
	b.see(".findings", "did you mean amount?")
	b.retype("amuont", "am")
	b.see("#completion", "amount")
	b.press(kb.Tab)
	b.wantEditor("where: true && amount > 6")
	b.see(".health", "No problems")
	b.paste("key: card", "key: card\nfields: {double: 2 * amount}\nfilter: double > 1 && nowhere == 1")
	b.see(".findings", "nowhere is in no event of the source events (2 sampled); check the spelling")
	b.see(".health", "1 warning")

	for _, c := range []struct{ text, warnedAt, field string }{
		{"from: typo\nkey: key\npattern: [{begin: r, where: version > 0}]", "[]", "events.large"},
		{"sql: |\n  SELECT card, twice FROM (\n  SELECT card, 2 * amuont AS twice FROM events) WHERE twice > 1", "[{3 20}]", "amount"},
		{"sql: SELECT _record.key AS k FROM typo", "[]", "_record.events.large"},
	} {
		var check struct {
			Warnings []struct{ Line, Column int }
			Fields   []string
		}
		s.call(http.MethodPost, "/v1/check?rule=other", c.text, &check)
		if fmt.Sprint(check.Warnings) != c.warnedAt || !slices.Contains(check.Fields, c.field) {
			s.t.Errorf("%s gets %+v", c.text, check)
		}
	}
}

func saveAListWithARule(s *service, b *browser) {
	b.edit(s, "listed", "amount > 5")
	b.paste("amount > 5\n", `card in list("stolen")`+"\n")
	b.see(".findings", `add the document {list: "stolen", values: [a, b]}`)
	b.paste("id: listed", "{list: \"stolen\", values: [a, b]}\n---\nid: listed")
	b.see(".findings", "Saving creates stolen, with 2 values")
	b.click("#save", "")
	b.see("#toasts", "Saved listed as version 2, with the list stolen")
	s.call(http.MethodGet, "/v1/lists/stolen", "", new(json.RawMessage))

	b.click(".tabs a", "Edit")
	b.paste("id: listed", "{list: stolen, values: [c]}\n---\nid: listed")
	b.click("#save", "")
	b.see("dialog", "replaces all values of stolen")
	b.press(kb.Escape)
}

func beRefused(s *service, b *browser) {
	b.edit(s, "refused", `card in list("stolen")`)
	b.paste("id: refused", "# mine\n{list: filed, values: [b]}\n---\nid: refused")
	b.click("#save", "")
	b.click("dialog button", "Save anyway")
	b.see(".findings .bad", "belongs to the file")
	b.see(".editor .row.bad:nth-child(2)", "belongs to the file")

	s.put("/v1/lists/short-lived", "[1]")
	s.put("/v1/rules/back", largeCharge("back", `card in list("short-lived")`))
	s.put("/v1/rules/back", largeCharge("back", "amount > 5"))
	s.call(http.MethodDelete, "/v1/lists/short-lived", "", new(json.RawMessage))
	b.visit("#/rules/back/versions?v=1")
	b.click("#roll-back", "")
	b.see("dialog li", `Line 5: there is no list "short-lived"`)
	b.see("dialog li pre", "where: card in")
	b.press(kb.Escape)
}

func mendErrors(s *service, b *browser) {
	s.put("/v1/rules/faulty", largeCharge("faulty", "card > 5"))
	before := time.Now()
	s.charge("c", 10)
	s.awaitWatermark(before)
	b.visit("#/rules/faulty")
	b.see(".heading .health", "Errors")
	b.see(".notice", "The last failure, at ")
	if at := s.liveRule("faulty").Health.LastErrorTime; at.Before(before) {
		s.t.Errorf("the last error has the time %v", at)
	}
	b.click(".tabs a", "Edit")
	b.retype("card > 5", "amount > 5")
	b.click("#save", "")
	b.see(".heading .health", "Healthy")
	b.seeNo("main", "card > 5")
	if _, metrics := s.request(http.MethodGet, "/metrics", ""); strings.Contains(metrics, `cepd_rule_errors_total{rule="faulty",source="events"} 0`) {
		s.t.Error("the counter of errors has fallen")
	}
}

func getATextBack(s *service, b *browser) {
	b.edit(s, "commented", "amount > 5 # ask Ann first")
	b.retype(" # ask Ann first", kb.Backspace)
	b.click("#save", "")
	b.see(".diagram", "")
	b.click(".tabs a", "Versions")
	b.see(".diff .removed", "ask Ann first")
	b.click(".versions a", "Version 1, text 1")
	b.click("#roll-back", "")
	b.click("dialog button", "Roll back")
	b.see(".versions a", "Version 1, text 3")
	s.wantRuleText("commented", "ask Ann first")
}

func outdateABacktest(s *service, b *browser) {
	b.edit(s, "tried", "amount > 5")
	release := b.holdReply("v1/backtest")
	b.click("#backtest", "")
	b.retype("> 5", "> 6")
	release(false)
	b.see(".outdated .figures", "Matches")
	b.see(".notice", "Out of date: the text has changed")
	b.retype("> 6", "> 5")
	b.seeNo(".notice", "Out of date")
	b.focus("select", "")
	b.press(kb.ArrowDown)
	b.see(".notice", "Out of date: the period has changed")
}

func leaveADraft(s *service, b *browser) {
	s.put("/v1/rules/left", largeCharge("left", "amount > 1"))
	b.edit(s, "left", "amount > 2")
	b.retype("> 2", "> 3")
	b.visit("#/rules/left/versions?v=1")
	b.click("#roll-back", "")
	b.click("dialog button", "Roll back")
	b.see(".versions", "Version 3")
	b.click(".tabs a", "Edit")
	b.see(".notice .removed", "amount > 1")
	b.see(".notice .added", "amount > 3")
	b.wantEditor("amount > 1")

	s.call(http.MethodDelete, "/v1/rules/left", "", new(json.RawMessage))
	b.click(".bar a", "Rules")
	b.click(".drafts a", "left")
	b.see("#save", "Create it again")
	b.wantEditor("amount > 3")

	b.visit("#/rules")
	b.edit(s, "left", "amount > 4")
	b.wantEditor("amount > 4")
	b.click(".notice button", "Open the draft")
	b.click("#save", "")
	b.see("#toasts", "Saved left as version 5")
	s.wantRuleText("left", "amount > 3")
}

func changeElsewhere(s *service, b *browser) {
	b.edit(s, "shared", "amount > 1\nshadow: true")
	s.put("/v1/rules/shared", largeCharge("shared", "amount > 2\nshadow: true"))
	b.see(".editor", "amount > 2") // by polling
	b.retype("> 2", "> 9")
	s.put("/v1/rules/shared", largeCharge("shared", "amount > 3\nshadow: true"))
	b.comeBack()
	b.see(".notice .removed", "amount > 3")
	b.wantEditor("amount > 9")

	b.click(".tabs a", "Versions")
	b.see(".versions", "Version 3")
	b.see("h1 .badge", "shadow")
	s.put("/v1/rules/shared", largeCharge("shared", "amount > 3"))
	b.comeBack()
	b.see(".versions a", "Version 4live")
	b.seeNo("h1 .badge", "shadow")
	s.call(http.MethodDelete, "/v1/rules/shared", "", new(json.RawMessage))
	b.comeBack()
	b.see("h1 .badge", "deleted")
	b.seeNo("#pause, #delete, .versions", "")
}

func saveOverABadLink(s *service, b *browser) {
	b.edit(s, "far", "amount > 1")
	b.retype("> 1", "> 2")
	release := b.holdReply("PUT v1/rules/far")
	b.click("#save", "")
	b.see("#save", "Saving…")
	release(true)
	b.see("#toasts", "It is not known whether far was saved")
	b.retype("> 2", "> 3")
	release = b.holdReply("PUT v1/rules/far")
	b.click("#save", "")
	b.retype("> 3", "> 4") // typing neither stops the save, nor is lost
	release(false)
	b.see("#toasts", "Saved far as version 3")
	b.see("h1", "v3")
	b.wantEditor("amount > 4")
	b.seeNo("dialog, main .notice", "")
	s.wantRuleText("far", "amount > 3")
}

func clickTwice(_ *service, b *browser) {
	for _, button := range []string{"#roll-back", "#delete"} {
		b.visit("#/rules/far/versions?v=1")
		b.see(button, "")
		evaluate[bool](b, `const plain = fetch;
			let open = 0;
			window.fetch = (...request) => { open++; return plain(...request).finally(() => setTimeout(() => open--, 20)); };
			for (const _ of [1, 2]) document.querySelector(%s).click();
			do await new Promise(resolve => setTimeout(resolve, 10)); while (open > 0 || !document.querySelector('dialog'));
			window.fetch = plain;
			document.querySelector('dialog footer :last-child').dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true}));
			return true`, button)
		if n := b.count("dialog[open]"); n != 1 {
			b.t.Errorf("%s has left %d dialogs", button, n)
		}
		b.press(kb.Escape)
		b.awaitCount("dialog", 0)
	}
}

func startNewRules(s *service, b *browser) {
	b.edit(s, "original", "amount > 1")
	b.retype("original", "renamed")
	b.click("#save", "Save as a copy")
	b.click("dialog button", "Save the copy")
	b.see("h1", "renamed")
	s.wantRuleText("original", "id: original")

	b.visit("#/new?template=sequence")
	b.retype("large-refund", "unfinished")
	b.click(".heading a", "Rules")
	b.click("a", "New rule")
	b.click(".templates a", "One thing")
	b.see(".editor", "id: large-refund")
	b.visit("#/new")
	b.click(".drafts a", "unfinished")
	b.see(".editor", "id: unfinished")
	b.visit("#/new")
	b.click("#blank", "")
	b.see(".empty", "Nothing to check yet")
	b.press(kb.Escape)
	b.paste("", largeCharge("from-nothing", "amount > 1"))
	b.click("#save", "")
	b.see("h1", "from-nothing")
}

func showALongID(s *service, b *browser) {
	id := strings.Repeat("w", 64)
	s.put("/v1/lists/"+id, `["`+id+id+`"]`)
	s.put("/v1/rules/"+id, largeCharge(id, `card in list("`+id+`")`))
	b.do(onPhone)
	defer b.do(chromedp.EmulateReset())
	for _, page := range [][2]string{{"rules", "td a"}, {"rules/" + id, "h1"}, {"lists", "td a"}, {"lists/" + id, "td .mono"}, {"audit", ".changes a"}} {
		b.visit("#/" + page[0])
		b.see(page[1], id)
		b.fitsPhone()
		if !evaluate[bool](b, `return [...document.querySelectorAll('td, .scroll')].every(cell => cell.scrollWidth <= cell.clientWidth)`) {
			b.t.Errorf("on %s, something is wider than its column", page[0])
		}
	}
}
