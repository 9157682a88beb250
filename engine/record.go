package engine

// Kind is what a record reports.
type Kind string

// The kinds of record.
const (
	// Match is a whole pattern.
	Match Kind = "match"
	// Timeout is an attempt whose last way to go on closed at a deadline.
	Timeout Kind = "timeout"
	// Late is an event behind the watermark.
	Late Kind = "late"
	// Invalid is a message that is not an event with a time.
	Invalid Kind = "invalid"
	// Overflow is state dropped at a limit.
	Overflow Kind = "overflow"
	// Resolved is the end of an alert that was firing.
	Resolved Kind = "resolved"
	// Stalled is a silence that has outlasted Time.StallAfter.
	Stalled Kind = "stalled"
	// Gap is input or state that was lost.
	Gap Kind = "gap"
	// Trace is something that happened to the key of [NewExplainer]. Its JSON has no id or kind, but a field what, which
	// names the effect. Those are for people to read, and a later release may tell more.
	Trace Kind = "trace"
)

// Record is one output.
type Record struct {
	Kind Kind
	// Name is the rule's id, or the source's name for a record that no rule made.
	Name string
	// JSON is the whole record, as one line without its line break. It belongs to the caller.
	JSON []byte
	// Shadow marks the record of a shadow rule, which must alert nobody.
	Shadow bool
	// Cause is the index, in its batch, of the message at which it became a record. It is 0 where no batch caused it.
	Cause int
}
