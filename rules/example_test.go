package rules_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// This program runs a rule file over a file of events.
func Example() {
	set, err := rules.Load([]string{"../examples/rules/fraud/card-testing.yaml"}, rules.Options{})
	if err != nil {
		log.Fatal(err)
	}
	config := engine.DefaultConfig()
	for _, definition := range set.Rules {
		config.Rules = append(config.Rules, definition.Rule)
	}
	e, err := engine.New(config)
	if err != nil {
		log.Fatal(err)
	}

	events, err := os.ReadFile("../examples/events.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	var messages []engine.Message
	for line := range bytes.Lines(events) {
		messages = append(messages, engine.Message{Data: line, Position: uint64(len(messages) + 1)})
	}
	records, err := e.Process(messages)
	if err != nil {
		log.Fatal(err)
	}
	for _, record := range append(records, e.End()...) {
		fmt.Println(record.Kind, record.Name)
	}
	// Output: match card-testing
}
