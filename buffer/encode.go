package buffer

import "github.com/cepd/cepd/internal/core/wire"

// MarshalBinary returns the watermark's state, without its Config.
func (w *Watermark) MarshalBinary() ([]byte, error) {
	var data []byte
	for _, n := range w.numbers() {
		data = wire.AppendInt(data, *n)
	}
	data = wire.AppendCount(data, w.delays.at)
	for _, l := range w.lanes {
		data = wire.AppendBool(data, l.open)
	}
	for _, n := range w.addedNumbers() {
		data = wire.AppendInt(data, *n)
	}
	return data, nil
}

// UnmarshalBinary restores the state of a watermark with as many lanes.
func (w *Watermark) UnmarshalBinary(data []byte) error {
	r := wire.NewReader(data)
	for _, n := range w.numbers() {
		*n = r.Int()
	}
	w.delays.at = r.Below(len(w.delays.bySecond))
	for i := range w.lanes {
		w.lanes[i].open = r.Bool()
	}
	if r.More() {
		for _, n := range w.addedNumbers() {
			*n = r.Int()
		}
	} else {
		w.clock, w.latest = max(w.stamp, w.Newest()), w.Newest()
		w.quiet.restart(w.silenceFrom)
	}
	r.Require(!r.More())
	return r.Err()
}

// numbers lists the numeric fields in their stored order.
func (w *Watermark) numbers() []*int64 {
	numbers := []*int64{&w.frontier, &w.stamp, &w.silenceFrom, &w.delays.ends}
	for i := range w.delays.bySecond {
		numbers = append(numbers, &w.delays.bySecond[i])
	}
	for i := range w.lanes {
		numbers = append(numbers, &w.lanes[i].newest, &w.lanes[i].stamp)
	}
	return numbers
}

// addedNumbers lists the fields that version 2 of the stored form has after the end of version 1.
func (w *Watermark) addedNumbers() []*int64 {
	q := &w.quiet
	return []*int64{&w.clock, &w.latest, &q.from, &q.length, &q.grace, &q.lastLate, &q.holdAt, &q.holdUntil}
}

// Reconfigure changes the settings. The frontier stays where it is until the next event or silence.
// If newLanes is set, or their number differs, every lane begins at the time of the slowest old one.
func (w *Watermark) Reconfigure(config Config, newLanes bool) {
	if newLanes || config.Lanes != w.config.Lanes {
		slowest := w.slowest()
		w.lanes = make([]lane, config.Lanes+1)
		for i := range w.lanes {
			w.lanes[i] = lane{newest: slowest, stamp: w.stamp, open: i < config.Lanes}
		}
	}
	if config != w.config {
		w.quiet.restart(w.silenceFrom) // it was measured under the old settings
	}
	w.config = config
}
