package stage

import "github.com/cepd/cepd/internal/core/record"

// output puts the chain's results among those of the first stage. Of one cause and time, the first stage's come first.
type output struct {
	first   []*record.Result // those that have not been added yet
	results []*record.Result
	publish func([]*record.Result) bool
	failed  bool // publish has returned false
}

// maxUnpublished bounds the results that wait for the encoder.
const maxUnpublished = 1 << 10

func (o *output) begin(first []*record.Result, publish func([]*record.Result) bool) {
	o.first, o.publish, o.failed = first, publish, false
}

// add adds a result of the chain's moment at a time.
func (o *output) add(r *record.Result, time int64) {
	at, count := record.Horizon{Cause: r.Cause, Time: time}, 0
	for count < len(o.first) && !at.Before(o.first[count].Horizon()) {
		count++
	}
	o.results, o.first = append(append(o.results, o.first[:count]...), r), o.first[count:]
	if len(o.results) >= maxUnpublished {
		o.flush()
	}
}

// afterFirst has all further results follow those of the first stage.
func (o *output) afterFirst() { o.results, o.first = append(o.results, o.first...), nil }

func (o *output) flush() {
	o.failed = o.failed || !o.publish(o.results)
	clear(o.results)
	o.results = o.results[:0]
}

// end publishes what is left, and reports whether all has gone well.
func (o *output) end() bool {
	o.afterFirst()
	o.flush()
	return !o.failed
}
