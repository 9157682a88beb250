package stage

// Watch has a stage with one worker call look between any two events or deadlines. See operator.Worker.Watch.
func (s *Stage) Watch(look func(growth int64)) { s.workers[0].Watch(look) }

// Overhead is about the memory that a watched stage holds beside its state.
func (s *Stage) Overhead() int64 { return s.workers[0].Overhead() }
