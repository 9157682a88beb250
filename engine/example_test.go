package engine_test

import (
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

// Two failed logins and then a success, for the same user, make a match.
func Example() {
	config := engine.DefaultConfig()
	config.Rules = []engine.Rule{{
		ID:  "takeover",
		Key: []string{"user"},
		Pattern: pattern.Begin("fails").Where("!ok").Times(2).
			FollowedBy("success").Where("ok").
			Within(time.Minute).Pattern(),
		NoTimeouts: true,
		Emit:       []engine.Output{{Name: "fails", Expression: "len(fails)"}},
	}}
	e, err := engine.New(config)
	if err != nil {
		log.Fatal(err)
	}

	records, err := e.Process([]engine.Message{
		{Position: 1, Data: []byte(`{"ts":"2025-03-14T09:00:00Z","user":"ann","ok":false}`)},
		{Position: 2, Data: []byte(`{"ts":"2025-03-14T09:00:05Z","user":"ann","ok":false}`)},
		{Position: 3, Data: []byte(`{"ts":"2025-03-14T09:00:07Z","user":"bob","ok":true}`)},
		{Position: 4, Data: []byte(`{"ts":"2025-03-14T09:00:09Z","user":"ann","ok":true}`)},
	})
	if err != nil {
		log.Fatal(err)
	}
	// The last event still waits for the watermark. The end of the input releases it.
	for _, r := range append(records, e.End()...) {
		var match struct {
			Key  string
			Data struct{ Fails int }
		}
		if err := json.Unmarshal(r.JSON, &match); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s of %s: %s after %d fails\n", r.Kind, r.Name, match.Key, match.Data.Fails)
	}
	// Output: match of takeover: ann after 2 fails
}
