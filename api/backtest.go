package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"
)

const jsonLines = "application/jsonl"

func (h handlers) backtest(w http.ResponseWriter, r *http.Request) (err error) {
	p := readParameters(r)
	query := BacktestQuery{Since: p.since()}
	records, progress := p.flag("records"), p.flag("progress")
	query.Draft, err = h.readTried(w, r, p)
	if err != nil {
		return err
	}
	run := h.beginRun(w, r)
	if accept := r.Header.Get("Accept"); records || progress || strings.Contains(accept, jsonLines) || strings.Contains(accept, "application/x-ndjson") {
		query.Progress = func(now Progress) error { return run.writeLine(BacktestLine{Progress: &now}) }
	}
	if records {
		query.Record = func(record json.RawMessage) error { return run.writeLine(BacktestLine{Record: record}) }
	}
	result, err := h.Analysis.Backtest(run.ctx, query)
	err = run.end(err)
	// If the last line cannot be written, the client has gone, and there is nobody to tell.
	switch {
	case run.lines == nil && err != nil:
		return err
	case run.lines == nil:
		writeJSON(w, result)
	case err != nil:
		_ = run.writeLine(BacktestLine{Error: err.Error()})
	default:
		_ = run.writeLine(BacktestLine{Result: &result})
	}
	return nil
}

// longRun is a request that may take any time. It ends when its client goes or stops reading, or the server stops.
type longRun struct {
	ctx     context.Context
	release func()
	w       http.ResponseWriter
	// lines is nil until a line has been written.
	lines *json.Encoder
}

var errStopping = errors.New("cepd is stopping")

func (h handlers) beginRun(w http.ResponseWriter, r *http.Request) *longRun {
	ctx, cancel := context.WithCancelCause(r.Context())
	forget := context.AfterFunc(h.stopping, func() { cancel(errStopping) })
	writeBy(w, time.Time{}) // a deadline that has passed cannot be extended, so none is set between writes
	return &longRun{ctx: ctx, w: w, release: func() { forget(); cancel(nil) }}
}

// end sets the deadline for the reply. If the run was cancelled, it returns the cause in place of err.
func (run *longRun) end(err error) error {
	if err != nil && run.ctx.Err() != nil {
		err = context.Cause(run.ctx)
	}
	run.release()
	writeBy(run.w, time.Now().Add(frameTimeout))
	return err
}

// writeLine flushes every line but a record. Records go out when the buffer fills, or with the next line of progress.
func (run *longRun) writeLine(line BacktestLine) error {
	return writeLine(run, line, line.Record == nil)
}

func writeLine[Line BacktestLine | SQLLine](run *longRun, line Line, flush bool) error {
	if run.lines == nil {
		run.w.Header().Set("Content-Type", jsonLines)
		run.w.Header().Set("X-Accel-Buffering", "no") // for proxies
		run.lines = json.NewEncoder(run.w)
		run.lines.SetEscapeHTML(false) // show events as they were sent
	}
	writeBy(run.w, time.Now().Add(frameTimeout))
	defer writeBy(run.w, time.Time{})
	if err := run.lines.Encode(line); err != nil || !flush {
		return err
	}
	return http.NewResponseController(run.w).Flush()
}
