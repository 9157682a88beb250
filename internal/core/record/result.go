package record

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/nfa"
)

// Result is something that may become a record.
type Result struct {
	Instant
	// Rule is nil if the result is about the source.
	Rule *Rule
	Key  string
	// Body is nil once the result has been withheld.
	Body Body
	// bytes is the logical size of the record of a match or a timeout, or 0 if it has not been measured.
	bytes int64
	// sequence orders results that are otherwise equal.
	sequence int
}

// Kind returns the kind of the result's record.
func (r *Result) Kind() Kind { return r.Body.kind() }

// Body is what a result reports. There is a type for each [Kind].
type Body interface {
	kind() Kind
	// identify adds what tells the record from others of its kind, rule and key to the encoder's identity.
	identify(*Encoder, *Result)
	// write writes the fields that follow those which all records have.
	write(*Encoder, *Result)
}

func (*Match) kind() Kind      { return KindMatch }
func (*Timeout) kind() Kind    { return KindTimeout }
func (*Resolved) kind() Kind   { return KindResolved }
func (*Reminder) kind() Kind   { return KindReminder }
func (*Overflow) kind() Kind   { return KindOverflow }
func (*Trace) kind() Kind      { return KindTrace }
func (*Late) kind() Kind       { return KindLate }
func (*Invalid) kind() Kind    { return KindInvalid }
func (*EvictedIDs) kind() Kind { return KindOverflow }
func (*Stalled) kind() Kind    { return KindStalled }
func (*Gap) kind() Kind        { return KindGap }

// Attempt is the events that the steps of a pattern have taken.
type Attempt = nfa.Attempt[*event.Event]

// Match is what a rule looks for. It has an Attempt, Rows, or a Window with its Values. The Values of a query's are its columns.
type Match struct {
	// Time is when it became a match. That is before the result's instant if a skip strategy held it back.
	Time    int64
	Attempt *Attempt
	Rows    *Rows
	Window  *Window
	Values  Values
	// Position is that of the event which a query's row is of or begins at, and Ordinal tells the rows of one pattern's match apart.
	Position uint64
	Ordinal  int
	// WaitingFor is as in a [Timeout]. Only a rule that alerts on timeouts sets it.
	WaitingFor []int
	// Event is the one that completed it, or nil. An error in emit is blamed on it.
	Event *event.Event
	// SuppressBy is the text that the match shares with those that it suppresses. It counts only if Suppressible is set.
	SuppressBy   string
	Suppressible bool
	// ResolvedWhileHeld says that the next result of its key ends its alert.
	ResolvedWhileHeld bool
	// Refreshes says that it is no match to report, and only brings the latest data of a key that is firing.
	Refreshes bool

	suppressed uint64 // how many matches were suppressed before it
	truncated  uint64 // counts the key's truncated matches in this minute, or is 0 for a whole match
	emitError  error
}

// Window is a window as it was when it was tested.
type Window struct {
	Start, End, Time int64
	Update           int
	// Position is that of the event that caused the test, or 0 for a deadline.
	Position uint64
}

// Values are what the names of a match's values, such as a window's aggregates, stand for.
type Values []event.Value

// Value implements cond.Values.
func (v Values) Value(index int) event.Value { return v[index] }

// Timeout is an attempt that ended at the result's time.
type Timeout struct {
	Attempt *Attempt
	// WaitingFor has the numbers of the steps that it lacked.
	WaitingFor []int
}

// Resolved asks to end the key's alert. It is withheld if the key is not firing.
type Resolved struct {
	Time   int64
	Reason Reason
	// WhileHeld says that the alert ended before its match could be reported, and ByWindow that the key's windows have ended it.
	WhileHeld, ByWindow bool

	alert *state.Alert // the reporter fills it in
}

// Reason is why an alert ended, as its record says.
type Reason string

// The reasons. Only the first says that the fault is over.
const (
	Recovered Reason = "recovered" // a test or an event has found so
	Expired   Reason = "expired"   // its window is gone, or nothing has resolved it in time
	Edited    Reason = "edited"
	Paused    Reason = "paused"
	Deleted   Reason = "deleted"
	Evicted   Reason = "evicted"  // the state budget has dropped it
	Unlisted  Reason = "unlisted" // its key has left the list of expected keys
)

// Reminder says that a key is still firing at the result's time.
type Reminder struct {
	since int64
	alert *state.Alert
}

// Overflow is state or records that a limit dropped.
type Overflow struct {
	Dropped uint64
	Limit   Limit
	// Position tells it from other overflows of the same time.
	Position uint64
	// MatchTime dates it if it is of matches that the end of the input has released, since that has no time.
	MatchTime int64
}

// Limit is the reason for an overflow.
type Limit string

// The limits.
const (
	AttemptLimit Limit = "attempts"
	StateLimit   Limit = "stateBytes"
	BurstLimit   Limit = "burstBytes" // drops timeouts
	MatchLimit   Limit = "matches"
)

// Trace is something that happened to the key that is being explained.
type Trace struct{ trace.Effect }
