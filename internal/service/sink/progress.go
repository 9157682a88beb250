package sink

import (
	"time"

	"github.com/cepd/cepd/internal/journal"
)

const (
	progressVersion = 1
	// spanShare limits a span to 1/spanShare of the backlog, so that the number of spans grows only with its logarithm.
	spanShare = 8
)

// progress is how far a sink has come in the stream, with its counters. Its JSON is a stored format.
// It is one value so that cursor and counters change together, and so that a write which expects the last revision
// fences off a second sender. A durable JetStream consumer could do neither.
type progress struct {
	Version int `json:"version"`
	// Sender is a random id of the call of Run that has claimed the sink.
	Sender string `json:"sender,omitempty"`
	// Done is after the last record that needs no more sending.
	Done journal.Cursor `json:"done"`

	// Backlog counts the picked records between Done and Counted. Filter is the digest of the filter that picked them.
	Backlog []span         `json:"owed,omitempty"`
	Counted journal.Cursor `json:"counted"`
	Filter  string         `json:"filter"`
	// Passed is the position after which the first span begins.
	Passed uint64 `json:"passed,omitempty"`

	Delivered uint64 `json:"delivered"`
	Refused   uint64 `json:"refused"`
	Lost      uint64 `json:"lost"`
	Silenced  uint64 `json:"silenced,omitempty"`
	// RefusedInRow counts the records that the receiver has refused since it last took one.
	RefusedInRow uint64 `json:"refusedInRow,omitempty"`
	// Unreported is what has been lost since the last gap record, and Reporting a gap record that is being stored.
	Unreported loss `json:"unreported,omitzero"`
	Reporting  gap  `json:"reporting,omitzero"`
	// LossUnhandled says that records were lost, and that the writer has not been told yet.
	// It is told once the sender has passed LossEnds, so that it knows every record from before the loss.
	LossUnhandled bool      `json:"unsure,omitempty"`
	LossEnds      uint64    `json:"lossEnds,omitempty"`
	LastError     string    `json:"lastError,omitempty"`
	LastErrorTime time.Time `json:"lastErrorTime,omitzero"`
}

// span counts the picked records after the previous span, up to and including the position Through.
type span struct {
	Through uint64 `json:"through"`
	Records uint64 `json:"records"`
}

func (p *progress) pending() (records uint64) {
	for _, s := range p.Backlog {
		records += s.Records
	}
	return records
}

// cursors returns where sending goes on, and where counting goes on, which is never earlier.
func (s *Sink) cursors() (done, counted journal.Cursor) {
	s.withProgress(func(p *progress) { done, counted = p.Done, p.Counted })
	if counted.Position <= done.Position {
		return done, done
	}
	return done, counted
}

// count moves Counted forward, and adds the record there to the backlog if it was picked.
func (p *progress) count(at journal.Cursor, picked bool) {
	p.Counted = at
	if !picked || at.Position <= p.Done.Position {
		return
	}
	if len(p.Backlog) == 0 {
		p.Passed = at.Position - 1
	}
	if n := len(p.Backlog); n == 0 || p.Backlog[n-1].Records >= p.pending()/spanShare {
		p.Backlog = append(p.Backlog, span{})
	}
	last := &p.Backlog[len(p.Backlog)-1]
	last.Through = at.Position
	last.Records++
}

// countMissed adds a record to the backlog that was removed before it could be counted, and that stands for any others
// that were removed with it.
func (p *progress) countMissed(position uint64) {
	counted, wasEmpty := p.Counted, len(p.Backlog) == 0
	p.count(journal.Cursor{Position: position}, true)
	p.Counted = counted
	if wasEmpty {
		p.Passed = min(max(counted.Position, p.Done.Position), position-1)
	}
}

// finish moves Done forward, and takes the record there off the backlog if it was picked.
func (p *progress) finish(at journal.Cursor, picked bool) {
	p.Done = at
	if picked && len(p.Backlog) > 0 && at.Position <= p.Counted.Position {
		p.Backlog[0].Records -= min(1, p.Backlog[0].Records)
	}
}

// countLost is called once the sender has passed a position. What is left of the backlog up to there
// was gone from the stream when its turn came. It returns the number of those records.
func (p *progress) countLost(through uint64) (lost uint64) {
	for len(p.Backlog) > 0 && p.Backlog[0].Through <= through {
		if first := p.Backlog[0]; first.Records > 0 {
			lost += first.Records
			p.lose(loss{Records: first.Records, From: p.Passed + 1, To: first.Through})
		}
		p.Passed, p.Backlog = p.Backlog[0].Through, p.Backlog[1:]
	}
	return lost
}

func (p *progress) lose(l loss) {
	p.Lost += l.Records
	p.Unreported.add(l)
	p.LossUnhandled, p.LossEnds = true, max(p.LossEnds, l.To)
}

// recount forgets the backlog, so that it is counted again from Done.
func (p *progress) recount() {
	p.Backlog, p.Counted, p.Passed, p.LossEnds = nil, p.Done, p.Done.Position, 0
}

// countAnswer counts a record as delivered, or as refused if there is a refusal.
func (p *progress) countAnswer(refusal error) {
	if refusal == nil {
		p.Delivered, p.RefusedInRow = p.Delivered+1, 0
		return
	}
	p.Refused, p.RefusedInRow = p.Refused+1, p.RefusedInRow+1
	p.setLastError(refusal)
}

func (p *progress) setLastError(err error) {
	p.LastError, p.LastErrorTime = err.Error(), time.Now().UTC()
}
