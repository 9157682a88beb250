package demo

import (
	"fmt"
	"slices"
	"time"
)

// incident is a run of events, a tick apart, that one example rule should notice.
type incident struct {
	script func(t *traffic, round int) []event
	// noticedAfter is how long the rule waits for an event that never comes.
	noticedAfter time.Duration
}

// incidents take turns in this order. The absences are last, because their scripts must begin before their turn.
var incidents = []incident{
	{script: cardTesting},
	{script: risingCPU},
	{script: accountTakeover},
	{script: badDeploy},
	{script: impossibleTravel},
	{script: crashLoop},
	{script: refundCycling},
	{script: deadHost, noticedAfter: 10 * time.Second},
	{script: unpaidOrder, noticedAfter: 15 * time.Second},
}

// victim returns a customer who is in no other incident and does no innocent shopping, which could disturb the script.
func (t *traffic) victim() int {
	t.victims++
	return customers + t.victims
}

func cardTesting(t *traffic, _ int) []event {
	payment := t.payment(t.victim(), "online")
	var events []event
	for range 3 + t.random.IntN(3) {
		payment.Amount = t.amount(1, 2)
		events = append(events, payment)
	}
	payment.Merchant, payment.Amount = "electronics", t.amount(400, 1500)
	return append(events, payment)
}

func accountTakeover(t *traffic, _ int) []event {
	name, ip := user(t.victim()), fmt.Sprintf("203.0.113.%d", 1+t.random.IntN(250))
	failures := slices.Repeat([]event{{Type: "login", User: name, IP: ip, OK: new(false)}}, 3+t.random.IntN(4))
	return append(failures,
		event{Type: "login", User: name, IP: ip, OK: new(true)},
		event{Type: "password_change", User: name, IP: ip},
	)
}

func impossibleTravel(t *traffic, _ int) []event {
	customer := t.victim()
	home, abroad := t.payment(customer, "till"), t.payment(customer, "till")
	abroad.Country = t.pick([]string{"AU", "NZ", "ZA"})
	return []event{home, abroad}
}

func refundCycling(t *traffic, _ int) []event {
	purchase := t.payment(t.victim(), "online")
	purchase.Amount = float64(200 + t.random.IntN(300))
	refund := purchase
	refund.Type = "refund"
	return slices.Repeat([]event{purchase, refund}, 3)
}

func unpaidOrder(t *traffic, _ int) []event {
	customer := t.victim()
	return []event{{Type: "order", Order: fmt.Sprintf("order-%06d", customer), User: user(customer), Amount: t.amount(200, 900)}}
}

func risingCPU(t *traffic, round int) []event {
	var events []event
	for _, load := range []int{35, 61, 70, 80, 92} {
		events = append(events, event{Type: "metric", Host: fmt.Sprintf("db-%d", round+1), CPU: load + t.random.IntN(8)})
	}
	return events
}

func badDeploy(t *traffic, round int) []event {
	service := t.pick(services)
	deploy := event{Type: "deploy", Service: service, Release: fmt.Sprintf("v2.%d.0", round+1)}
	return append([]event{deploy}, slices.Repeat([]event{{Type: "request", Service: service, Status: 503}}, 5)...)
}

func crashLoop(t *traffic, round int) []event {
	crash := event{Type: "exit", Host: fmt.Sprintf("job-%d", round+1), Service: t.pick(services), Code: 137}
	return slices.Repeat([]event{crash}, 3)
}

func deadHost(t *traffic, round int) []event {
	return slices.Repeat([]event{{Type: "heartbeat", Host: fmt.Sprintf("edge-%d", round+1), Region: t.pick(regions)}}, 3)
}
