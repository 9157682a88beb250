// Package batch owns the batch job: it drives an engine over files or a pipe, and writes the records and a summary.
package batch

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/files/input"
)

const (
	// maxPreparers is about as many as the one goroutine that applies batches can keep up with.
	maxPreparers = 8
	silenceTick  = 20 * time.Millisecond
)

// ErrInterrupted is the error of a run whose context ended before its input.
var ErrInterrupted = errors.New("interrupted before the end of the input")

// Job is one run over some files.
type Job struct {
	// Engine is new, and its Config.Files names the Files.
	Engine *engine.Engine
	Files  []*File
	Input  input.Options
	// Output gets the records, one a line.
	Output io.Writer
	// Take, if set, gets the records in place of Output: in order, on one goroutine.
	Take func([]engine.Record) error
	// EndAtLastEvent stops time at the newest event, in place of letting every deadline pass.
	EndAtLastEvent bool
	// Silence lets time move while the input has nothing to read.
	Silence bool
}

// step is a chunk on its way through the pipeline. There is a fixed number of them, which bounds memory.
type step struct {
	chunk input.Chunk
	// ended lists the files that ended after the chunk's messages, while others go on.
	ended []int
	// err, if set, ends the input after the chunk's messages. It is io.EOF if all is well.
	err      error
	prepared chan *engine.Batch
}

// Run reads the files to their end. If it is stopped early, by ctx or an error in the input, time stops at the newest
// event, so that nothing is reported absent that merely was not read. The summary holds whatever the error.
func (j Job) Run(ctx context.Context) (Summary, error) {
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j.Input.Fields = j.Engine.Fields()
	source := newSource(j.Engine, j.Files, j.Input)
	out := newOutput(j.Output, j.Take, cancel)

	err := j.apply(ctx, j.prepare(ctx, source), out)
	switch {
	case errors.Is(err, engine.ErrBufferFull):
	case err == nil && !j.EndAtLastEvent:
		out.send(j.Engine.End())
	default:
		out.send(j.Engine.EndAtLastEvent())
	}
	if writeErr := out.close(); writeErr != nil {
		err = writeErr
	}
	return Summary{Status: j.Engine.Status(), Elapsed: time.Since(began), FirstInvalid: out.firstInvalid, Notes: source.notes()}, err
}

// pipeline holds the steps: those that are read, in input order, and those that can be filled again.
type pipeline struct{ read, free chan *step }

// prepare starts goroutines that take turns to read. Each then prepares what it read, while that is still in its cache.
// One that is blocked on a pipe outlives the run, until the pipe speaks or closes.
func (j Job) prepare(ctx context.Context, source *source) pipeline {
	preparers := min(runtime.GOMAXPROCS(0), maxPreparers)
	steps := 2*preparers + 2
	p := pipeline{read: make(chan *step, steps), free: make(chan *step, steps)}
	for range steps {
		p.free <- &step{prepared: make(chan *engine.Batch, 1)}
	}
	var turn sync.Mutex
	read := func(s *step) bool {
		turn.Lock()
		defer turn.Unlock()
		if ctx.Err() != nil || !source.fill(s) {
			return false
		}
		p.read <- s
		return true
	}
	for range preparers {
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case s := <-p.free:
					if !read(s) {
						return
					}
					s.prepared <- j.Engine.Prepare(s.chunk.Messages)
				}
			}
		}()
	}
	return p
}

func (j Job) apply(ctx context.Context, p pipeline, out *output) error {
	for {
		s := j.await(ctx, p, out)
		if s == nil {
			return ErrInterrupted
		}
		records, err := j.Engine.Apply(<-s.prepared)
		out.send(records)
		if err != nil {
			return err
		}
		for _, file := range s.ended {
			out.send(j.Engine.EndFile(file))
		}
		switch {
		case ctx.Err() != nil: // Ctrl-C also ends the program that feeds a pipe, which is not the end of its events.
			return ErrInterrupted
		case errors.Is(s.err, io.EOF):
			return nil
		case s.err != nil:
			return s.err
		}
		p.free <- s
	}
}

// await returns the next step, or nil once ctx has ended. Only the time spent here counts as silence.
func (j Job) await(ctx context.Context, p pipeline, out *output) *step {
	var ticks <-chan time.Time
	if j.Silence {
		ticker := time.NewTicker(silenceTick)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for since := time.Now(); ; {
		select {
		case s := <-p.read:
			return s
		case <-ctx.Done():
			return nil
		case <-ticks:
			if len(p.read) == 0 {
				out.send(j.Engine.Silence(time.Since(since)))
			}
		}
	}
}
