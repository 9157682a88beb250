package engine

import (
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/stage"
)

// Each of these types has its fields and methods documented where it is defined.
type (
	// Config sets up an Engine. Start from [DefaultConfig].
	Config = plan.Config
	// Input says how a message becomes an event.
	Input = plan.Input
	// Time says how events get their time and how long they wait for each other.
	Time = plan.Time
	// TimeMode says where an event's time comes from.
	TimeMode = plan.TimeMode
	// Limits bounds what an Engine accepts and keeps.
	Limits = plan.Limits
	// Dedupe drops and counts an event whose id was in an earlier one.
	Dedupe = plan.Dedupe
	// Partition says that the engine gets only one part of a source.
	Partition = plan.Partition
	// Message is one item of input: an event, or something that should have been one.
	Message = plan.Message

	// Rule is a pattern, a window or a feature, the events that it is offered and what its records carry.
	Rule = rule.Rule
	// Window says which of a key's events are aggregated together.
	Window = rule.Window
	// Span is how far a feature or an aggregate looks back.
	Span = rule.Span
	// Suppress holds back a match that follows another too closely.
	Suppress = rule.Suppress
	// Output is an expression with a name.
	Output = rule.Output
	// List is a set of values or a lookup table that rules can name.
	List = rule.List

	// Record is one output.
	Record = record.Record
	// Kind is what a record reports.
	Kind = record.Kind

	// Status is an engine's figures.
	Status = pipeline.Status
	// RuleStatus is one rule's health.
	RuleStatus = stage.RuleStatus
	// BusyKey is a key with many recent events.
	BusyKey = stage.BusyKey
	// StepStatus is the figures of one step that takes events.
	StepStatus = operator.StepStatus
	// KeyState is what a rule keeps for one key.
	KeyState = operator.KeyState
	// OpenAttempt is an attempt and what it waits for.
	OpenAttempt = operator.OpenAttempt
	// Wait is one way in which an attempt can go on.
	Wait = operator.Wait
	// OpenWindow is a key's window.
	OpenWindow = operator.OpenWindow

	// Snapshot is an engine's state at one moment, which its Encode makes an Image of.
	Snapshot = pipeline.Snapshot
	// Image is an engine's state, or what has changed in it since the image before, as bytes to store.
	Image = pipeline.Image
)

// The kinds of record.
const (
	// Match is a whole pattern, or a window that passes its rule's test.
	Match = record.KindMatch
	// Timeout is an attempt whose last way to go on closed at a deadline.
	Timeout = record.KindTimeout
	// Late is an event behind the watermark.
	Late = record.KindLate
	// Invalid is a message that is not an event with a time.
	Invalid = record.KindInvalid
	// Overflow is state dropped at a limit.
	Overflow = record.KindOverflow
	// Resolved is the end of an alert that was firing.
	Resolved = record.KindResolved
	// Reminder says that an alert is still firing.
	Reminder = record.KindReminder
	// Stalled is a silence that has outlasted Time.StallAfter.
	Stalled = record.KindStalled
	// Gap is input or state that was lost.
	Gap = record.KindGap
	// Trace is something that happened to the key of [NewExplainer]. Its JSON has no id or kind, but a field what, which
	// names the effect. Those are for people to read, and a later release may tell more.
	Trace = record.KindTrace
)

const (
	// EventTime reads an event's time from the event.
	EventTime = plan.EventTime
	// IngestionTime uses the message's Stamp.
	IngestionTime = plan.IngestionTime
	// Forever is the duration that never ends: `inf` for Time.OutOfOrderness, `off` for Time.Idle and Time.MaxFuture.
	Forever = plan.Forever
)

var (
	// ErrBufferFull means that an input to be sorted as a whole does not fit in Limits.BufferBytes.
	ErrBufferFull = pipeline.ErrBufferFull
	// ErrNewerFormat means that an image was made by a later release.
	ErrNewerFormat = pipeline.ErrNewerFormat
)

// DefaultConfig returns the settings of a source named events, with no rules.
func DefaultConfig() Config { return plan.DefaultConfig() }

// NewList makes a list of a JSON array, or a lookup table of a JSON object.
// Its name is 1 to 64 of the characters A-Z, a-z, 0-9, _ and -.
func NewList(name string, values []byte) (*List, error) { return rule.NewList(name, values) }
