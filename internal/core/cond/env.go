package cond

import (
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

const (
	// workLimit bounds one evaluation. A unit is about one operator applied or one
	// list element made. Work is counted, not timed, so that a replay gives the same result.
	workLimit = 2_000_000
	// bytesPerUnit is the text that one unit of work reads or writes.
	bytesPerUnit = 16
	// keptScratch is the most elements that an Env holds on to between evaluations.
	keptScratch = 1 << 14
)

// Values gives the values of the names in Scope.Values. It is called only for those that are read, since some are costly.
type Values interface {
	Value(index int) event.Value
}

// Env is what an expression reads. Use one for each goroutine, and reuse it.
// The zero value has no event, history or lists.
type Env struct {
	Event     *event.Event
	History   History
	Key       []string
	KeyIsList bool
	Values    Values
	Lists     *Lists
	// Computed are the rule's fields for Event.
	Computed []event.Computed
	Features Features
	// NotesKeys has [Expr.Key] note a list as [Mixed].
	NotesKeys bool
	mixed     Mixed

	work int   // units spent; failing or using scratch also adds to it, so 0 means that finish has nothing to do
	err  error // the first failure; evaluation continues with nil, and loops stop

	item        value   // the # of the innermost loop
	itemIndex   int     // its #index
	accumulator value   // the #acc of the innermost reduce
	variables   []value // of the enclosing lets, innermost last

	stack    []value        // arguments, and lists being made
	cells    []value        // the contents of every kindList and kindMap
	events   []*event.Event // every kindEvent
	text     []byte         // key text being built
	texts    [][]byte       // the key texts that distinct counts
	keyParts []string       // of the feature that is being looked up

	folds      *runningFolds // nil until a long step is folded
	candidates []int32       // of the Selector, Prefilter or Watch in hand
}

// scratchMark is how much of an Env's scratch is in use.
type scratchMark struct{ stack, cells, events int }

func (env *Env) markScratch() scratchMark {
	return scratchMark{len(env.stack), len(env.cells), len(env.events)}
}

// dropScratch frees what has been made since a mark.
func (env *Env) dropScratch(m scratchMark) {
	clear(env.stack[m.stack:])
	clear(env.cells[m.cells:])
	clear(env.events[m.events:])
	env.stack, env.cells, env.events = env.stack[:m.stack], env.cells[:m.cells], env.events[:m.events]
}

// charge counts work, and reports whether evaluation may go on.
func (env *Env) charge(n *node, units int) bool {
	env.work += units
	if env.work > workLimit && env.err == nil {
		env.fail(n, "cut off after %d operations", workLimit)
	}
	return env.err == nil
}

func (env *Env) chargeText(n *node, bytes int) bool {
	return env.charge(n, bytes/bytesPerUnit)
}

// fail records an error and returns nil. Its arguments must never hold an
// event's values, which may be secret.
func (env *Env) fail(n *node, format string, args ...any) value {
	env.work++
	if env.err == nil {
		env.err = &runError{at: n, reason: fmt.Sprintf(format, args...)}
	}
	return value{}
}

// mismatch fails because n's operator or function does not take these types.
func (env *Env) mismatch(n *node, operands ...value) value {
	if env.err != nil {
		return value{}
	}
	names := make([]string, len(operands))
	for i, v := range operands {
		names[i] = typeName(v)
	}
	if n.isElementOfField() {
		return env.fail(n, "cannot apply %s to %s; for an earlier event's value name its step, as in STEP.%s or STEP[-1].%[3]s", n.name, names[0], shorten(n.args[0].String(), 60))
	}
	return env.fail(n, "cannot apply %s to %s", n.name, strings.Join(names, " and "))
}

// finish ends an evaluation and returns its error. Values that point into the scratch become invalid.
func (env *Env) finish() error {
	if env.work == 0 {
		return nil
	}
	return env.release()
}

func (env *Env) release() error {
	err := env.err
	env.work, env.err = 0, nil
	env.stack, env.cells, env.events = emptied(env.stack), emptied(env.cells), emptied(env.events)
	env.text, env.texts = emptied(env.text), emptied(env.texts)
	return err
}

func emptied[T any](scratch []T) []T {
	if cap(scratch) > keptScratch {
		return nil
	}
	clear(scratch)
	return scratch[:0]
}

func (env *Env) stepLen(step int) int {
	if env.History == nil {
		return 0
	}
	return env.History.Len(step)
}

// stepEvent returns a step's event, counting from the end if i is negative.
func (env *Env) stepEvent(step int, i int64) *event.Event {
	at, ok := position(i, env.stepLen(step))
	if !ok {
		return nil
	}
	return env.History.At(step, at)
}

// runError builds its message only when asked, because a rule may fail on every event.
type runError struct {
	at     *node
	reason string
}

func (e *runError) Error() string { return shorten(e.at.source(), 200) + ": " + e.reason }
