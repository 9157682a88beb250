package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
)

// commitVersion 2 counts an open entry in Stored. Version 1 counted it from its end, in Left.
const commitVersion = 2

// ErrFenced means that another process has claimed the unit.
var ErrFenced = errors.New("another cepd has taken over this source, so this one stops")

var errCommitFormat = errors.New("this cepd cannot read the last commit")

// commit ends every batch of records. It is stored as JSON.
type commit struct {
	Version int `json:"version"`
	// Writer and Batch let a writer whose reply was lost recognise its own commit.
	Writer string `json:"writer"`
	Batch  uint64 `json:"batch"`
	// UncountedAfter, if set, is a sequence after which labelled records may be stored that Progress does not count.
	// Its stored name must stay.
	UncountedAfter uint64 `json:"looseAfter,omitempty"`
	// Batched says that only atomic batches follow, which spares the next writer the search for labels.
	Batched bool `json:"batched,omitempty"`
	Progress
}

// again returns a commit that replaces this one, which is stored at a sequence, and says no more than it does.
func (c commit) again(sequence uint64) commit {
	if !c.Batched && (c.UncountedAfter == 0 || c.UncountedAfter > sequence) { // sequences start over with a new stream
		c.UncountedAfter = sequence
	}
	return c
}

// committer stores a unit's batches exactly once, for as long as no other process has written a commit.
type committer struct {
	output  Output
	unit    string
	writing *retry.Job
	last    commit
	// batches counts the commits that have been tried.
	batches uint64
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
		err = c.send(ctx, nil, last.again(sequence))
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
	if err != nil || stored.Version < 1 {
		return commit{}, 0, fmt.Errorf("%w on %s: it is not a commit; purge that subject to start afresh", errCommitFormat, output)
	}
	return stored, sequence, nil
}

// numbered makes a commit this writer's next.
func (c *committer) numbered(next commit) commit {
	c.batches++
	next.Version, next.Writer, next.Batch = commitVersion, c.last.Writer, c.batches
	return next
}

// store writes records and their commit, however many tries it takes. It fails only when fenced or when ctx ends.
func (c *committer) store(ctx context.Context, records []Labelled, next commit) error {
	next = c.numbered(next)
	return c.retry(ctx, c.send(ctx, records, next), func() (err error) {
		if c.last.Batch == next.Batch { // only the reply was lost
			return nil
		}
		if len(records) > 0 && records[0].Label != "" {
			records, err = c.dropStored(ctx, records)
			if err != nil {
				return err
			}
			next = c.numbered(next)
		}
		return c.send(ctx, records, next)
	})
}

// storeUnbatched is store for one record with no commit.
func (c *committer) storeUnbatched(ctx context.Context, record Labelled) error {
	write := func() error {
		sequence, err := c.output.WriteRecord(ctx, c.fence, record)
		if err == nil {
			c.storedAt(sequence)
		}
		return err
	}
	return c.retry(ctx, write(), func() error {
		if unstored, err := c.dropStored(ctx, []Labelled{record}); err != nil || len(unstored) == 0 {
			return err
		}
		return write()
	})
}

// retry follows a write's failure, if it has one, with further tries. Before each it looks at the stored commit.
func (c *committer) retry(ctx context.Context, failure error, try func() error) error {
	for first := true; failure != nil; first = false {
		if errors.Is(failure, ErrFenced) || errors.Is(failure, errCommitFormat) {
			return failure
		}
		if !first || !errors.Is(failure, ErrFenceMoved) { // there the stored commit shows at once what happened
			if err := c.writing.Wait(ctx, failure); err != nil {
				return err
			}
		}
		failure = c.refresh(ctx)
		if failure == nil {
			failure = try()
		}
	}
	c.writing.Succeeded()
	return nil
}

// refresh finds out where the fence is: a commit may have been stored although no reply came.
func (c *committer) refresh(ctx context.Context) error {
	stored, sequence, err := readCommit(ctx, c.output)
	switch {
	case err != nil:
		return err
	case sequence != 0 && stored.Writer != c.last.Writer:
		return ErrFenced
	case stored.Batch > c.last.Batch:
		c.last, c.fence, c.newest = stored, sequence, sequence
	case sequence != c.fence: // the last commit is gone
		c.fence, c.newest = sequence, 0
		queue.Signal(c.losses)
	}
	return nil
}

func (c *committer) send(ctx context.Context, records []Labelled, next commit) error {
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
