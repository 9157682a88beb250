package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
)

func sampleOf(secrets []string, events ...string) *sample {
	s, scanner := &sample{secrets: secrets}, event.NewScanner(nil, 0)
	for _, text := range events {
		s.add(plan.NewReader(engine.Input{}, scanner), &engine.Message{Data: []byte(text)})
	}
	return s
}

func TestASampleLacksOnlyWhatItCanKnow(t *testing.T) {
	s := sampleOf([]string{"secret"}, `not JSON`, `{"amount":1,"shop":{"country":"DE"},"a-b":null,"http.status":1}`, `{"items":[{"n":1}],"secret":{"4111":true}}`)
	for path, want := range map[string]string{
		"amount": "false 0 ", "a-b": "false 0 ", "shop.country": "false 0 ", "items.price": "false 0 ", "secret.pin": "false 0 ",
		"amuont": "true 2 amount", "shop.contry": "true 2 shop.country", "shp.country": "true 2 shop.country", "amount.cents": "true 2 ", "zzz": "true 2 ",
		"http.status": "false 0 ", "http.staus": "true 2 http.status",
	} {
		lacks, events, meant := s.lacks(strings.Split(path, "."))
		if got := fmt.Sprintf("%t %d %s", lacks, events, meant); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	if got, want := strings.Join(s.names(), " "), "amount http.status items secret shop shop.country"; got != want {
		t.Errorf("the names are %q, want %q", got, want)
	}
	if lacks, _, _ := sampleOf(nil, `[]`).lacks([]string{"amount"}); lacks {
		t.Error("a sample without events lacks a field")
	}
}

func TestASampleIsBounded(t *testing.T) {
	var inner, outer []string
	for i := range 2 * maxFields {
		inner, outer = append(inner, fmt.Sprintf(`{"byUser":{"u%d":{"n":1}}}`, i)), append(outer, fmt.Sprintf(`{"k%d":1}`, i))
	}
	s := sampleOf(nil, inner...)
	if lacks, _, _ := s.lacks([]string{"byUser", "ann"}); lacks || s.fields != 1 || len(s.names()) != 1 {
		t.Errorf("a map has left %d fields, and lacks a key: %t", s.fields, lacks)
	}
	s = sampleOf(nil, outer...)
	if lacks, _, _ := s.lacks([]string{"other"}); lacks || s.root.size() != maxFields {
		t.Errorf("a full sample has %d fields, and lacks another: %t", s.root.size(), lacks)
	}
}
