package demo

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// tick is how often traffic is published.
	tick = 100 * time.Millisecond
	// incidentGap is the time from one incident's alert to the next one's.
	incidentGap = 3 * time.Second
	// maxDelay is how much older than its publication an event outside the incidents may be.
	maxDelay = 500 * time.Millisecond

	customers = 5000
	hosts     = 20
)

var (
	homes     = []location{{"Berlin", 52.5, 13.4}, {"Chicago", 41.9, -87.6}, {"Lagos", 6.5, 3.4}, {"Mumbai", 19.1, 72.9}, {"Osaka", 34.7, 135.5}}
	merchants = []string{"bakery", "bookshop", "cinema", "electronics", "fuel", "grocer", "pharmacy", "railway"}
	services  = []string{"cart", "checkout", "search", "shipping"}
	regions   = []string{"eu-west", "us-east", "ap-south"}
)

// location is where a till stands.
type location struct {
	City string  `json:"city,omitempty"`
	Lat  float64 `json:"lat,omitempty"`
	Lon  float64 `json:"lon,omitempty"`
}

// event has the fields of every type of made-up event.
type event struct {
	Time     time.Time `json:"ts"`
	Type     string    `json:"type"`
	Card     string    `json:"card,omitempty"`
	Merchant string    `json:"merchant,omitempty"`
	Channel  string    `json:"channel,omitempty"`
	location
	Declined bool    `json:"declined,omitempty"`
	Account  string  `json:"account,omitempty"`
	From     string  `json:"from,omitempty"`
	To       string  `json:"to,omitempty"`
	Branch   string  `json:"branch,omitempty"`
	Shop     string  `json:"shop,omitempty"`
	Stage    string  `json:"stage,omitempty"`
	Amount   float64 `json:"amount,omitempty"`
	Order    string  `json:"order,omitempty"`
	User     string  `json:"user,omitempty"`
	IP       string  `json:"ip,omitempty"`
	Device   string  `json:"device,omitempty"`
	OK       *bool   `json:"ok,omitempty"`
	Host     string  `json:"host,omitempty"`
	Region   string  `json:"region,omitempty"`
	Millis   int     `json:"ms,omitempty"`
	Service  string  `json:"service,omitempty"`
	Release  string  `json:"release,omitempty"`
	Status   int     `json:"status,omitempty"`
	Code     int     `json:"code,omitempty"`
}

// traffic makes up a shop's events, one tick at a time. It has no clock, so tests can run it at any speed.
type traffic struct {
	random  *rand.Rand
	ticks   int
	rounds  int // how many have been planned; a round has each incident once
	victims int
	planned map[int][]event // by tick
}

func newTraffic() *traffic {
	return &traffic{random: rand.New(rand.NewPCG(1, 2)), planned: map[int][]event{}}
}

// next returns the events of the tick that happens at now. The first tick also returns the past events of the
// first incidents, so that rules which watch for many minutes fire at once without being shortened for the demo.
func (t *traffic) next(now time.Time) (events []event) {
	now = now.UTC().Truncate(time.Millisecond)
	for t.untilRound() <= longestLead {
		t.planRound()
	}
	from := t.ticks
	if t.ticks == 0 {
		from = -ticksIn(longestLead)
	}
	for at := from; at <= t.ticks; at++ {
		for _, e := range t.planned[at] {
			e.Time = now.Add(time.Duration(at-t.ticks) * tick)
			events = append(events, e)
		}
		delete(t.planned, at)
	}
	for _, e := range append(t.shoppers(), t.machines()...) {
		e.Time = now.Add(-time.Duration(t.random.Int64N(maxDelay.Milliseconds())) * time.Millisecond)
		events = append(events, e)
	}
	t.ticks++
	return events
}

// untilRound returns the time to the first alert of the first round that is not planned yet.
func (t *traffic) untilRound() time.Duration {
	return time.Duration(t.rounds*len(incidents))*incidentGap - time.Duration(t.ticks)*tick
}

// planRound plans each incident once, so that the rules fire one after another.
func (t *traffic) planRound() {
	for i, script := range incidents {
		for _, c := range script(t, t.rounds) {
			t.plan(t.untilRound()+time.Duration(i)*incidentGap+c.at, c.event)
		}
	}
	t.rounds++
}

func (t *traffic) plan(after time.Duration, e event) {
	at := t.ticks + ticksIn(after)
	t.planned[at] = append(t.planned[at], e)
}

// shoppers returns a tick of business that sets off no rule: each customer keeps to one city and one device, and every order is picked.
func (t *traffic) shoppers() []event {
	var events []event
	for range 4 {
		events = append(events, t.payment(t.random.IntN(customers), "till"))
	}
	customer := t.random.IntN(customers)
	payment := t.payment(customer, "online")
	payment.IP, payment.Declined = fmt.Sprintf("2001:db8:1::%x", customer), t.random.IntN(30) == 0
	order := fmt.Sprintf("order-%d", 1_000_000+t.ticks)
	t.plan(2*time.Second, event{Type: "order", Stage: "picked", Order: order})
	return append(events, payment,
		event{Type: "transfer", From: account(customer), To: account(t.random.IntN(customers)), Amount: t.amount(10, 900)},
		event{Type: "visit", Shop: t.pick(merchants)},
		event{Type: "login", User: user(customer), IP: payment.IP, Device: device(customer), OK: new(t.random.IntN(20) > 0)},
		event{Type: "order", Stage: "paid", Order: order, User: user(customer), Amount: payment.Amount},
	)
}

func (t *traffic) payment(customer int, channel string) event {
	payment := event{Type: "payment", Card: card(customer), Merchant: t.pick(merchants), Channel: channel, Amount: t.amount(3, 180)}
	if channel == "till" {
		payment.location = homes[customer%len(homes)]
	}
	return payment
}

// machines returns a tick of a healthy fleet, whose hosts report in turn.
func (t *traffic) machines() []event {
	n := t.ticks % hosts
	host := fmt.Sprintf("web-%d", n+1)
	return []event{
		{Type: "heartbeat", Host: host, Region: regions[n%len(regions)]},
		{Type: "health", Host: host, OK: new(true)},
		{Type: "request", Host: host, Service: t.pick(services), Status: 200, Millis: 20 + t.random.IntN(300)},
	}
}

func (t *traffic) pick(names []string) string { return names[t.random.IntN(len(names))] }

// amount returns a sum of money in whole cents.
func (t *traffic) amount(least, most int) float64 {
	return float64(least*100+t.random.IntN((most-least)*100)) / 100
}

func card(customer int) string { return fmt.Sprintf("card-%04d", customer) }

func user(customer int) string { return fmt.Sprintf("user-%04d", customer) }

func account(customer int) string { return fmt.Sprintf("account-%04d", customer) }

func device(customer int) string { return fmt.Sprintf("device-%04d", customer) }

func ticksIn(d time.Duration) int { return int(d / tick) }
