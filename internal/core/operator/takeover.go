package operator

// TakeOver is a much quicker [Shard.MoveTo] from an engine that is of no more use, into the same worker's shard of a rule
// that has just started. It reports whether it could: a state that holds events needs copies of them for the new engine.
func TakeOver(to, from Shard) bool {
	return takeOver[windowState](to, from) || takeOver[featureState](to, from)
}

func takeOver[S any](to, from Shard) bool {
	s, ok := to.(*shard[S])
	if !ok || s.entries.Len() > 0 {
		return false
	}
	s.entries.TakeOver(from.(*shard[S]).entries)
	s.noteDeadline(s.earliest())
	return true
}
