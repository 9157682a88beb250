package journal

import (
	"context"
	"errors"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

var (
	// ErrFenceMoved is how an [Output] refuses a write whose fence is not the sequence of the last commit.
	ErrFenceMoved = errors.New("the last commit has changed")
	// ErrInterrupted is the error of a journal after [Journal.Interrupt].
	ErrInterrupted = pipeline.ErrInterrupted
	// ErrNoObject means that an [ObjectStore] does not hold an object intact.
	ErrNoObject = errors.New("it is not in the object store")
)

// Source is the stream of a unit's messages, as recovery needs it.
type Source interface {
	// Contains reports whether the cursor belongs to this stream, and not to an earlier one.
	Contains(Cursor) bool
	// Start returns where the source's settings say to begin.
	Start(context.Context) (Cursor, error)
	// Follow returns where to go on from a cursor of an earlier stream: at the same position and epoch if this stream
	// is a copy of that one, and otherwise at its first message, in the next epoch.
	Follow(ctx context.Context, old Cursor) (Cursor, error)
	// Reread hands visit, in batches, what the stream still has of the messages between two cursors.
	Reread(ctx context.Context, from, to Cursor, visit func([]engine.Message) error) error
}

// Past is what a unit's stream and its output still hold, as a warm-up needs it.
type Past interface {
	// Locate finds the messages up to a cursor that were stored at most lookback before the watermark there.
	// If the watermark is zero, the cursor's own message stands for it.
	Locate(ctx context.Context, end Cursor, watermark time.Time, lookback time.Duration) (Extent, error)
	// Read hands visit the unit's messages and the losses after a cursor, up to and including the position end.
	Read(ctx context.Context, from Cursor, end uint64, visit func(Arrival) error) error
	// Advances returns, in order, what the late records say of the messages that were stored from a time on.
	Advances(ctx context.Context, since time.Time) ([]pipeline.Advance, error)
}

// Extent is a stretch of a source's stream, with all its partitions.
type Extent struct {
	pipeline.Past
	// From is before its first message.
	From     Cursor
	Messages uint64
}

// Reader delivers each message after some cursor once and in order.
type Reader interface {
	// Run reads until ctx ends or the stream is gone.
	Run(context.Context) error
	// Next waits for what Run has read.
	Next(context.Context) (Arrival, error)
}

// Arrival is some messages, a silence, or a loss.
type Arrival struct {
	Messages []engine.Message
	// Silence is how long the reader has seen the stream silent since its last message.
	Silence time.Duration
	// Passed comes with a silence, and is the new value of [Cursor.Passed].
	Passed uint64
	Loss   *Loss
}

// Loss is input that is gone, and where reading goes on.
type Loss struct {
	Gap
	Next Cursor
}

// Output stores one unit's records and commits, each at a growing sequence. Other units may share the sequences.
//
// Every write names a fence: the sequence of the last commit, or 0 if there is none. With any other fence it fails
// with ErrFenceMoved. After any other error the write may have been stored, or may still be,
// whole or as some records from its start.
type Output interface {
	// String says where the commits are, for error messages.
	String() string
	// Limits may change between calls.
	Limits() Limits
	// LastCommit returns the newest commit and its sequence, which is 0 if there is none.
	LastCommit(context.Context) (commit []byte, sequence uint64, err error)
	// WriteBatch stores the records and then the commit, and returns the commit's sequence.
	// It must not keep the slice of records.
	WriteBatch(ctx context.Context, fence uint64, records []Labelled, commit []byte) (sequence uint64, err error)
	// WriteRecord stores one record, with no commit.
	WriteRecord(ctx context.Context, fence uint64, record Labelled) (sequence uint64, err error)
	// Labels visits the labels of the records from the sequence first up to, but not including, end.
	Labels(ctx context.Context, first, end uint64, visit func(label string)) error
}

// Labelled is a record, and a label that is stored with it unless it is empty.
type Labelled struct {
	engine.Record
	Label string
}

// Limits say how an [Output] is to be written to.
type Limits struct {
	// BatchRecords and BatchBytes bound the records of one batch, and CommitBytes its commit.
	BatchRecords, BatchBytes, CommitBytes int
	// Unbatched is how many records are cheaper to write one by one than as a batch. With 0, all are batched.
	Unbatched int
	// Atomic says that a batch is never stored in part, even on a full disk. Then all records are batched, with no labels.
	Atomic bool
}

// ObjectStore holds the objects of one unit's generations, each named by the hash of its content.
type ObjectStore interface {
	// Put stores the objects that are not there yet.
	Put(ctx context.Context, objects map[string]string) error
	// Get fails with ErrNoObject if the object is missing or damaged.
	Get(ctx context.Context, hash string) (string, error)
	Hashes(context.Context) ([]string, error)
	Remove(ctx context.Context, hash string) error
}
