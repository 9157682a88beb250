package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/cepd/cepd/internal/nats/natstest"
)

const hostRule = `
id: host-down
description: <i>A host</i> has failed its check
filter: host != nil
key: host
pattern: [{begin: check, where: ok == false}]
resolve: ok == true
remind: 1h
message: "{{key}} is down: {{check.why}}"
labels: {team: {from: check.team}}
`

func hostCheck(host string, ok bool) string {
	return fmt.Sprintf(`"host":%q,"ok":%t,"why":"no answer","team":"web"`, host, ok)
}

func (s *service) silences() []struct{ Rule, Key, Comment string } {
	s.t.Helper()
	var reply struct {
		Silences []struct{ Rule, Key, Comment string }
	}
	s.call(http.MethodGet, "/v1/silences", "", &reply)
	return reply.Silences
}

func TestConsoleFollowsAnAlertToItsEnd(t *testing.T) {
	t.Parallel()
	receiver := startWebhook(t)
	s, b := startConsole(t, "", map[string]string{"cepd.yaml": "sinks: [{name: pager, url: " + receiver.url + "}]\n"}, "status of 400")
	s.call(http.MethodPut, "/v1/rules/host-down", hostRule, new(json.RawMessage))
	b.open("#/alerts")
	b.see(".empty", "Nothing is firing")

	b.step(s, "of 150 alerts, the two that still fire are named", func() {
		var down, up []string
		for n := range 148 {
			down, up = append(down, hostCheck(fmt.Sprint("h", n), false)), append(up, hostCheck(fmt.Sprint("h", n), true))
		}
		// The first event is so old that the others make its reminder due.
		s.post("", fmt.Sprintf(`{"ts":%d,%s}`, time.Now().Add(-90*time.Minute).UnixNano(), hostCheck("db-1", false)))
		s.postNow(append(down, hostCheck(markupKey, false))...)
		b.see(".heading", "150 firing")
		b.awaitCount(".alerts > li", 100)
		b.focus("footer button", "Show more")
		b.press(kb.Enter)
		b.awaitCount(".alerts > li", 150)
		s.postNow(up...)
		b.awaitCount(".alerts > li", 2)
		b.see("#firing", "2")
		b.see(".alerts .title", markupKey+" is down: no answer")
		b.see(".alerts li", "<i>A host</i> has failed its check")
		b.see(".alerts .since", "1h 30m")
		b.see(".alerts .label", "teamweb")
		if made := b.count("main script, main img, .alerts i"); made > 0 {
			b.t.Errorf("%d elements were made of users' text", made)
		}
		b.do(onPhone)
		b.fitsPhone()
		b.do(onDesktop)
	})

	b.step(s, "a silence is made by keyboard, and ended", func() {
		b.focus(`button[aria-label="Silence: host-down db-1"]`, "")
		b.press(kb.Enter)
		b.see("dialog .preview", "It fits 1 alert that is firing now")
		b.press("<b>new disk</b>")
		b.fillIn("input[name=for]", "soon"+kb.Enter)
		b.see("dialog [role=alert]", "not a duration")
		b.fillIn("input[name=for]", "3h"+kb.Enter)
		b.see(".silences li", "<b>new disk</b>")
		b.see(".alerts .muted .title", "db-1 is down: no answersilenced until")
		b.see("button:focus", "Silence")
		if made := s.silences(); len(made) != 1 || made[0].Rule != "host-down" || made[0].Key != "db-1" {
			b.t.Errorf("the silences are %+v", made)
		}
		b.click(".silences button", "End")
		b.click("dialog button", "End it")
		b.see("#silences", "None is in force")
		b.awaitCount(".alerts .muted", 0)
	})

	b.step(s, "a silence by label keeps a new alert from the sink", func() {
		b.click("#new-silence", "")
		b.see("dialog .preview", "Choose a rule")
		b.fillIn("input[name=labels]", "team=web")
		b.see("dialog .preview", "It fits 2 alerts")
		b.press(kb.Enter)
		b.see(".silences .label", "teamweb")
		s.postNow(hostCheck("quiet", false))
		b.see(".alerts .muted", "quiet is down")
		natstest.WaitFor(b.t, "the sink to pass the alert over", func() bool { return s.status().Sinks[0].Silenced > 0 })
		if slices.ContainsFunc(receiver.deliveries(), func(d delivery) bool { return strings.Contains(d.body, `"quiet"`) }) {
			b.t.Error("the silenced alert was sent")
		}
	})

	b.step(s, "an alert is explained, and its history has its reminder", func() {
		b.fillIn("input[type=search]", "db-1")
		b.awaitCount(".alerts > li", 1)
		b.click(".alerts a", "Explain")
		b.see(".outcome", "db-1 is down")
		evaluate[bool](b, `history.back(); return true`)
		b.click(`a[aria-label="History: host-down db-1"]`, "")
		b.see(".feed .state", "firing")
		b.click(".feed a", "reminder")
		b.see(".detail .alert-state", "Still firing")
		b.click(".detail a", "Open its match")
		b.see(".detail .timeline", "no answer")
		b.see(".detail .headline", "db-1 is down: no answer")
		b.see(".detail .description", "<i>A host</i>")
		b.see(".detail .alert-state", "Still firing")
	})

	b.step(s, "a recovery is good news, and is linked with its match", func() {
		s.postNow(hostCheck("db-1", true))
		b.see(".detail .alert-state .good", "Recovered")
		b.see(".feed .state", "ended")
		b.see(".feed .badge.good", "resolved")
		b.click(".detail a", "Open its end")
		b.see(".detail .headline", "Recovered")
		b.click(".detail a", "Open its match")
		b.see(".detail .timeline", "no answer")
	})

	b.step(s, "a search finds the tags that rows show", func() {
		b.visit("#/records?kind=match&q=firing")
		b.see(".reach", "Found 2 records")
		b.see(".feed .state", "firing")
		b.seeNo(".feed", "db-1")
		b.visit("#/records?kind=match&key=db-1&q=ended")
		b.see(".feed .state", "ended")
		b.visit("#/alerts?q=silenced")
		b.awaitCount(".alerts > li", 2)
	})

	b.step(s, "totals leave out the rules that report to nobody", func() {
		const rule = "{filter: probe != nil, key: probe, pattern: [{begin: x}], resolve: false, "
		s.call(http.MethodPut, "/v1/rules/inner", rule+"report: false}", new(json.RawMessage))
		s.call(http.MethodPut, "/v1/rules/trial", rule+"shadow: true}", new(json.RawMessage))
		s.postNow(`"probe":1`, hostCheck("last", false))
		b.visit("#/")
		b.see(".panel a", "3 firing now")
		b.see(".panel .reading b", "152")
		b.see("#firing", "3")
		b.visit("#/alerts")
		b.see(".board", "Firing by rule")
		b.seeNo(".board", "inner")
	})

	b.step(s, "an end by a pause is not", func() {
		s.call(http.MethodPost, "/v1/rules/host-down/pause", "", new(json.RawMessage))
		b.visit("#/records?key=quiet")
		b.click(".feed a", "Ended by a pause of the rule")
		b.see(".detail .notice", "the trouble may go on")
		b.seeNo(".browser .good", "")
		b.click(".detail a", "Open its match")
		b.see(".detail .alert-state", "Ended by a pause of the rule")
		b.seeNo(".browser .good", "")
	})
}
