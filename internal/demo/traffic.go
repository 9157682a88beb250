package demo

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// tick is how often traffic is published.
	tick = 100 * time.Millisecond
	// turn is the time from one incident's alert to the next one's.
	turn = 3 * time.Second
	// maxDelay is how much older than its publication an innocent event may be.
	maxDelay = 500 * time.Millisecond

	customers = 5000
	hosts     = 20
)

var (
	countries = []string{"BR", "DE", "FR", "GB", "IN", "JP", "MX", "US"}
	merchants = []string{"bakery", "bookshop", "cinema", "electronics", "fuel", "grocer", "pharmacy", "railway"}
	services  = []string{"cart", "checkout", "search", "shipping"}
	regions   = []string{"eu-west", "us-east", "ap-south"}
)

// event has the fields of every type of made-up event.
type event struct {
	Time     time.Time `json:"ts"`
	Type     string    `json:"type"`
	Card     string    `json:"card,omitempty"`
	Merchant string    `json:"merchant,omitempty"`
	Channel  string    `json:"channel,omitempty"`
	Country  string    `json:"country,omitempty"`
	Amount   float64   `json:"amount,omitempty"`
	Order    string    `json:"order,omitempty"`
	User     string    `json:"user,omitempty"`
	IP       string    `json:"ip,omitempty"`
	OK       *bool     `json:"ok,omitempty"`
	Host     string    `json:"host,omitempty"`
	Region   string    `json:"region,omitempty"`
	CPU      int       `json:"cpu,omitempty"`
	Service  string    `json:"service,omitempty"`
	Release  string    `json:"release,omitempty"`
	Status   int       `json:"status,omitempty"`
	Code     int       `json:"code,omitempty"`
}

// traffic makes up a shop's events, one tick at a time. It has no clock, so tests can run it at any speed.
type traffic struct {
	random  *rand.Rand
	ticks   int
	victims int
	planned map[int][]event // by tick
}

func newTraffic() *traffic {
	return &traffic{random: rand.New(rand.NewPCG(1, 2)), planned: map[int][]event{}}
}

// next returns the events of the tick that happens at now.
func (t *traffic) next(now time.Time) []event {
	now = now.UTC().Truncate(time.Millisecond)
	if round := len(incidents) * ticksIn(turn); t.ticks%round == 0 {
		t.planRound(t.ticks / round)
	}
	events := append(t.shoppers(), t.machines()...)
	for i := range events {
		events[i].Time = now.Add(-time.Duration(t.random.Int64N(maxDelay.Milliseconds())) * time.Millisecond)
	}
	for _, e := range t.planned[t.ticks] {
		e.Time = now
		events = append(events, e)
	}
	delete(t.planned, t.ticks)
	t.ticks++
	return events
}

// planRound plans each incident once, the absences early enough to be noticed in their turn.
func (t *traffic) planRound(round int) {
	for i, incident := range incidents {
		begin := time.Duration(i)*turn - incident.noticedAfter
		for n, e := range incident.script(t, round) {
			t.plan(begin+time.Duration(n)*tick, e)
		}
	}
}

func (t *traffic) plan(after time.Duration, e event) {
	at := t.ticks + ticksIn(after)
	t.planned[at] = append(t.planned[at], e)
}

// shoppers returns a tick of innocent business. Each customer stays in one country and pays for every order.
func (t *traffic) shoppers() []event {
	var events []event
	for range 4 {
		events = append(events, t.payment(t.random.IntN(customers), "till"))
	}
	customer := t.random.IntN(customers)
	payment := t.payment(customer, "online")
	payment.Order = fmt.Sprintf("order-%d", 100_000+t.ticks)
	t.plan(2*time.Second, payment)
	return append(events,
		event{Type: "login", User: user(customer), IP: fmt.Sprintf("192.0.2.%d", 1+customer%250), OK: new(t.random.IntN(20) > 0)},
		event{Type: "order", Order: payment.Order, User: user(customer), Amount: payment.Amount},
	)
}

func (t *traffic) payment(customer int, channel string) event {
	return event{
		Type: "payment", Card: card(customer), Merchant: t.pick(merchants), Channel: channel,
		Country: countries[customer%len(countries)], Amount: t.amount(3, 180),
	}
}

// machines returns a tick of a healthy fleet, whose hosts report in turn.
func (t *traffic) machines() []event {
	n := t.ticks % hosts
	host := fmt.Sprintf("web-%d", n+1)
	return []event{
		{Type: "heartbeat", Host: host, Region: regions[n%len(regions)]},
		{Type: "metric", Host: host, CPU: 15 + t.random.IntN(55)},
		{Type: "request", Host: host, Service: t.pick(services), Status: 200},
	}
}

func (t *traffic) pick(names []string) string { return names[t.random.IntN(len(names))] }

// amount returns a sum of money in whole cents.
func (t *traffic) amount(least, most int) float64 {
	return float64(least*100+t.random.IntN((most-least)*100)) / 100
}

func card(customer int) string { return fmt.Sprintf("card-%04d", customer) }

func user(customer int) string { return fmt.Sprintf("user-%04d", customer) }

func ticksIn(d time.Duration) int { return int(d / tick) }
