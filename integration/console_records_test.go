package integration

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
)

const lossRules = `
- {id: loss, filter: type == "loss", key: card, pattern: [{begin: a}], emit: {lost: a.amount}}
- {id: crash, filter: type == "crash", key: [host, service], pattern: [{begin: a}]}
`

// postNow posts events that have the given fields, and one that moves time past them.
func (s *service) postNow(fields ...string) {
	s.t.Helper()
	now := time.Now().UnixNano()
	events := make([]string, len(fields))
	for i, text := range fields {
		events[i] = fmt.Sprintf(`{"ts":%d,%s}`, now+int64(i), text)
	}
	s.post("", events...)
	s.post("", fmt.Sprintf(`{"ts":%d}`, time.Now().UnixNano()))
}

// lose makes a match of the rule loss for each card with a number from first to last.
func (s *service) lose(prefix string, first, last int) {
	s.t.Helper()
	var events []string
	for n := first; n <= last; n++ {
		events = append(events, fmt.Sprintf(`"type":"loss","card":"%s%d","amount":%d,"trace":"9ec1f0"`, prefix, n, 100*n))
	}
	s.postNow(events...)
}

func TestConsoleFindsRecordsAndKeepsTheReadersPlace(t *testing.T) {
	t.Parallel()
	s, b := startConsole(t, "", map[string]string{"cepd.yaml": "rules: [rules.yaml]\n", "rules.yaml": lossRules}, "status of 404")
	s.postNow(`"type":"crash","host":"web-1","service":"api"`, `"type":"loss","card":"padded ","amount":7`)
	s.lose("c", 1, 59)
	stored := s.awaitRecords("kind=match&rule=loss", 60)
	b.open("#/records")

	b.step(s, "what rows show is found, and their ids are not", func() {
		b.fillIn("input[type=search]", "web-1, api")
		b.see(".reach", "Found 1 record. Searched all that are stored, back to ")
		b.see(".feed a", "web-1, api")
		b.fillIn("input[type=search]", "lost=600")
		b.see(".feed a", "c6")
		b.awaitCount(".feed li", 1)
		b.fillIn("input[type=search]", stored[0].ID[:12])
		b.see(".reach", "Found 0 records")
		b.fillIn("input[type=search]", "trace 9ec1")
		b.see(".reach", "Found 59 records")
		b.fillIn("input[type=search]", "c1")
		b.see(".reach", "Found 11 records")
	})

	b.step(s, "the exact key", func() {
		b.click(".reach a", "Only this key")
		b.awaitCount(".feed li", 1)
		b.see("main .health", "Live")
		s.lose("c", 10, 10)
		s.lose("c", 1, 1)
		b.see(".feed li:nth-child(2)", "c1lost=100")
		b.seeNo(".feed a", "c10")
		for _, c := range []struct{ typed, row string }{{"web-1, api", "web-1, api"}, {"c2 ", "lost=200"}, {"padded ", "lost=7"}} {
			b.fillIn(".key-box", c.typed)
			b.see(".feed a", c.row)
			b.awaitCount(".feed li", 1)
		}
	})

	b.step(s, "a key with a trailing space", func() {
		b.visit("#/rules/loss/explain")
		b.fillIn("input[name=key]", "c3 "+kb.Enter)
		b.see(".notice", "typed with a space")
		b.see(".outcome", "lost=300")
		b.fillIn("input[name=key]", "padded "+kb.Enter)
		b.see(".outcome", "lost=7")
		b.seeNo(".notice", "typed with a space")

		s.charge("waiting", 1)
		b.visit("#/rules/cash-out")
		b.see(".diagram", "")
		b.fillIn("input[name=key]", "waiting "+kb.Enter)
		b.see(".timeline", "waits for cashout")
	})

	b.step(s, "links from sinks", func() {
		b.open("#/records?id=" + stored[4].ID)
		b.see(".detail .facts", "c4")
		b.visit("#/records?after=0&record=" + stored[5].ID)
		b.see(".detail .facts", "c5")
		b.visit("#/records?id=00000000000000000000000000000000")
		b.see(".detail", "This record is not stored")

		var page struct{ Previous, Next string }
		s.call(http.MethodGet, "/v1/records?rule=loss&key=c7&newest=true&limit=1", "", &page)
		after := page.Previous
		s.call(http.MethodGet, "/v1/records?limit=3&after="+after, "", &page)
		b.visit("#/records?after=" + after + "&before=" + page.Next)
		b.see(".notice", "one stretch")
		b.see(".feed li:last-child", "c7")
		b.awaitCount(".feed li", 3)
	})

	b.step(s, "on a phone, a record opens at its top, and Back leads to the list as it was", func() {
		b.do(onPhone)
		b.visit("#/records")
		b.fillIn("input[type=search]", "lost")
		b.see(".reach", "Found")
		b.focus(".feed a", "c20lost")
		rowTop := func() float64 {
			return evaluate[float64](b, `return document.activeElement.getBoundingClientRect().top`)
		}
		before := rowTop()
		b.click(".feed a", "c20lost")
		b.see(".detail .facts", "c20")
		if hidden := evaluate[float64](b, `const box = name => document.querySelector(name).getBoundingClientRect(); return box('.bar').bottom - box('.detail').top`); hidden > 0 {
			b.t.Errorf("%v pixels of the record are under the bar", hidden)
		}
		b.fitsPhone()
		rows := b.count(".feed li")
		s.lose("meanwhile", 1, 3)
		b.awaitCount(".feed li", rows+3)
		evaluate[bool](b, `history.back(); return true`)
		b.see(".feed a:focus", "c20lost")
		if after := rowTop(); math.Abs(after-before) > 2 {
			b.t.Errorf("the row was %v pixels from the top, and is now %v", before, after)
		}
		if search := evaluate[string](b, `return document.querySelector('input[type=search]').value + location.hash`); search != "lost#/records?q=lost" {
			b.t.Errorf("the search and the address are %q", search)
		}
		b.do(onDesktop)
	})

	b.step(s, "Enter opens the row that was chosen among the latest matches", func() {
		b.visit("#/")
		b.focus(".feed a", "meanwhile2")
		s.lose("newer", 1, 9)
		b.see(".feed a", "newer9")
		b.press(kb.Enter)
		b.see(".detail .facts", "meanwhile2")
	})

	b.step(s, "and the one in the feed, however many records follow it", func() {
		b.visit("#/records")
		b.see("main .health", "Live")
		b.focus(".feed a", "newer8")
		b.press(kb.ArrowDown)
		s.lose("flood", 1, 250)
		b.see("main .health", "Paused to keep your place")
		b.press(kb.Enter)
		b.see(".detail .facts", "newer7")
		b.press(kb.Escape)
		b.see(".feed a:focus", "newer7")
		b.click("#pause", "Resume")
		b.see(".feed li:first-child", "flood250")
	})
}
