package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
)

const commitVersion = 1

// ErrFenced means that another process has claimed the unit.
var ErrFenced = errors.New("another cepd has taken over this source, so this one stops")

var errCommitFormat = errors.New("this cepd cannot read the last commit")

// commit ends every batch of records. It is stored as JSON.
type commit struct {
	Version int `json:"version"`
	// Writer and Batch let a writer whose reply was lost recognise its own commit.
	Writer string `json:"writer"`
	Batch  uint64 `json:"batch"`
	// UnbatchedAfter, if set, is a sequence after which unbatched records may be stored that Progress does not count.
	UnbatchedAfter uint64 `json:"looseAfter,omitempty"`
	// Batched says that no unbatched record follows, which spares the next writer the search for them.
	Batched bool `json:"batched,omitempty"`
	Progress
}

// committer stores a unit's batches exactly once, for as long as no other process has written a commit.
type committer struct {
	output  Output
	unit    string
	writing *retry.Job
	last    commit
	// fence is the sequence of last.
	fence uint64
	// newest is the sequence of the last record or commit that was stored.
	newest uint64
	// losses yields when the output has lost something that was stored.
	losses chan struct{}
}

// claim writes a copy of the unit's last commit, which fences off the writer before. That writer may get in first a few times.
func claim(ctx context.Context, output Output, unit string, log *slog.Logger) (*committer, error) {
	const tries = 100
	c := &committer{output: output, unit: unit, writing: retry.New("writing records", log), losses: make(chan struct{}, 1)}
	writer := rand.Text()
	for try := 1; ; try++ {
		last, sequence, err := readCommit(ctx, output)
		if err != nil {
			return nil, err
		}
		c.fence = sequence
		last.Version, last.Writer, last.Batch = commitVersion, writer, 0
		if !last.Batched {
			last.UnbatchedAfter = cmp.Or(last.UnbatchedAfter, sequence)
		}
		err = c.send(ctx, nil, last)
		if err == nil {
			return c, nil
		}
		if !errors.Is(err, ErrFenceMoved) || try == tries {
			return nil, fmt.Errorf("claim %s: %w", output, err)
		}
	}
}

// History returns the history of a unit's last commit, or "" if there is none. It does not claim the unit.
func History(ctx context.Context, output Output) (string, error) {
	last, _, err := readCommit(ctx, output)
	return last.History, err
}

// readCommit returns the last commit and its sequence, or zeros if there is none.
func readCommit(ctx context.Context, output Output) (commit, uint64, error) {
	data, sequence, err := output.LastCommit(ctx)
	if err != nil || sequence == 0 {
		return commit{}, 0, err
	}
	var stored commit
	err = json.Unmarshal(data, &stored)
	if stored.Version > commitVersion {
		return commit{}, 0, fmt.Errorf("%w on %s: it has format %d, from a newer cepd", errCommitFormat, output, stored.Version)
	}
	if err != nil || stored.Version != commitVersion {
		return commit{}, 0, fmt.Errorf("%w on %s: it is not a commit; purge that subject to start afresh", errCommitFormat, output)
	}
	return stored, sequence, nil
}

// store writes records and their commit, however many tries it takes. It fails only when fenced or when ctx ends.
func (c *committer) store(ctx context.Context, records []engine.Record, next commit) error {
	next.Version, next.Writer, next.Batch = commitVersion, c.last.Writer, c.last.Batch+1
	next.Batched = c.output.Limits().Unbatched == 0
	err := c.send(ctx, records, next)
	if errors.Is(err, ErrFenceMoved) { // waiting would not help, and the stored commit shows what happened
		err = c.resend(ctx, records, next)
	}
	for err != nil {
		if errors.Is(err, ErrFenced) || errors.Is(err, errCommitFormat) {
			return err
		}
		if err := c.writing.Wait(ctx, err); err != nil {
			return err
		}
		err = c.resend(ctx, records, next)
	}
	c.writing.Succeeded()
	return nil
}

// resend first finds out what became of the last try: a batch may have been stored although no reply came.
func (c *committer) resend(ctx context.Context, records []engine.Record, next commit) error {
	stored, sequence, err := readCommit(ctx, c.output)
	switch {
	case err != nil:
		return err
	case sequence != 0 && stored.Writer != next.Writer:
		return ErrFenced
	case sequence != 0 && stored.Batch == next.Batch:
		c.last, c.fence, c.newest = next, sequence, sequence
		return nil
	case sequence != c.fence: // the last commit is gone
		c.fence, c.newest = sequence, 0
		queue.Signal(c.losses)
	}
	return c.send(ctx, records, next)
}

func (c *committer) send(ctx context.Context, records []engine.Record, next commit) error {
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	sequence, err := c.output.WriteBatch(ctx, c.fence, records, data)
	if err == nil {
		c.last, c.fence = next, sequence
		c.storedAt(sequence)
	}
	return err
}

// storedAt notices an output that has lost its end, as in a power cut, by a sequence that is given out twice.
func (c *committer) storedAt(sequence uint64) {
	if sequence <= c.newest {
		queue.Signal(c.losses)
	}
	c.newest = sequence
}
