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
	w.config = config
}
