// Package record turns what operators find into records. An operator makes a typed [Result], which refers to its events.
// The [Reporter] puts results in order, and applies suppression and alerting. Last, an [Encoder] writes the JSON of
// those that are left.
//
// Package engine exports Record and Kind, so their exported fields and methods are promised.
package record

// Kind is what a record reports.
type Kind string

// The kinds of record. Package engine describes them.
const (
	KindMatch    Kind = "match"
	KindTimeout  Kind = "timeout"
	KindLate     Kind = "late"
	KindInvalid  Kind = "invalid"
	KindOverflow Kind = "overflow"
	KindResolved Kind = "resolved"
	KindReminder Kind = "reminder"
	KindStalled  Kind = "stalled"
	KindGap      Kind = "gap"
	KindTrace    Kind = "trace"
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
