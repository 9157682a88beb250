package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestConsoleShowsAClusterWithPartitionsAsOne(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	broker := natstest.Start(t)
	js := natstest.Connect(t, broker.URL)
	natstest.CreateStream(t, js, "IN", "events.>")
	dir := folderWith(t, map[string]string{
		"rules.yaml": `{id: locked, key: user, pattern: [{begin: lock, where: type == "lock"}], resolve: type == "unlock"}`,
		"cepd.yaml":  "rules: [rules.yaml]\nsources: [{name: events, subjects: [events.>], start: all, time: {idle: 100ms}, partitions: {count: 2, token: 2, by: user}}]",
	})
	first, second := startNode(t, dir, broker.URL, "first"), startNode(t, dir, broker.URL, "second")
	awaitShare(t, first, second)
	const users = 8
	for n := range users {
		user := fmt.Sprint("u", n)
		natstest.Publish(t, js, "events."+user, userEvent(user, "lock", time.Now()))
	}
	s := first.service
	b := startBrowser(s, chromium, "status of 503")
	b.open("")

	b.step(s, "the overview tells partitions and nodes apart", func() {
		b.see("main", "1 rule on 1 source,")
		b.see("h2", "Nodes of test")
		b.see("td", "events partition 1")
		b.see("td", second.name)
		b.see("td", "In force")
		b.see(".panel a", fmt.Sprint(users, " firing now"))
		for _, unit := range s.status().Sources {
			if unit.Messages == 0 {
				b.t.Fatalf("partition %d has none of the users", *unit.Partition)
			}
		}
	})

	b.step(s, "the alerts of both nodes are listed and explained, and a silence holds on both", func() {
		b.click(".panel a", "firing now")
		b.awaitCount(".alerts > li", users)
		b.click(`button[aria-label="Silence: locked u3"]`, "")
		b.click("dialog button.primary", "Silence")
		b.see(".alerts .muted", "u3")
		natstest.WaitFor(b.t, "the silence on the other node", func() bool { return len(second.silences()) == 1 })
		b.click(`a[aria-label="Explain: locked u3"]`, "")
		b.see(".outcome", "match")
	})

	b.step(s, "after a node has left, the alerts are all there, and end", func() {
		b.visit("#/alerts")
		b.awaitCount(".alerts > li", users)
		second.stop()
		awaitShare(b.t, first)
		for n := 1; n < users; n++ {
			user := fmt.Sprint("u", n)
			natstest.Publish(b.t, js, "events."+user, userEvent(user, "unlock", time.Now()))
		}
		b.awaitCount(".alerts > li", 1)
		b.see(".alerts .title", "u0")
		b.see(".silences li", "u3")
	})
}
