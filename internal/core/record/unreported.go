package record

// Unreported returns the sum of a limit's overflows that wait for the end of their interval.
func (a *Alerts) Unreported(limit Limit) (dropped uint64) {
	for _, sums := range a.overflows {
		if sums.limit != limit {
			continue
		}
		for _, e := range sums.Entries() {
			dropped += e.State.Count
		}
	}
	return dropped
}
