package host

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/rules"
)

// Check refuses options that could never work. It needs neither NATS nor the data folder.
func (o Options) Check() error {
	return cmp.Or(checkSources(o.Config, o.Seed), checkSavepoint(o.Config, o.Savepoint))
}

// checkSavepoint refuses a savepoint with state for a source that is not configured, which would be lost.
func checkSavepoint(c config.Config, savepoint checkpoint.Savepoint) error {
	for _, name := range slices.Sorted(maps.Keys(savepoint.Units)) {
		name = partition.Source(name)
		if !slices.ContainsFunc(c.Sources, func(s config.Source) bool { return s.Name == name }) {
			return fmt.Errorf("the savepoint holds the source %q, which is not configured; add it for this start", name)
		}
	}
	return nil
}

// checkSources refuses sources that could never work on a stream.
func checkSources(c config.Config, set rules.Set) error {
	for _, s := range c.Sources {
		if s.Time.OutOfOrderness == engine.Forever {
			return fmt.Errorf("source %s: outOfOrderness inf waits for the end of the input, and a stream has none; write a duration", s.Name)
		}
	}
	return CheckCycles(c, set)
}

// CheckCycles refuses rules whose records would come back to their own source.
func CheckCycles(c config.Config, set rules.Set) error {
	if !slices.ContainsFunc(c.Sources, source.ReadsRecords) {
		return nil
	}
	readers := map[string][]string{}
	for _, s := range c.Sources {
		readers[s.Name] = readersOf(c.Engine(s, set), c.Sources)
	}
	for _, s := range c.Sources {
		if cycle := findCycle(readers, []string{s.Name}); cycle != nil {
			return fmt.Errorf("source %s would read records that come of its own (%s); give it narrower subjects, such as cep.match.RULE",
				cycle[0], strings.Join(cycle, " -> "))
		}
	}
	return nil
}

// readersOf returns the names of the sources that read any record of an engine.
func readersOf(producer engine.Config, sources []config.Source) []string {
	subjects := output.SourceSubjects(producer.Source)
	for _, rule := range producer.Rules {
		subjects = append(subjects, output.RecordSubject("*", rule.ID))
	}
	var names []string
	for _, s := range sources {
		reads := func(filter string) bool { return connection.Overlaps(subjects, filter) }
		if source.ReadsRecords(s) && (len(s.Subjects) == 0 || slices.ContainsFunc(s.Subjects, reads)) {
			names = append(names, s.Name)
		}
	}
	return names
}

// findCycle returns a cycle that can be reached from the end of path, or nil.
func findCycle(edges map[string][]string, path []string) []string {
	for _, next := range edges[path[len(path)-1]] {
		if i := slices.Index(path, next); i >= 0 {
			return append(path[i:], next)
		}
		if cycle := findCycle(edges, append(path, next)); cycle != nil {
			return cycle
		}
	}
	return nil
}
