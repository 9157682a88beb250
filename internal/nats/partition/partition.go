// Package partition is the arithmetic of a partitioned source: what its units are called, which of them gets a
// subject or a key, and how their figures add up to the source's.
package partition

import (
	"fmt"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/subject"
)

// separator is in no source's name, and is allowed in subjects, keys of buckets and names of files.
const separator = "="

// Units returns the names of a source's units, by partition. A source without partitions has one unit, with the source's name.
func Units(source string, p config.Partitions) []string {
	if p.Count == 0 {
		return []string{source}
	}
	names := make([]string, p.Count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%s%dof%d", source, separator, i, p.Count)
	}
	return names
}

// Handover returns the name under which the records of a change of a source's partitions are committed.
func Handover(source string) string { return source + separator + "handover" }

// Source returns the name of a unit's source.
func Source(unit string) string {
	source, _, _ := strings.Cut(unit, separator)
	return source
}

// OfToken returns the partition that NATS's partition() transform gives a token.
func OfToken(p config.Partitions, token string) int { return subject.Partition(token, p.Count) }

// OfSubject returns the partition of a subject. A subject with too few tokens goes to the first partition, which reports it as invalid.
func OfSubject(p config.Partitions, name string) int { return OfToken(p, subject.Token(name, p.Token)) }

// OfKey returns the partition that keeps a key of a rule. others must include the rules that it reads with from.
func OfKey(p config.Partitions, rule engine.Rule, key []string, others ...engine.Rule) int {
	if p.Count == 0 {
		return 0
	}
	if at := plan.PartInKey(p.Part(0), rule, others); 0 <= at && at < len(key) {
		return OfToken(p, key[at])
	}
	return 0
}

// Describe puts the settings in words.
func Describe(p config.Partitions) string {
	if p.Count == 0 {
		return "no partitions"
	}
	return fmt.Sprintf("partitions {count: %d, token: %d, by: %s}", p.Count, p.Token, p.By)
}
