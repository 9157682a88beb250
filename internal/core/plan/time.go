package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/subject"
	"github.com/cepd/cepd/pattern"
)

// Validate returns every problem with the settings. A problem's Path uses the keys of the configuration file.
func (t Time) Validate() []pattern.Problem {
	schema := event.NewSchema()
	_, problems := compileTime(t, schema, cond.NewCompiler(schema))
	return problems
}

// timeExtractor finds an event's time and lane. It is immutable.
type timeExtractor struct {
	Time
	named      []*event.Field // the first that the event has gives its time
	attribute  *event.Field   // a CloudEvent's time, which beats an extension such as timestamp; nil if Field is set
	expression *cond.Expr     // used if the event has none of the named fields
	reader     *event.TimeReader
	missing    error
	secret     bool // an error must not quote the value
}

var usualTimeFields = []string{"timestamp", "ts", "time", "@timestamp"}

var errNoTimeInText = errors.New("no time: a line of text has only the field message; " +
	"name a group ts in parse (--parse), or take the time of its arrival with time.mode: ingestion (--time-mode ingestion)")

// TimeFields returns the fields of which the first that an event has is its time.
func TimeFields(t Time) []string {
	switch {
	case t.Field == "" && t.Mode != IngestionTime:
		return usualTimeFields
	case t.Field != "" && rule.IsWord(t.Field, "_@$#:. -"):
		return []string{t.Field}
	}
	return nil
}

func compileTime(t Time, schema *event.Schema, compiler *cond.Compiler) (*timeExtractor, []pattern.Problem) {
	var problems []pattern.Problem
	check := func(err error, path ...string) {
		if err != nil {
			problems = append(problems, pattern.Problem{Path: path, Message: err.Error()})
		}
	}
	compiled := &timeExtractor{Time: t}
	if t.Mode != EventTime && t.Mode != IngestionTime {
		check(errors.New("write event or ingestion"), "mode")
	}
	check(compiled.compileField(schema, compiler), "field")
	_, err := event.NewTimeReader(t.Unit, "", "")
	check(err, "unit")
	_, err = event.NewTimeReader("", t.Format, "")
	check(err, "format")
	_, err = event.NewTimeReader("", "", t.Zone)
	check(err, "zone")
	if t.Year != 0 && (t.Year < 1970 || t.Year > 2200) {
		check(errors.New("write a year from 1970 to 2200"), "year")
	}
	for _, setting := range []struct {
		key   string
		value time.Duration
	}{{"outOfOrderness", t.OutOfOrderness}, {"idle", t.Idle}, {"stallAfter", t.StallAfter}, {"maxFuture", t.MaxFuture}} {
		if setting.value < 0 {
			check(errors.New("a duration cannot be negative"), setting.key)
		}
	}
	if t.StallAfter > 0 && t.Idle == Forever {
		check(errors.New("with idle off, time never moves in a silence; remove stallAfter, or set idle"), "stallAfter")
	}
	for i, lane := range t.Lanes {
		check(subject.CheckFilter(lane), "lanes", strconv.Itoa(i))
	}
	if len(problems) == 0 {
		compiled.reader, err = event.NewTimeReader(t.Unit, t.Format, t.Zone)
		check(err, "format")
	}
	return compiled, problems
}

func (t *timeExtractor) compileField(schema *event.Schema, compiler *cond.Compiler) error {
	if t.Field == "" {
		t.missing = fmt.Errorf("no time: the event has none of %s; name its field with --time-field", strings.Join(usualTimeFields, ", "))
		for _, name := range usualTimeFields {
			t.named = append(t.named, schema.Field(name))
		}
		t.attribute = schema.Field("time")
		return nil
	}
	t.missing = fmt.Errorf("no time: the event has no %s", t.Field)
	// Names such as @timestamp and event-time are fields to people, though not to the expression language.
	if rule.IsWord(t.Field, "_@$#:. -") {
		t.named = append(t.named, schema.Field(t.Field))
	}
	if rule.IsWord(t.Field, "_") && t.Field != "_subject" {
		return nil
	}
	expression, problems := compiler.Compile(t.Field, cond.Scope{})
	switch {
	case len(problems) == 0 && len(expression.Lists()) > 0:
		return errors.New("the time cannot come from a list or a lookup table")
	case len(problems) == 0 && expression.ReadsFeatures():
		return errors.New("the time cannot come from a feature")
	case len(problems) == 0:
		t.expression = expression
	case len(t.named) == 0:
		return errors.New(problems[0].Message)
	case strings.Contains(t.Field, "."): // such as _source.@timestamp
		t.named = append(t.named, schema.Field(strings.Split(t.Field, ".")...))
	}
	return nil
}

func (t *timeExtractor) fields() []*event.Field {
	switch {
	case t.Mode == IngestionTime:
		return nil
	case t.expression == nil:
		return t.named
	default:
		return append(t.named[:len(t.named):len(t.named)], t.expression.Fields()...)
	}
}

func (t *timeExtractor) reads(secrets redact.Paths) bool {
	return slices.ContainsFunc(t.named, func(f *event.Field) bool { return secrets.Touch(f.String()) }) ||
		t.expression != nil && secrets.ReadBy(t.expression)
}

// timeOf returns the time of p.env.Event, which arrived at stamp.
func (p *preparer) timeOf(m *Message, stamp int64) (event.Reading, error) {
	t := p.time
	if t.Mode == IngestionTime {
		if stamp == buffer.NoStamp {
			return event.Reading{}, errors.New("no time: the message has no stamp")
		}
		return event.Reading{Time: stamp}, nil
	}
	value, err := t.find(&p.env, m)
	if err != nil {
		return event.Reading{}, err
	}
	var at event.Reading
	y, yearless := t.reader.ReadYearless(value)
	if yearless {
		at, err = p.years.read(y, &p.Config, m.File, stamp)
	} else {
		at, err = t.reader.Read(value)
	}
	if err != nil && t.secret && !errors.Is(err, errNoYear) {
		return event.Reading{}, errors.New("bad time: the value, which is redacted, is not a time; check --time-unit and --time-format")
	}
	if err != nil {
		return event.Reading{}, fmt.Errorf("bad time: %w", err)
	}
	if at.Time > stamp && stamp != buffer.NoStamp && at.Time-stamp > int64(t.MaxFuture) {
		advice := "mend the clock"
		if yearless && len(p.Config.Files) > 0 {
			advice = "check time.year (--time-year) and time.zone (--time-zone)"
		} else if yearless {
			advice = "check time.zone (--time-zone)"
		}
		return event.Reading{}, fmt.Errorf("bad time: %s is over %v ahead of its arrival; %s, or raise --max-future",
			event.AppendTime(nil, at.Time), t.MaxFuture, advice)
	}
	return at, nil
}

func (t *timeExtractor) find(env *cond.Env, m *Message) (event.Value, error) {
	for _, field := range t.named {
		value := env.Event.Get(field)
		if value.Kind == event.Nil {
			continue
		}
		if t.attribute != nil && field != t.attribute {
			if own := env.Event.Get(t.attribute); own.Kind != event.Nil && isStructuredCloudEvent(m) {
				return own, nil
			}
		}
		return value, nil
	}
	if header := cloudEventHeader(m, "time"); t.Field == "" && header != "" {
		return event.StringValue(header), nil
	}
	if t.expression == nil {
		return event.Value{}, t.missing
	}
	value, err := t.expression.Value(env)
	switch {
	case err != nil:
		return value, fmt.Errorf("bad time: %w", err)
	case value.Kind == event.Nil:
		return value, t.missing
	}
	return value, nil
}

// laneOf returns the first lane whose filter the subject meets. All other subjects share one extra lane.
func (t *timeExtractor) laneOf(name string) int {
	for i, filter := range t.Lanes {
		if subject.Matches(filter, name) {
			return i
		}
	}
	return len(t.Lanes)
}
