// Package rules reads YAML or JSON rule files into rules and lists for the engine, and runs their tests.
// It reports every problem that it finds at once, each with its position and what to write.
// Start at [Load] or [Parse], and then [Set.Test].
package rules

import (
	"cmp"
	_ "embed" // the schema is a file, so that editors can point to it

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
)

// Limits bounds what a rule file may hold.
type Limits struct {
	// FileBytes is the size past which a file is refused.
	FileBytes int
	// ListBytes is the size past which [ParseList] refuses JSON. It allows one entry for each 32 bytes of that.
	ListBytes int
	Pattern   pattern.Limits
}

// DefaultLimits returns files of 4 MiB, lists of 32 MiB and [pattern.DefaultLimits].
func DefaultLimits() Limits {
	return Limits{FileBytes: 4 << 20, ListBytes: 32 << 20, Pattern: pattern.DefaultLimits()}
}

// Options says what rules are checked against.
type Options struct {
	// Limits bounds files and patterns. A field left at zero takes its default.
	Limits Limits
	// Sources, if given, are the names that a rule's source may have.
	// Where there is only one, a rule may leave its source out, and gets that one.
	Sources []string
	// Partitions holds the partitioning of each partitioned source, by name. A rule on such a source must be keyed to fit it.
	Partitions map[string]engine.Partition
	// Times holds the time settings of sources, by name. A query on such a source can order only by its time field.
	Times map[string]engine.Time
	// Lists exist outside the files that are read. A file's own list of the same name wins.
	Lists []*engine.List
	// Rules exist outside the files that are read. The files' rules may read them, and must not break those that read theirs.
	// A file's own rule of the same id wins.
	Rules []engine.Rule
	// Review, if set, takes the place of the check of rules against one another. It is given those of Rules and of the files,
	// and returns what it finds by id. A Path uses the keys of a rule file.
	Review func(all []engine.Rule) (problems, warnings map[string][]pattern.Problem)
	// DefaultID, if set, is the id of a rule that has none.
	DefaultID string
}

func (l Limits) withDefaults() Limits {
	defaults := DefaultLimits()
	l.FileBytes = cmp.Or(l.FileBytes, defaults.FileBytes)
	l.ListBytes = cmp.Or(l.ListBytes, defaults.ListBytes)
	l.Pattern.Steps = cmp.Or(l.Pattern.Steps, defaults.Pattern.Steps)
	l.Pattern.Count = cmp.Or(l.Pattern.Count, defaults.Pattern.Count)
	return l
}

// Definition is a rule and where it is written.
type Definition struct {
	Rule engine.Rule
	File string
	Line int
	// Text is the rule as its author wrote it, comments included: a YAML or JSON document that [Parse] reads back to Rule,
	// given the lists and rules that it uses.
	// A rule that uses anchors of other rules, or stands in a YAML list in brackets, is reformatted.
	Text string
	// Warnings say what is allowed, but will surprise.
	Warnings []Problem

	tests []testCase
	// inExpressions are the warnings that compiling has found, before they are placed.
	inExpressions []pattern.Problem
	// checker keeps the parsed expressions alive, so that an engine need not parse them again.
	checker *cond.Compiler
}

// Set is what some rule files define, in the order of the files.
type Set struct {
	Rules []Definition
	// Lists does not include those of the [Options].
	Lists []ListDefinition

	// options are what the set was read with, and all has every rule that was known then. Its tests need them.
	options Options
	all     []engine.Rule
}

// Problem is one mistake in a file, or a warning about one. Its fields are File, Line, Column and Message.
// Line and Column count characters from 1, and are 0 for the file as a whole. Message gives the cause and what to write.
// Its String method returns file:line:column: message, with control characters escaped.
type Problem = yamlfile.Problem

// Problems is the error that loading returns: a slice of every [Problem], in the order of files and lines.
// It prints one problem a line.
type Problems = yamlfile.Problems

//go:embed schema.json
var schema string

// Schema returns the JSON Schema of a rule file's documents.
func Schema() []byte { return []byte(schema) }
