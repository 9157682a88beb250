package daemon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/rules"
)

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
	subjects := natsio.SourceSubjects(producer.Source)
	for _, rule := range producer.Rules {
		subjects = append(subjects, natsio.RecordSubject("*", rule.ID))
	}
	var names []string
	for _, s := range sources {
		reads := func(filter string) bool { return natsio.Overlaps(subjects, filter) }
		if natsio.ReadsRecords(s) && (len(s.Subjects) == 0 || slices.ContainsFunc(s.Subjects, reads)) {
			names = append(names, s.Name)
		}
	}
	return names
}

// findCycle returns a cycle that can be reached by going on along the path, or nil.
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
