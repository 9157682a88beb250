// Package batch runs an engine over files or a pipe, and writes the records and a summary. Start at [Job.Run].
package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/event"
	core "github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/files/input"
	"github.com/cepd/cepd/internal/text/quantity"
)

const (
	// maxPreparers is about as many goroutines as the single one that calls Apply can keep up with.
	maxPreparers = 8
	silenceTick  = 20 * time.Millisecond
)

// ErrInterrupted is the error of a run whose context ended before its input.
var ErrInterrupted = errors.New("interrupted before the end of the input")

var errEndInterrupted = errors.New("interrupted while the deadlines after the input passed; --end last-event leaves those out")

// Job is one run over some files.
type Job struct {
	// Engine is new, and its Config.Files names the Files.
	Engine *engine.Engine
	Files  []*File
	Input  input.Options
	// Output gets the records, one a line.
	Output io.Writer
	// NewEncoder, if set, gives the records another form.
	NewEncoder func(io.Writer) Encoder
	// Query is the id of the rule that the summary is to call the query, if any.
	Query string
	// EndAtLastEvent stops time at the newest event, in place of letting every deadline pass.
	EndAtLastEvent bool
	// Silence lets time move while the input has nothing to read.
	Silence bool
}

// task is a chunk on its way through the pipeline. The number of tasks is fixed, which bounds memory.
type task struct {
	chunk input.Chunk
	// ended lists the files that ended after the chunk's messages, while others go on.
	ended []int
	// err, if set, ends the input after the chunk's messages. It is io.EOF if all is well.
	err      error
	prepared chan *engine.Batch
}

// Run reads the files to their end. If it is stopped early, by ctx or an error in the input, time stops at the newest
// event, so that nothing is reported absent that merely was not read. The summary is valid even with an error.
func (j Job) Run(ctx context.Context) (Summary, error) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j.Input.Fields = j.Engine.Fields()
	source := newSource(j.Engine, j.Files, j.Input)
	out := newOutput(j.encoder(), cancel)
	(*core.Pipeline)(j.Engine).SetFlush(out.sendPiece)

	err := j.apply(ctx, j.prepare(ctx, source), out)
	switch {
	case errors.Is(err, engine.ErrBufferFull):
	case err == nil && !j.EndAtLastEvent:
		err = j.end(ctx, out)
	default:
		out.send(j.Engine.EndAtLastEvent())
	}
	if writeErr := out.close(); writeErr != nil {
		err = writeErr
	}
	return Summary{
		Status: j.Engine.Status(), Elapsed: time.Since(began), FirstInvalid: out.firstInvalid, Notes: append(source.notes(), j.leapNotes()...),
		bursting: out.bursting, query: j.Query, rules: (*core.Pipeline)(j.Engine).Plan().Config.Rules,
	}, err
}

// end lets every deadline pass. That can take long, as when an alert reminds often until it expires, so ctx stops it.
func (j Job) end(ctx context.Context, out *output) error {
	p := (*core.Pipeline)(j.Engine)
	defer context.AfterFunc(ctx, p.Interrupt)()
	out.send(j.Engine.End())
	if p.Err() != nil {
		return errEndInterrupted
	}
	return nil
}

// leapNotes names the line whose stamp has made many events late, if there is one.
func (j Job) leapNotes() []string {
	leap, found := (*core.Pipeline)(j.Engine).WorstLeap()
	if !found {
		return nil
	}
	return []string{fmt.Sprintf("line %d of %s is dated %s, ahead of %s after it, which it made late; mend or remove it if its time is wrong",
		leap.Position, j.Files[leap.File].Name, event.AppendTime(nil, leap.Time), quantity.Count(leap.Late, "event", "events"))}
}

// pipeline passes tasks around: read has the filled ones in input order, and free has the ones to fill again.
type pipeline struct{ read, free chan *task }

// prepare starts goroutines that take turns to read. Each prepares the chunk that it read, while that is still in its CPU cache.
// A goroutine that is blocked on a pipe outlives the run, until the pipe has data or closes.
func (j Job) prepare(ctx context.Context, source *source) pipeline {
	preparers := min(runtime.GOMAXPROCS(0), maxPreparers)
	tasks := 2*preparers + 2
	p := pipeline{read: make(chan *task, tasks), free: make(chan *task, tasks)}
	for range tasks {
		p.free <- &task{prepared: make(chan *engine.Batch, 1)}
	}
	var turn sync.Mutex
	read := func(t *task) bool {
		turn.Lock()
		defer turn.Unlock()
		if ctx.Err() != nil || !source.fill(t) {
			return false
		}
		p.read <- t
		return true
	}
	for range preparers {
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case t := <-p.free:
					if !read(t) {
						return
					}
					t.prepared <- j.Engine.Prepare(t.chunk.Messages)
				}
			}
		}()
	}
	return p
}

func (j Job) apply(ctx context.Context, p pipeline, out *output) error {
	for {
		t := j.await(ctx, p, out)
		if t == nil {
			return ErrInterrupted
		}
		records, err := j.Engine.Apply(<-t.prepared)
		out.send(records)
		if err != nil {
			return err
		}
		for _, file := range t.ended {
			out.send(j.Engine.EndFile(file))
		}
		switch {
		case ctx.Err() != nil: // Ctrl-C also ends the program that feeds a pipe, so an EOF does not mean that all was read.
			return ErrInterrupted
		case errors.Is(t.err, io.EOF):
			return nil
		case t.err != nil:
			return t.err
		}
		p.free <- t
	}
}

// await returns the next task, or nil once ctx has ended. Only the time spent here counts as silence.
func (j Job) await(ctx context.Context, p pipeline, out *output) *task {
	var ticks <-chan time.Time
	if j.Silence {
		ticker := time.NewTicker(silenceTick)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for since := time.Now(); ; {
		select {
		case t := <-p.read:
			return t
		case <-ctx.Done():
			return nil
		case <-ticks:
			if len(p.read) == 0 {
				out.send(j.Engine.Silence(time.Since(since)))
			}
		}
	}
}
