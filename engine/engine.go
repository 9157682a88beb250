// Package engine turns rules, events and the passing of time into records.
//
// It does no I/O and reads no clock: its records are a function of the calls made to it, and do not depend on how
// messages are batched or on the number of workers. A message is scanned and routed by [Engine.Prepare], waits in a
// buffer until the watermark reaches it, and is offered to the rules by the worker that owns its key.
//
// Most programs need only [DefaultConfig], [New], [Engine.Process], and [Engine.Silence] or [Engine.End] to move time
// when no message does. The rest is for those that also:
//
//   - edit rules while they run: [Engine.Update], and Validate of a [Rule];
//   - survive a restart: [Engine.Snapshot], [Restore], [Engine.Gap];
//   - read on several goroutines, or from several files: [Engine.Prepare], [Engine.TimeOf], [Engine.EndFile];
//   - split a source among engines: [Partition], [Redistribute];
//   - show what is going on: [Engine.Status], [Engine.Inspect], [Engine.Steps], [NewExplainer].
package engine

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
)

// Engine matches the events of one source. One goroutine at a time may use it, except for Prepare, TimeOf and Reserve.
// It keeps no goroutine between calls, so there is nothing to close.
type Engine pipeline.Pipeline

func (e *Engine) pipeline() *pipeline.Pipeline { return (*pipeline.Pipeline)(e) }

// New returns an engine with no state.
func New(config Config) (*Engine, error) {
	p, err := pipeline.New(config)
	return (*Engine)(p), err
}

// NewExplainer returns an engine that runs config's first rule, with the rules that it reads, but returns only its records of one
// key, and among them [Trace] records of what each event and deadline did. key has a text for each part of the rule's key.
func NewExplainer(config Config, key []string) (*Engine, error) {
	p, err := pipeline.NewExplainer(config, key, nil)
	return (*Engine)(p), err
}

// Process prepares and applies messages.
func (e *Engine) Process(messages []Message) ([]Record, error) { return e.Apply(e.Prepare(messages)) }

// Batch is messages that have been scanned and routed, and wait for [Engine.Apply].
type Batch struct{ prepared plan.Prepared }

// Prepare scans messages and finds their times and keys, which is most of the work that an event causes.
// It can run on any number of goroutines, also while the engine does something else.
// The messages must stay unchanged until [Engine.Apply] returns. Batches of a few thousand are the most efficient.
func (e *Engine) Prepare(messages []Message) *Batch {
	return &Batch{*e.pipeline().Plan().Prepare(messages)}
}

// Apply takes the next batch of the input, and returns the records that it causes.
// Its only error is [ErrBufferFull], after which the engine is of no more use.
func (e *Engine) Apply(b *Batch) ([]Record, error) { return e.pipeline().Apply(&b.prepared) }

// TimeOf returns a message's event time, or false if it is invalid. Like Prepare, it can run at any time.
func (e *Engine) TimeOf(m Message) (time.Time, bool) {
	current := e.pipeline().Plan()
	if at, ok := current.TimeOf(&m, new(current.Years())); ok {
		return nanos.Time(at), true
	}
	return time.Time{}, false
}

// Update changes the settings between two messages, and returns the records that this causes: of deadlines that are
// now overdue, and of alerts whose rule has lost its state. Buffered events are matched under the new rules.
// A rule keeps its state unless its ResetReason gives a reason. Source, Files, FixedRules and Workers stay as they are.
// After an error nothing has changed. The engine keeps config's slices, so they must not be changed afterwards.
func (e *Engine) Update(config Config) ([]Record, error) { return e.pipeline().Update(config) }

// Silence says that the input has been confirmed silent for total since its last message, which after Time.Idle
// moves the watermark. Calling it once with the largest total gives the same records as calling it often.
func (e *Engine) Silence(total time.Duration) []Record { return e.pipeline().Silence(total) }

// EndFile says that the file at an index of Config.Files has ended while others go on, so that it no longer holds the watermark back.
func (e *Engine) EndFile(file int) []Record { return e.pipeline().EndFile(file) }

// End says that no event will follow. Every deadline passes.
func (e *Engine) End() []Record { return e.pipeline().End() }

// EndAtLastEvent says that the input was cut off. Time stops at the newest event, and later deadlines do not pass.
func (e *Engine) EndAtLastEvent() []Record { return e.pipeline().EndAtLastEvent() }

// EndAt is EndAtLastEvent for an input that is known to have had no further event until t.
// Time stops there, or at the newest event if that is later.
func (e *Engine) EndAt(t time.Time) []Record { return e.pipeline().EndAt(t) }

// Gap returns the record with which a program reports that it has lost the input from position first to last, or the
// state made of it. The same arguments give the same id. It changes nothing in the engine.
func (e *Engine) Gap(reason string, first, last uint64) Record {
	return e.pipeline().Notice(&record.Gap{Reason: reason, First: first, Last: last})
}

// Watermark returns the time up to which all events have been matched, or the zero time before any has.
func (e *Engine) Watermark() time.Time { return e.pipeline().Watermark() }

// Status returns the engine's figures.
func (e *Engine) Status() Status { return e.pipeline().Status() }

// Inspect returns what a rule keeps for a key, which has a text for each part of the rule's key.
func (e *Engine) Inspect(ruleID string, key []string) (KeyState, error) {
	return e.pipeline().Inspect(ruleID, key)
}

// Steps returns the figures of a pattern rule's steps, or nil. It visits each of the rule's attempts.
func (e *Engine) Steps(ruleID string) []StepStatus { return e.pipeline().Steps(ruleID) }

// Fields returns the names of the top-level fields that the rules and the settings read or redact, sorted.
// A program that makes events from another format can tell by them which of its columns matter, and how they are spelled.
func (e *Engine) Fields() []string { return e.pipeline().Fields() }

// Snapshot marks the present state, which takes little time however large it is. It holds all of the state if whole
// is set or it is the first, and else what has changed since the last snapshot or [Restore].
// If an image is lost before it is stored, ask for a whole one next.
func (e *Engine) Snapshot(whole bool) *Snapshot { return e.pipeline().Snapshot(whole) }

// Reserve allocates what the next snapshot needs if it is whole, so that taking it does not wait for the collector.
// It changes no result, and is worth calling only with very many keys. Like Prepare, it can run at any time.
func (e *Engine) Reserve() { e.pipeline().Reserve() }

// Restore returns an engine in the state of the last image. The images are a whole one and those that followed it.
// config must be what the engine had then, apart from Workers. Its counters start anew.
// Images carry no checksum: most damage is an error, but it is for their store to detect all.
func Restore(config Config, images ...Image) (*Engine, error) {
	p, err := pipeline.Restore(config, images...)
	return (*Engine)(p), err
}

// Redistribute moves the state of a source's engines into new ones, one for each of configs, and so changes how the
// source is partitioned. partitionOf returns the index in configs for a text of their Partition.By.
//
// The old engines must have the rules of configs, and have been given all their messages up to one position of the
// source and none after it. They are of no more use afterwards. They are first brought up to the latest of their
// watermarks, and the records of that are returned.
func Redistribute(old []*Engine, configs []Config, partitionOf func(by string) int) (moved []*Engine, records []Record, err error) {
	var from []*pipeline.Pipeline
	for _, e := range old {
		from = append(from, e.pipeline())
	}
	to, records, err := pipeline.Redistribute(from, configs, partitionOf)
	for _, p := range to {
		moved = append(moved, (*Engine)(p))
	}
	return moved, records, err
}
