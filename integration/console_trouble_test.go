package integration

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

const refundRule = `
id: refund
filter: type != "tick"
key: user
pattern: [{begin: order, where: type == "order"}, {followedBy: back, where: type == "refund"}]
within: 1h
`

// TestConsoleShowsNoGreenOverTrouble takes one service, on an external NATS, through one fault after another.
func TestConsoleShowsNoGreenOverTrouble(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	broker, receiver := natstest.Start(t), startWebhook(t)
	natstest.CreateStream(t, natstest.Connect(t, broker.URL), "IN", "events.>")
	receiver.refuseWith.Store(http.StatusBadRequest)
	dir := folderWith(t, map[string]string{"rules.yaml": refundRule, "cepd.yaml": fmt.Sprintf(`
rules: [rules.yaml]
sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 1s, idle: 100ms, stallAfter: 2s}}]
sinks: [{name: pager, url: %s}]`, receiver.url)})
	address := freeAddresses(t, 1)[0]
	start := func() *service {
		return startServe(t, dir, "--config", "cepd.yaml", "--nats", broker.URL, "--http", address)
	}
	s := start()
	b := startBrowser(s, chromium, "net::ERR_", "status of 503")
	send := func(user string, kinds ...string) {
		events := make([]string, len(kinds))
		for i, kind := range kinds {
			events[i] = userEvent(user, kind, time.Now())
		}
		s.post("", events...)
	}

	b.step(s, "a sink whose receiver refuses", func() {
		send("ann", "order", "refund")
		send("bob", "order")
		b.do(onPhone)
		b.open("")
		b.see("#outage .notice.bad", "The sink pager is not delivering")
		b.see("#outage .notice.bad", "400 Bad Request")
		b.see("td .health.bad", "Refused")
		b.seeNo(".health", "Delivering")
		b.seeNo(".bar .good", "")
		b.fitsPhone()
		b.do(onDesktop)
	})

	b.step(s, "a stalled source", func() {
		b.see("#outage .notice.warn", "Time stands still on the source events, so absences cannot fire")
		b.see("td .health.warn", "Stalled")
		b.seeNo(".health.good", "Read") // neither Ready nor Reading
		receiver.refuseWith.Store(0)
		send("cy", "order", "refund")
		natstest.WaitFor(b.t, "the warning to go while events come", func() bool {
			send("cy", "tick")
			return b.shows("td .health.good", "Reading") && !b.shows("#outage", "Time stands still")
		})
		b.see("td .health.good", "Delivering")
	})

	b.step(s, "a late record", func() {
		watermark := *s.status().Sources[0].Watermark
		s.post("", userEvent("dee", "order", watermark.Add(-time.Hour)))
		b.visit("#/records?kind=late")
		b.click(".feed a", "not matched: 1h too late")
		b.see(".detail .notice", "This event was not matched")
		b.see(".detail .notice", "allows events to be 1s out of order")
		b.see(".detail .notice code", "time: {outOfOrderness: 360")
	})

	b.step(s, "a service that hangs", func() {
		b.see("main .health", "Live")
		s.signal(syscall.SIGSTOP)
		defer s.signal(syscall.SIGCONT)
		// The page's own timers measure the wait, since a loaded machine delays them as it does the console's.
		evaluate[bool](b, `window.after5s = new Promise(done => setTimeout(() => done(document.querySelector('#outage').textContent), 5000)); return true`)
		b.see("#outage .notice", "cepd does not answer")
		b.see(".bar .health.warn", "No answer")
		b.seeNo(".health", "Live")
		if shown := evaluate[string](b, `return Promise.race([window.after5s, 'in time'])`); shown != "in time" && !strings.Contains(shown, "does not answer") {
			b.t.Errorf("after five seconds the bar said only %q", shown)
		}
	})

	b.step(s, "an outage of NATS", func() {
		b.see("main .health", "Live")
		broker.Stop()
		b.see("#outage .notice", "cepd is not matching events")
		b.seeNo(".health", "Live")
		b.seeNo(".health", "Ready")
		b.visit("#/rules/refund/explain?key=ann")
		b.see("main .notice", "loads by itself")
		broker.Resume()
		b.see(".timeline .outcome", "match")
		b.visit("#/records?kind=match")
		b.see("main .health", "Live")
		send("eve", "order", "refund")
		b.see(".feed a", "eve")
	})

	s.stop()
	b.step(s, "a page opened while cepd is down", func() {
		b.visit("#/rules/refund")
		b.see("main .notice", "loads by itself")
	})
	s = start()
	b.step(s, "that page afterwards, with counters that say since when", func() {
		b.see(".diagram", "1 open")
		since := evaluate[string](b, `return (await import('./console/lib/format.js')).clock(%s)`, s.status().Sources[0].CountedSince)
		b.see("main .notice", "No event has passed its filter since "+since)
		b.visit("#/")
		b.see(".feed a", "ann")
		b.see(".empty", "None has matched since "+since)
		b.see(".panel", "0 late, 0 invalid since "+since)
	})
}
