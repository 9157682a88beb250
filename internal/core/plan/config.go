package plan

import (
	"math"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// Config sets up an engine. Start from [DefaultConfig].
type Config struct {
	// Source names the input in records and their ids.
	Source string
	// Created is a stream's creation time. It keeps record ids apart from those of an earlier stream with the same name.
	Created time.Time
	// Files names the input's files, if it is files. Each file is a lane, and their messages' stamps do not hold the watermark back.
	Files []string
	// Rules each have an id of their own. Their order does not matter.
	Rules []rule.Rule
	// RulesElsewhere has ids of rules that read other sources. One that an update takes away has moved, so its alerts end as edited, not deleted.
	RulesElsewhere []string
	// Lists are the lists and lookup tables that rules may name.
	Lists []*rule.List
	// FixedRules promises that Engine.Update will not be called, so that events which none of them can use need not be buffered.
	FixedRules bool
	// Input says how messages are read.
	Input Input
	// Time says how events are put in order.
	Time Time
	// Partition is set if the input is one part of a source.
	Partition Partition
	// Dedupe drops a producer's retries.
	Dedupe Dedupe
	// Redact names fields, with dots between their keys, that rules can read but that records and errors do not show.
	// _subject, _headers and _headers.NAME name those parts of a message.
	Redact []string
	// Limits bounds memory.
	Limits Limits
	// Workers is how many goroutines match at once. Zero means one for each core. Records do not depend on it.
	Workers int

	entries cond.Entries
}

// WithEntries returns settings under which entries lie over the lists. An update keeps those that the engine has.
func WithEntries(c Config, entries cond.Entries) Config {
	c.entries = entries
	return c
}

// EntriesOf returns what [WithEntries] has set.
func EntriesOf(c Config) cond.Entries { return c.entries }

// DefaultConfig returns the settings of a source named events, with no rules.
func DefaultConfig() Config {
	return Config{
		Source: "events",
		Time:   Time{Mode: EventTime, OutOfOrderness: time.Second, Idle: time.Second, MaxFuture: time.Hour},
		Limits: Limits{
			EventBytes: 1 << 20, EventDepth: 64, Attempts: 10_000, BufferBytes: 256 << 20, StateBytes: 2 << 30, BurstBytes: 16 << 20,
			Pattern: pattern.DefaultLimits(),
		},
	}
}

// Forever is the duration that never ends: `inf` for Time.OutOfOrderness, `off` for Time.Idle and Time.MaxFuture.
const Forever time.Duration = math.MaxInt64

// TimeMode says where an event's time comes from.
type TimeMode string

// The time modes.
const (
	// EventTime reads the time from the event.
	EventTime TimeMode = "event"
	// IngestionTime uses the message's Stamp.
	IngestionTime TimeMode = "ingestion"
)

// Time says how events get their time and how long they wait for each other.
type Time struct {
	Mode TimeMode
	// Field is a field or an expression. Empty means the first of timestamp, ts, time and @timestamp that the event has,
	// or else its header ce-time.
	Field string
	// Unit is s, ms, us or ns, for times that are numbers. Empty tells it by the number's size.
	Unit string
	// Format is a Go layout. Empty means RFC 3339 and its usual cousins.
	Format string
	// Zone is the IANA zone of times that name none. Empty means UTC.
	Zone string
	// Year is that of the first stamp in Config.Files that has none. Later ones take the year that puts them nearest to the
	// one before. On a stream it is not needed: they take the year that puts them nearest to their message's Stamp.
	Year int
	// OutOfOrderness is how far behind the newest event another may be without being late.
	OutOfOrderness time.Duration
	// Idle is the silence after which time moves by itself, and after which a lane stops holding time back.
	Idle time.Duration
	// StallAfter is the silence after which time stops, with a stalled record. Zero means never.
	StallAfter time.Duration
	// MaxFuture is how far ahead of its Stamp an event may be without being invalid.
	MaxFuture time.Duration
	// Lanes are subject filters that each keep their own newest time.
	Lanes []string
}

// Limits bounds what an engine accepts and keeps.
type Limits struct {
	// EventBytes is the size past which an event is invalid. The default is 1 MiB.
	EventBytes int
	// EventDepth is the nesting past which an event is invalid. The default is 64.
	EventDepth int
	// Attempts is the most for one rule and key; past it the oldest go, with an overflow record. The default is 10,000.
	Attempts int
	// BufferBytes bounds the events that wait for the watermark; past it a stream gives up the events
	// dated furthest ahead, and then the watermark is forced forward. The default is 256 MiB.
	BufferBytes int64
	// StateBytes bounds the logical size of everything that is kept, of which the buffer may take half. Past it the
	// oldest state of the largest rule goes, with overflow records. The default is 2 GiB.
	StateBytes int64
	// BurstBytes bounds the records of one rule and key in one minute of event time. Past it, timeouts are summed into an
	// overflow record, and matches are truncated. The default is 16 MiB. Zero means no limit.
	BurstBytes int64
	// Pattern bounds each rule's steps and counts.
	Pattern pattern.Limits
}

// Dedupe drops and counts an event whose id was in an earlier one. The zero value drops nothing.
type Dedupe struct {
	// By is the expression that gives an event's id. An event without one is never dropped.
	By string
	// For is how long an id is remembered: until the watermark is this far past its first event.
	For time.Duration
}

// Validate returns every problem with the settings. A problem's Path is by or for.
func (d Dedupe) Validate() []pattern.Problem {
	_, problems := d.compile(cond.NewChecker())
	return problems
}

func (d Dedupe) compile(compiler *cond.Compiler) (*cond.Expr, []pattern.Problem) {
	if d == (Dedupe{}) {
		return nil, nil
	}
	by, problems := rule.CompileBy(d.By, compiler, "an id cannot come from a list or a lookup table")
	if d.For <= 0 {
		problems = append(problems, pattern.Problem{Path: []string{"for"}, Message: "say how long an id is remembered, as in for: 10m"})
	}
	return by, problems
}
