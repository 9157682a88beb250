package demo

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// cue is an event of a script, with its time relative to the moment at which the script's rule fires.
type cue struct {
	at time.Duration
	event
}

// script returns an incident that one example rule, or one chain of them, should notice. Each round has victims of its own.
type script func(t *traffic, round int) []cue

// incidents take turns in this order.
var incidents = []script{
	cardTesting, deadHost, accountTakeover, failingService, impossibleTravel, badDeploy, passwordSpraying, stuckOrder,
	structuring, slowService, declinedCards, flappingHost, refundAbuse, crashLoop, desertedShop, spendSpike, muleAccount, stolenLogin,
}

const (
	// longestLead is how far a script may begin before its rule fires.
	longestLead = 30 * time.Minute
	// outage is how long an alert that resolves stays firing.
	outage = 7 * time.Second
)

// leadUp returns the events a tick apart, timed so that the last makes the rule fire.
func leadUp(events ...event) []cue {
	cues := make([]cue, len(events))
	for i, e := range events {
		cues[i] = cue{time.Duration(i+1-len(events)) * tick, e}
	}
	return cues
}

// repeat returns the event at each interval, starting at from and ending before until.
func repeat(e event, from, until, interval time.Duration) (cues []cue) {
	for at := from; at < until; at += interval {
		cues = append(cues, cue{at, e})
	}
	return cues
}

// victim returns a customer who is in no other incident and does no other shopping, which could disturb the script.
func (t *traffic) victim() int {
	t.victims++
	return customers + t.victims
}

// attacker returns an address that no other incident has.
func (t *traffic) attacker() string { return fmt.Sprintf("2001:db8::%x", t.victim()) }

func numbered(name string, round int) string { return fmt.Sprintf("%s-%d", name, round+1) }

func cardTesting(t *traffic, _ int) []cue {
	payment := t.payment(t.victim(), "online")
	var events []event
	for range 3 + t.random.IntN(3) {
		payment.Amount = t.amount(1, 2)
		events = append(events, payment)
	}
	payment.Merchant, payment.Amount = "electronics", t.amount(400, 1500)
	return leadUp(append(events, payment)...)
}

func accountTakeover(t *traffic, _ int) []cue {
	name, ip := user(t.victim()), t.attacker()
	failures := slices.Repeat([]event{{Type: "login", User: name, IP: ip, OK: new(false)}}, 3+t.random.IntN(4))
	return leadUp(append(failures,
		event{Type: "login", User: name, IP: ip, OK: new(true)},
		event{Type: "password_change", User: name, IP: ip},
	)...)
}

func impossibleTravel(t *traffic, _ int) []cue {
	customer := t.victim()
	home, abroad := t.payment(customer, "till"), t.payment(customer, "till")
	abroad.location = location{"Sydney", -33.9, 151.2}
	return []cue{{-20 * time.Minute, home}, {0, abroad}}
}

func passwordSpraying(t *traffic, _ int) (cues []cue) {
	ip := t.attacker()
	for i := range 6 {
		cues = append(cues, cue{time.Duration(-i) * time.Minute, event{Type: "login", User: user(t.victim()), IP: ip, OK: new(false)}})
	}
	return cues
}

func structuring(t *traffic, _ int) (cues []cue) {
	into := account(t.victim())
	for i, branch := range []string{"harbour", "station", "market"} {
		deposit := event{Type: "deposit", Channel: "cash", Account: into, Branch: branch, Amount: t.amount(9000, 9990)}
		cues = append(cues, cue{time.Duration(-i) * longestLead / 2, deposit})
	}
	return cues
}

func declinedCards(t *traffic, _ int) []cue {
	ip, events := t.attacker(), make([]event, 5)
	for i := range events {
		events[i] = t.payment(t.victim(), "online")
		events[i].IP, events[i].Declined = ip, true
	}
	return leadUp(events...)
}

func refundAbuse(t *traffic, _ int) []cue {
	purchase := t.payment(t.victim(), "online")
	purchase.Amount = t.amount(200, 500)
	refund := purchase
	refund.Type = "refund"
	return leadUp(slices.Repeat([]event{purchase, refund}, 3)...)
}

func spendSpike(t *traffic, _ int) (cues []cue) {
	payment := t.payment(t.victim(), "online")
	for i := range 8 {
		payment.Amount = t.amount(4, 30)
		cues = append(cues, cue{time.Duration(-1-i) * 3 * time.Minute, payment})
	}
	payment.Merchant, payment.Amount = "electronics", t.amount(900, 2500)
	return append(cues, cue{0, payment})
}

func muleAccount(t *traffic, _ int) []cue {
	mule, amount := account(t.victim()), t.amount(6000, 9000)
	return []cue{
		{-12 * time.Minute, event{Type: "transfer", From: account(t.victim()), To: mule, Amount: amount}},
		{0, event{Type: "transfer", From: mule, To: account(t.victim()), Amount: math.Floor(0.96 * amount)}},
	}
}

// stolenLogin sets off new-device, and a second later risk-score, which also counts two signals that are not reported.
func stolenLogin(t *traffic, _ int) []cue {
	customer := t.victim()
	owner := event{Type: "login", User: user(customer), IP: t.attacker(), Device: device(customer), OK: new(true)}
	thief := owner
	thief.IP, thief.Device = t.attacker(), device(t.victim())
	order := fmt.Sprintf("order-%06d", customer)
	return append(repeat(owner, -25*time.Minute, -10*time.Minute, 5*time.Minute),
		cue{0, thief},
		cue{time.Second / 2, event{Type: "address_change", User: owner.User}},
		cue{time.Second, event{Type: "order", Stage: "paid", Order: order, User: owner.User, Amount: t.amount(1500, 3000)}},
		cue{3 * time.Second, event{Type: "order", Stage: "picked", Order: order}},
	)
}

func deadHost(t *traffic, round int) []cue {
	beat := event{Type: "heartbeat", Host: numbered("edge", round), Region: t.pick(regions)}
	return []cue{{-30 * time.Second, beat}, {outage, beat}, {outage + tick, event{Type: "shutdown", Host: beat.Host}}}
}

func stuckOrder(t *traffic, _ int) []cue {
	customer := t.victim()
	order := fmt.Sprintf("order-%06d", customer)
	return []cue{
		{-longestLead, event{Type: "order", Stage: "paid", Order: order, User: user(customer), Amount: t.amount(200, 900)}},
		{outage, event{Type: "order", Stage: "picked", Order: order}},
	}
}

func badDeploy(_ *traffic, round int) []cue {
	service := numbered("catalog", round)
	deploy := cue{-time.Minute, event{Type: "deploy", Service: service, Release: fmt.Sprintf("v2.%d.0", round+1)}}
	return append(leadUp(slices.Repeat([]event{{Type: "request", Service: service, Status: 503, Millis: 12}}, 5)...), deploy)
}

// failingService fails one request in eleven, until a rush of good ones brings the share down.
func failingService(_ *traffic, round int) []cue {
	const begin, apart = -10 * time.Minute, 50 * time.Second
	good := event{Type: "request", Service: numbered("billing", round), Status: 200, Millis: 40}
	bad := good
	bad.Status = 500
	return slices.Concat(
		repeat(bad, begin-apart, tick, apart),
		repeat(good, begin-apart+time.Second, 0, apart/10),
		repeat(good, outage-7*time.Second, outage+time.Second, tick),
	)
}

// slowService sends three slow requests. After their window has fired, many quick requests resolve the alert.
func slowService(t *traffic, round int) []cue {
	quick := event{Type: "request", Service: numbered("reports", round), Status: 200, Millis: 60}
	slow := quick
	slow.Millis = 1500 + t.random.IntN(2000)
	return append(leadUp(slow, slow, slow), repeat(quick, 10*time.Second, 20*time.Second, tick)...)
}

func flappingHost(_ *traffic, round int) (cues []cue) {
	for i := range 6 {
		cues = append(cues, cue{time.Duration(-i) * 40 * time.Second, event{Type: "health", Host: numbered("db", round), OK: new(i%2 == 0)}})
	}
	return cues
}

func crashLoop(t *traffic, round int) []cue {
	crash := event{Type: "exit", Host: numbered("job", round), Service: t.pick(services), Code: 137}
	return repeat(crash, -40*time.Second, tick, 20*time.Second)
}

func desertedShop(_ *traffic, round int) []cue {
	return repeat(event{Type: "visit", Shop: numbered("outlet", round)}, -6*time.Minute, -5*time.Minute+tick, 10*time.Second)
}
