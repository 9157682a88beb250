package cond

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// A fold is a sum, count, min, max or mean over a step's events, in which each event counts for itself. Its value can be
// carried from an attempt to a longer one; fold_running.go does that. This file recognises folds, and takes one event at a time.
//
// The closures of closure_loop.go define what a fold gives. Its value, its error and the work that it is charged are
// always theirs, so nothing shows whether it was carried over.
type fold struct {
	root   *node
	step   int
	stages []foldStage // in the order in which an event passes them
	kind   foldKind
	// baseWork is the work over no events.
	baseWork int
	// extras are the further arguments of min, max or mean.
	extras []valueFunc
}

type foldKind uint8

const (
	foldSum foldKind = iota
	foldCount
	// The kinds below flatten lists.
	foldMin
	foldMax
	foldMean
)

// foldStage is the predicate of one loop. It has a test if it filters, and else a read.
type foldStage struct {
	loop *node
	test testFunc
	read valueFunc
	cost int
	// listWork is 1 if the loop makes a list, which is charged for each element.
	listWork int
}

// partial is a fold over the first events of a step.
type partial struct {
	value value // the total or the extreme; it never points into an Env's scratch
	count int   // of the values that have reached the end
	// work is exact without an error, and else at least the work up to it.
	work int
	// Loops run one after the other, so err is the first error of the earliest stage that has one.
	// The total or the extreme counts as the stage after the last.
	err      error
	errStage int
}

// foldOf returns n as a fold, or nil.
func foldOf(n *node) *fold {
	f := &fold{root: n, baseWork: 1}
	var loops []*node
	switch {
	case n.form == formLoop && n.name == "sum":
		f.kind, loops = foldSum, []*node{n}
	case n.form == formLoop && n.name == "count":
		f.kind, loops = foldCount, []*node{n}
	case n.form == formCall && n.name == "len":
		f.kind = foldCount
	case n.form == formCall && slices.Contains([]string{"min", "max", "mean"}, n.name):
		f.kind = map[string]foldKind{"min": foldMin, "max": foldMax, "mean": foldMean}[n.name]
		f.baseWork++
	default:
		return nil
	}
	source := n.args[0]
	for ; source.form == formLoop && (source.name == "map" || source.name == "filter"); source = source.args[0] {
		loops = append(loops, source)
	}
	var extras []*node
	if f.flattens() {
		extras = n.args[1:]
	}
	if source.form != formStep || source.static != eventList || len(loops) == 0 ||
		slices.ContainsFunc(loops, func(loop *node) bool { return !loop.args[1].readsOnlyElement(0) }) ||
		slices.ContainsFunc(extras, func(extra *node) bool { return extra.has(formLoop) }) {
		return nil
	}
	f.step = source.index
	for _, loop := range slices.Backward(loops) {
		f.addStage(loop)
	}
	for _, extra := range extras {
		f.extras = append(f.extras, compileValue(extra))
	}
	return f
}

func (f *fold) flattens() bool { return f.kind >= foldMin }

func (f *fold) addStage(loop *node) {
	stage := foldStage{loop: loop, cost: loop.args[1].cost()}
	if loop.name == "filter" || loop.name == "count" {
		stage.test = compileTest(loop.args[1])
	} else {
		stage.read = compileValue(loop.args[1])
	}
	if loop != f.root {
		stage.listWork = 1
	}
	f.baseWork += stage.listWork
	f.stages = append(f.stages, stage)
}

// readsOnlyElement reports whether a part of a predicate depends on nothing but # and the named lists.
// lets counts the variables that the predicate has declared around it.
func (n *node) readsOnlyElement(lets int) bool {
	switch n.form {
	case formEvent, formStep, formMatch:
		return false
	case formPointer:
		return n.name != "#index"
	case formVariable:
		return n.index < lets
	case formLet:
		return n.args[0].readsOnlyElement(lets) && n.args[1].readsOnlyElement(lets+1)
	default:
		return !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.readsOnlyElement(lets) })
	}
}

// compile returns a closure that carries the fold over where it can, and else calls recompute.
func (f *fold) compile(recompute valueFunc) valueFunc {
	return func(env *Env) value {
		a, _ := env.History.(*attempt)
		if env.err != nil || !isLong(a, f.step) {
			return recompute(env)
		}
		work, item := env.work, env.item
		p := env.runningFolds().partialOf(env, f, a)
		env.item = item
		env.work = work + p.work
		if result, ok := f.finish(env, p); ok {
			return result
		}
		env.work, env.err = work, nil
		return recompute(env)
	}
}

// finish returns the fold's result. It is not ok where only the loops can tell the error: if the work is past its
// limit, or an extra argument is no plain number, time or duration.
func (f *fold) finish(env *Env, p partial) (result value, ok bool) {
	for _, extra := range f.extras {
		v := extra(env)
		plain := v.Text == "" && (isNil(v) || v.IsNumber() || v.Kind == event.Time || v.Kind == event.Duration)
		if !env.charge(f.root, 1) || !plain {
			return value{}, false
		}
		f.reach(env, &p, v)
	}
	switch {
	case env.work > workLimit:
		return value{}, false
	case p.err != nil:
		env.err = p.err
		return value{}, true
	case f.kind == foldCount || f.kind == foldSum && p.count == 0:
		return intValue(p.count), true
	case f.kind == foldMean && p.count > 0:
		return divide(env, f.root, p.value, intValue(p.count)), true
	}
	return p.value, true
}

// take adds an event to a partial fold, unless that is past the limit on work. It overwrites env.work and env.item.
func (f *fold) take(env *Env, p *partial, e *event.Event) {
	if p.work > workLimit {
		return
	}
	scratch := env.markScratch()
	for _, v := range f.valuesOf(env, p, e) {
		f.reach(env, p, v)
	}
	p.work = env.work
	env.dropScratch(scratch)
}

// valuesOf passes an event through the stages, and returns the values that reach the end, on env's stack.
// It sets env.work to the fold's work so far.
func (f *fold) valuesOf(env *Env, p *partial, e *event.Event) []value {
	env.work = p.work
	v := env.eventValue(e)
	for i := range f.stages {
		if p.err != nil && i >= p.errStage {
			return nil
		}
		stage, passes := &f.stages[i], true
		env.item = v
		env.work += stage.cost
		if stage.test != nil {
			passes = stage.test(env)
		} else {
			v = stage.read(env)
		}
		if p.takeError(env, i) || !passes {
			return nil
		}
		env.work += stage.listWork
	}
	base := len(env.stack)
	if f.flattens() {
		env.pushLeaves(f.root, []value{v}, false, 1)
		env.err = nil // it can only have run out of work, which env.work shows
	} else {
		env.push(v)
	}
	return env.stack[base:]
}

// takeError moves env's error to the partial fold, and reports whether there was one.
func (p *partial) takeError(env *Env, stage int) bool {
	if env.err == nil {
		return false
	}
	p.value, p.err, p.errStage = value{}, env.err, stage
	env.err = nil
	return true
}

// reach adds a value that has passed all stages.
func (f *fold) reach(env *Env, p *partial, v value) {
	if p.err != nil || isNil(v) && f.kind != foldCount {
		return
	}
	switch n := f.root; f.kind {
	case foldCount:
	case foldSum:
		p.value = env.addToSum(n, p.value, v, p.count == 0)
	case foldMean:
		if p.count == 0 {
			p.value = zeroOfMean(v)
		}
		p.value = add(env, n, p.value, v)
	case foldMin, foldMax:
		if p.count == 0 {
			p.value = v
		}
		if env.compare(n, v, p.value) == f.wanted() {
			p.value = v
		}
	}
	p.count++
	p.takeError(env, len(f.stages))
}

func (f *fold) wanted() order {
	if f.kind == foldMin {
		return less
	}
	return greater
}
