package journal

import (
	"fmt"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pairRule matches a key's amount of 0, then one of at least least.
func pairRule(id string, least int) engine.Rule {
	return engine.Rule{ID: id, Key: []string{"key"}, Pattern: pattern.Pattern{Within: time.Hour, Elements: []pattern.Element{
		{Link: pattern.LinkBegin, Name: "probe", Where: "amount == 0"},
		{Link: pattern.LinkFollowedBy, Name: "large", Where: fmt.Sprint("amount >= ", least)},
	}}}
}

func settingsOf(rules ...engine.Rule) engine.Config {
	settings := engine.DefaultConfig()
	settings.Rules, settings.Time.Mode, settings.Time.OutOfOrderness, settings.Time.Idle = rules, engine.IngestionTime, 0, engine.Forever
	return settings
}
