package cond

// ReadsOnlyLast reports whether x reads Env.History, and would give the same result for any two attempts in which
// a step has the same last event.
func (x *Expr) ReadsOnlyLast(step int) bool { return x.readsSteps && x.onlyLast == step }

// noStep is the result of onlyLastOf for an expression that reads more than the last event of one step.
const noStep = -1

// onlyLastOf returns the step of which an expression reads only the last event and whether it has one, or noStep.
func onlyLastOf(root *node) int {
	step, reads := noStep, 0
	for n := range root.all() {
		if n.form == formStep {
			if reads > 0 && n.index != step {
				return noStep
			}
			step = n.index
			reads++
		}
	}
	for n := range root.all() {
		if n.isLastOfStep() || n.testsEmptyStep() {
			reads--
		}
	}
	if reads > 0 {
		return noStep
	}
	return step
}

// isLastOfStep reports whether n is a[-1] or last(a).
func (n *node) isLastOfStep() bool {
	return n.isCallOnStep("last") || n.form == formMember && n.args[0].form == formStep && n.args[1].isNumber(-1)
}

// testsEmptyStep reports whether n compares len(a) in a way that gives the same for every length above 0.
func (n *node) testsEmptyStep() bool {
	if n.form != formBinary || !n.args[0].isCallOnStep("len") {
		return false
	}
	switch n.name {
	case "==", "!=", ">", "<=":
		return n.args[1].isNumber(0)
	case "<", ">=":
		return n.args[1].isNumber(1)
	}
	return false
}

func (n *node) isCallOnStep(function string) bool {
	return n.form == formCall && n.name == function && len(n.args) == 1 && n.args[0].form == formStep
}

func (n *node) isNumber(want float64) bool {
	return n.constant && n.value.IsNumber() && n.value.Float() == want
}
