package engine

// StepStatus is the figures of one step that takes events.
type StepStatus struct {
	Name string `json:"name"`
	// Reached is how often an attempt has begun at it or come to it from an earlier step, since the rule's state began.
	Reached uint64 `json:"reached"`
	// Open is how many open attempts have their last event in it.
	Open int `json:"open"`
}

// Steps returns the figures of a pattern rule's steps, or nil. It visits each of the rule's attempts.
func (e *Engine) Steps(ruleID string) (steps []StepStatus) {
	r := e.ruleByID(ruleID)
	if r == nil || r.program == nil {
		return nil
	}
	all := make([]StepStatus, len(r.steps))
	for _, rn := range r.runners {
		for step, count := range rn.reached {
			all[step].Reached += count
		}
		for _, run := range rn.runs.Entries() {
			for a := range run.State.All() {
				all[a.LastStep()].Open++
			}
		}
	}
	for at, step := range r.steps {
		if all[at].Name = step.Name; !step.Negation {
			steps = append(steps, all[at])
		}
	}
	return steps
}
