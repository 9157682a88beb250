package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/subject"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
)

// plainName keeps a name fit to be a token of a subject.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (r fileReader) sources(v yamlfile.Value) {
	sources := readNamed(v, "source", r.source, func(s Source) string { return s.Name })
	if len(sources) > 0 {
		r.config.Sources = sources
	}
}

func (r fileReader) source(v yamlfile.Value) Source {
	defaults := defaultSource()
	s := Source{Time: defaults.Time}
	fields := keys{
		"name":       r.checked(&s.Name, checkName),
		"stream":     r.checked(&s.Stream, checkStreamName),
		"create":     r.scalar(func(text string) error { return readBool(&s.Create, text) }),
		"start":      r.sourceSetting(&s, startSetting),
		"format":     r.sourceSetting(&s, formatSetting),
		"parse":      r.sourceSetting(&s, parseSetting),
		"eventsAt":   r.sourceSetting(&s, eventsAtSetting),
		"time":       func(v yamlfile.Value) { r.time(v, &s) },
		"subjects":   r.list(&s.Subjects, "subject", checkSubject),
		"dedupe":     func(v yamlfile.Value) { s.Dedupe = r.dedupe(v) },
		"redact":     r.list(&s.Redact, "field", checkFieldPath),
		"partitions": func(v yamlfile.Value) { s.Partitions = r.partitions(v) },
	}.section(v, "`- name: events` with `subjects: [events.>]` below it")

	if !yamlfile.Has(fields, "name") && !v.Faulty() {
		s.Name = defaults.Name
	}
	switch {
	case yamlfile.Has(fields, "subjects") || s.Name == "":
	case !yamlfile.Has(fields, "stream") && s.Name == defaults.Name:
		s.Subjects, s.Default = defaults.Subjects, true
	case !yamlfile.Has(fields, "stream"):
		v.Report("the source reads nothing; add `subjects: [SUBJECT]` or `stream: NAME`")
	case s.Create:
		require(fields, "create", "subjects")
	}
	parse, parses := yamlfile.Find(fields, "parse")
	if format, given := yamlfile.Find(fields, "format"); given && parses {
		r.scalar(func(text string) error {
			if err := checkFormat(text); err != nil {
				parse.Report("parse: %v", err)
			}
			return nil
		})(format)
	}
	if partitions, given := yamlfile.Find(fields, "partitions"); given {
		checkToken(partitions, s)
	}
	return s
}

func (r fileReader) time(v yamlfile.Value, s *Source) {
	readers := keys{"lanes": r.list(&s.Time.Lanes, "subject", checkSubject)}
	for _, setting := range timeSettings {
		readers[setting.key] = r.sourceSetting(s, setting)
	}
	// The values that stallAfter may have depend on idle, so read it last.
	readStall := readers["stallAfter"]
	readers["stallAfter"] = func(yamlfile.Value) {}
	fields := readers.section(v, "`time: {field: ts, outOfOrderness: 2s}`")
	if stall, given := yamlfile.Find(fields, "stallAfter"); given {
		readStall(stall)
	}
}

func (r fileReader) sourceSetting(source *Source, s Setting) func(yamlfile.Value) {
	get := yamlfile.Value.Text
	if s.key == "field" {
		get = yamlfile.Value.Expression
	}
	return r.scalarOf(get, func(text string) error { return s.applyToSource(source, text) })
}

func (r fileReader) dedupe(v yamlfile.Value) engine.Dedupe {
	const example = "`dedupe: {by: id, for: 10m}`"
	var d engine.Dedupe
	fields := keys{
		"by":  r.expression(&d.By, func(text string) []pattern.Problem { return engine.Dedupe{By: text, For: time.Second}.Validate() }),
		"for": r.positiveDuration(&d.For),
	}.section(v, example)
	if len(fields) < 2 && !v.Faulty() {
		v.Report("dedupe needs an event's id and how long it is remembered, as in %s", example)
	}
	return d
}

func (r fileReader) partitions(v yamlfile.Value) Partitions {
	const example = "`partitions: {count: 16, token: 2, by: card}`"
	const mostPartitions, mostTokens = 1024, 16
	var p Partitions
	fields := keys{
		"count": r.number(&p.Count, 1, mostPartitions),
		"token": r.number(&p.Token, 1, mostTokens),
		"by":    r.expression(&p.By, func(text string) []pattern.Problem { return engine.Partition{By: text, Token: 1}.Validate() }),
	}.section(v, example)
	if len(fields) < 3 && !v.Faulty() {
		v.Report("partitions needs how many there are, which token of the subject decides, and the field that it carries, as in %s", example)
	}
	return p
}

// checkToken refuses a token that no event of one of the source's subjects could have.
func checkToken(partitions yamlfile.Value, s Source) {
	for _, filter := range s.Subjects {
		if tokens := strings.Split(filter, "."); len(tokens) < s.Partitions.Token && tokens[len(tokens)-1] != ">" {
			partitions.Report("the subject %s has no token %d; count the words between its dots from 1", filter, s.Partitions.Token)
		}
	}
}

// checkFieldPath refuses what looks like a wildcard or an index, since such a path would redact nothing.
func checkFieldPath(text string) error {
	if slices.Contains(strings.Split(text, "."), "") || strings.ContainsAny(text, "*[],") {
		return errors.New("write a field with dots between its keys, as in card.number, and several in a list; " +
			"a path passes through arrays, and hides all that lies below it")
	}
	return nil
}

func checkName(text string) error {
	if len(text) > 64 || !plainName.MatchString(text) {
		return errors.New("write 1 to 64 of the characters A-Z, a-z, 0-9, _ and -")
	}
	return nil
}

func checkStreamName(text string) error {
	if len(text) > 255 || strings.ContainsAny(text, `.*>/\`) || strings.ContainsFunc(text, isBlankOrControl) {
		return errors.New(`write a stream's name, which has at most 255 characters and no space . * > / or \; a subject goes under subjects`)
	}
	return nil
}

func checkSubject(text string) error {
	// NATS closes a connection whose protocol line passes 4,096 bytes.
	const longestSubject = 1024
	if len(text) > longestSubject {
		return errors.New("the subject is over 1024 bytes; shorten it")
	}
	if err := subject.CheckFilter(text); err != nil {
		return err
	}
	// NATS takes events* for a word like any other, so it would match nothing that its author meant.
	for token := range strings.SplitSeq(text, ".") {
		if len(token) > 1 && strings.ContainsAny(token, "*>") {
			return errors.New("a wildcard is a word of its own, as in events.* or events.>; several subjects go in a list")
		}
	}
	return nil
}

func isBlankOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
