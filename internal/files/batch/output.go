package batch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/record"
)

const (
	outputBytes   = 256 << 10
	outputBatches = 4
)

// Encoder writes records in some form. Flush is called when no record is waiting, and Close after the last.
type Encoder interface {
	Encode(engine.Record) error
	Flush() error
	Close() error
}

func (j Job) encoder() Encoder {
	if j.NewEncoder != nil {
		return j.NewEncoder(j.Output)
	}
	return lines{bufio.NewWriterSize(j.Output, outputBytes)}
}

// output writes records on a goroutine of its own, and flushes whenever it has caught up.
type output struct {
	batches chan []engine.Record
	done    chan struct{}
	// These may be read after close.
	err          error
	firstInvalid string
	bursting     map[string]bool
}

// newOutput starts the writer, which calls failed if it cannot go on.
func newOutput(w Encoder, failed func()) *output {
	o := &output{batches: make(chan []engine.Record, outputBatches), done: make(chan struct{}), bursting: map[string]bool{}}
	go func() {
		defer close(o.done)
		if err := o.write(w); err != nil {
			o.err = fmt.Errorf("write records: %w", err)
			failed()
		}
	}()
	return o
}

func (o *output) send(records []engine.Record) {
	if len(records) == 0 {
		return
	}
	select {
	case o.batches <- records:
	case <-o.done:
	}
}

// sendPiece is send for the middle of an engine's call, which it ends if nothing more can be written.
func (o *output) sendPiece(records []engine.Record) error {
	select {
	case o.batches <- records:
		return nil
	case <-o.done:
		return o.err
	}
}

func (o *output) close() error {
	close(o.batches)
	<-o.done
	return o.err
}

func (o *output) write(w Encoder) error {
	for records := range o.batches {
		for _, r := range records {
			if r.Kind == engine.Invalid && o.firstInvalid == "" {
				o.firstInvalid = describeInvalid(r)
			}
			if r.Kind == engine.Overflow && isOfBurst(r) {
				o.bursting[r.Name] = true
			}
			if err := w.Encode(r); err != nil {
				return err
			}
		}
		if len(o.batches) > 0 {
			continue
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return w.Close()
}

// lines writes each record as a line.
type lines struct{ *bufio.Writer }

func (w lines) Close() error { return w.Flush() }

// Encode keeps a line that fits the buffer in one write, so that nothing else on a terminal lands inside it.
// A bufio.Writer keeps its first error, so the last call returns any error of the others.
func (w lines) Encode(r engine.Record) error {
	if len(r.JSON) >= w.Available() {
		_ = w.Flush()
	}
	_, _ = w.Write(r.JSON)
	return w.WriteByte('\n')
}

// isOfBurst reports whether an overflow is of records, and not of state. Evictions make too many to decode each.
func isOfBurst(overflow engine.Record) bool {
	return bytes.Contains(overflow.JSON, []byte(`"reason":"`+record.BurstLimit+`"`)) || bytes.Contains(overflow.JSON, []byte(`"reason":"`+record.MatchLimit+`"`))
}

func describeInvalid(r engine.Record) string {
	var invalid struct {
		File     string `json:"file"`
		Position uint64 `json:"position"`
		Reason   string `json:"reason"`
	}
	_ = json.Unmarshal(r.JSON, &invalid) // the engine writes valid JSON
	where := fmt.Sprintf("line %d", invalid.Position)
	if invalid.File != "" {
		where += " of " + invalid.File
	}
	return where + ": " + invalid.Reason
}
