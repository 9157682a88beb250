package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/cepd/cepd/internal/files/batch"
	"github.com/cepd/cepd/internal/service/model"
)

// explanationWriter writes an explanation that may be too long for memory. Finish returns any error of Add.
type explanationWriter interface {
	Add(model.Moment)
	Finish(model.Explanation) error
}

// jobOutput writes to whatever the job's Output is at the time.
type jobOutput struct{ job *batch.Job }

func (o jobOutput) Write(text []byte) (int, error) { return o.job.Output.Write(text) }

// spoolBytes is the size past which moments wait in a temporary file.
const spoolBytes = 4 << 20

// jsonExplanation holds the moments back, since the counts that come before them are known only at the end.
type jsonExplanation struct {
	out     io.Writer
	moments int
	// The encoded moments are those in spool, which may be nil, and then the recent ones.
	spool  *os.File
	recent bytes.Buffer
	err    error
}

func (j *jsonExplanation) Add(m model.Moment) {
	const indent = "    "
	if j.err != nil {
		return
	}
	if j.moments > 0 {
		j.recent.WriteByte(',')
	}
	j.moments++
	j.recent.WriteString("\n" + indent)
	encoder := json.NewEncoder(&j.recent)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "  ")
	j.err = encoder.Encode(m)
	j.recent.Truncate(j.recent.Len() - len("\n"))
	if j.err == nil && j.recent.Len() > spoolBytes {
		j.err = j.spill()
	}
}

func (j *jsonExplanation) spill() (err error) {
	if j.spool == nil {
		j.spool, err = os.CreateTemp("", "cepd-explain-")
		if err != nil {
			return err
		}
		_ = os.Remove(j.spool.Name()) // so that a kill leaves nothing; where an open file cannot be removed, close does it
	}
	_, err = j.recent.WriteTo(j.spool)
	return err
}

func (j *jsonExplanation) Finish(x model.Explanation) error {
	const emptyList = "\n  \"moments\": []"
	if j.err != nil {
		return fmt.Errorf("keep the moments in a temporary file: %w", j.err)
	}
	if j.moments == 0 {
		return printIndented(j.out, x)
	}
	var frame bytes.Buffer
	if err := printIndented(&frame, x); err != nil {
		return err
	}
	out := bufio.NewWriter(j.out) // it keeps its first error for Flush
	_, _ = out.Write(frame.Next(bytes.Index(frame.Bytes(), []byte(emptyList)) + len(emptyList) - len("]")))
	var err error
	if j.spool != nil {
		_, err = io.Copy(out, io.NewSectionReader(j.spool, 0, math.MaxInt64))
	}
	_, _ = io.Copy(out, io.MultiReader(&j.recent, strings.NewReader("\n  "), &frame))
	return cmp.Or(err, out.Flush())
}

func (j *jsonExplanation) close() {
	if j.spool != nil {
		_ = j.spool.Close()
		_ = os.Remove(j.spool.Name())
	}
}
