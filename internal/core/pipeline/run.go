package pipeline

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/stage"
)

// ErrInterrupted is the error of a pipeline after [Pipeline.Interrupt].
var ErrInterrupted = errors.New("matching was interrupted")

// PieceBytes is about how many bytes of records a pipeline with a flush function holds at a time.
const PieceBytes = 4 << 20

// SetFlush bounds the memory that the records of one call take. Whenever a call has made PieceBytes of them, it hands
// them to flush and goes on once that returns. The call then returns only the records that are left.
//
// The last cause of a piece may have more records in the next piece. flush must not use the pipeline, except to interrupt
// it. An error from flush interrupts it too.
func (p *Pipeline) SetFlush(flush func([]record.Record) error) { p.flush = flush }

// Interrupt makes the current call, or the next one, return soon and with no records. The pipeline is of no more use
// then, and must not be snapshotted. The pieces that it has flushed are right. Any goroutine may call it.
func (p *Pipeline) Interrupt() {
	p.interrupted.Store(true)
	p.Plan().Abandon()
}

// Err returns nil if the calls so far have returned all their records. Otherwise it returns the error from flush, or ErrInterrupted.
func (p *Pipeline) Err() error { return p.err }

// run runs the stages on the events that have been released, and encodes their results.
func (p *Pipeline) run(ended bool) {
	if p.err == nil {
		p.stages.Run(ended, p.publish)
	}
	p.progress.Reset()
}

// publish reports whether the pipeline can go on.
func (p *Pipeline) publish(results []*record.Result) bool {
	defer record.CountErrors(results)
	if p.tracer == nil && slices.ContainsFunc(results, (*record.Result).Unpublished) {
		results = slices.DeleteFunc(slices.Clone(results), (*record.Result).Unpublished)
	}
	for p.err == nil {
		switch {
		case p.interrupted.Load():
			p.err = ErrInterrupted
		case p.flush != nil && p.recordBytes.Load() >= PieceBytes:
			p.err = p.flush(p.takeRecords())
		case len(results) == 0:
			return true
		case p.tracer != nil:
			p.explain(results[0])
			results = results[1:]
		case p.warming:
			p.keepFiring(results)
			results = nil
		default:
			results = p.encode(results)
		}
	}
	return false
}

const (
	// minParallelRecords is the work below which starting goroutines costs more than it saves.
	minParallelRecords = 64
	// recordsPerClaim is how many results an encoder takes at a time.
	recordsPerClaim = 8
)

// encode adds the records of results to p.records until those make a piece, and returns the results that are left.
func (p *Pipeline) encode(results []*record.Result) (left []*record.Result) {
	before := len(p.records)
	p.records = slices.Grow(p.records, len(results))
	records := p.records[before : before+len(results)]
	var claimed atomic.Int64
	stage.Each(len(p.encoders), len(results) >= minParallelRecords, func(encoder int) {
		for p.flush == nil || p.recordBytes.Load() < PieceBytes {
			first, bytes := int(claimed.Add(recordsPerClaim))-recordsPerClaim, 0
			if first >= len(results) {
				return
			}
			for i := first; i < min(first+recordsPerClaim, len(results)); i++ {
				records[i] = p.encoders[encoder].Encode(results[i])
				bytes += len(records[i].JSON)
			}
			p.recordBytes.Add(int64(bytes))
		}
	})
	encoded := min(int(claimed.Load()), len(results))
	p.records = p.records[:before+encoded]
	return results[encoded:]
}

// takeRecords returns the records that have not been flushed.
func (p *Pipeline) takeRecords() []record.Record {
	records := p.records
	p.records = nil
	p.recordBytes.Store(0)
	if p.err != nil {
		return nil
	}
	for i := 0; p.from != nil && i < len(records); i++ {
		records[i].Cause = p.from[records[i].Cause]
	}
	return records
}
