package nfa

// Through returns the longest prefix of the attempt that ends with an event of the step, or nil if the step has none.
func (a *Attempt[E]) Through(step int) *Attempt[E] {
	for a != nil && int(a.step) != step {
		a = a.head().parent
	}
	return a
}

// Split returns what comes before the attempt's last event, without copying anything: the events of prefix, and then
// the last count events of shared. count is 0 unless the attempt took those as one with others, which then have the
// same shared. All events of shared are of the attempt's last step, and its own count is always 0.
func (a *Attempt[E]) Split() (prefix, shared *Attempt[E], count int) {
	if splice := a.parent; splice != nil && splice.run < 0 {
		return splice.parent, splice.jump, int(-splice.run)
	}
	return a.parent, nil, 0
}
