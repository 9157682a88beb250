package batch

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/files/input"
	"github.com/cepd/cepd/rules"
)

// BenchmarkWorkloads runs each rule file and query of the folder bench. It is for profiles, and needs Python.
func BenchmarkWorkloads(b *testing.B) {
	const folder = "../../../bench/"
	events, err := exec.CommandContext(b.Context(), folder+"generate", "1000000").Output()
	if err != nil {
		b.Fatal(err)
	}
	files, _ := filepath.Glob(folder + "*.yaml")
	queries, _ := filepath.Glob(folder + "*.sql")
	for _, path := range append(files, queries...) {
		b.Run(filepath.Base(path), func(b *testing.B) {
			config := engine.DefaultConfig()
			config.Rules, config.FixedRules, config.Files, config.Time.OutOfOrderness = workloadRules(b, path), true, []string{"events"}, 2*time.Second
			benchmarkReading(b, config, input.JSON, events)
		})
	}
}

func workloadRules(b *testing.B, path string) (all []engine.Rule) {
	text, err := os.ReadFile(path)
	if err == nil && filepath.Ext(path) == ".sql" {
		text, err = json.Marshal(map[string]string{"id": "query", "sql": string(text)})
	}
	if err != nil {
		b.Fatal(err)
	}
	set, err := rules.Parse("rules.yaml", text, rules.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for _, d := range set.Rules {
		all = append(all, d.Rule)
	}
	return all
}
