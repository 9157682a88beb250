package pattern_test

import (
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

// This program embeds the engine. It needs no NATS, no files and no clock: events go in, and records come back.
func Example() {
	bruteForce := pattern.Begin("failures").Where("ok == false").Times(2, 4).Greedy().
		FollowedBy("success").Where("ok == true").
		Within(time.Minute).
		Skip(pattern.Skip{Strategy: pattern.SkipPastLastEvent})

	config := engine.DefaultConfig()
	config.Time.OutOfOrderness = 10 * time.Second
	config.Rules = []engine.Rule{{
		ID:         "brute-force",
		Key:        []string{"user"},
		Pattern:    bruteForce.Pattern(),
		NoTimeouts: true,
		Emit:       []engine.Output{{Name: "failures", Expression: "len(failures)"}},
	}}
	e, err := engine.New(config)
	if err != nil {
		log.Fatal(err)
	}

	var messages []engine.Message
	for i, event := range []string{
		`{"ts": "2026-03-14T09:00:01Z", "user": "u1", "ok": false}`,
		`{"ts": "2026-03-14T09:00:02Z", "user": "u2", "ok": false}`,
		`{"ts": "2026-03-14T09:00:03Z", "user": "u1", "ok": false}`,
		`{"ts": "2026-03-14T09:00:09Z", "user": "u1", "ok": true}`,
		`{"ts": "2026-03-14T09:00:05Z", "user": "u1", "ok": false}`, // out of order, and still counted
		`{"ts": "2026-03-14T09:00:10Z", "user": "u2", "ok": true}`,
	} {
		messages = append(messages, engine.Message{Data: []byte(event), Position: uint64(i + 1)})
	}
	records, err := e.Process(messages)
	if err != nil {
		log.Fatal(err)
	}
	// Events wait for stragglers until later events move time on. End says that none will come.
	records = append(records, e.End()...)

	for _, record := range records {
		var alert struct {
			Key, Time string
			Data      struct{ Failures int }
		}
		if err := json.Unmarshal(record.JSON, &alert); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s of %s: %s got in at %s after %d failures\n", record.Kind, record.Name, alert.Key, alert.Time, alert.Data.Failures)
	}
	// Output: match of brute-force: u1 got in at 2026-03-14T09:00:09Z after 3 failures
}

func ExamplePattern_Validate() {
	unpaid := pattern.Begin("order").NotFollowedBy("payment").Pattern()
	for _, problem := range unpaid.Validate(pattern.DefaultLimits()) {
		fmt.Println(problem)
	}
	// Output: pattern.1.notFollowedBy: a trailing notFollowedBy would wait for ever; add `within: DURATION` to it or to the rule
}
