// Package nfa compiles a pattern to a flat program, and steps one key's attempts through it.
// It reads neither events nor conditions: a [Host] answers for those. It is for programs that have their own type of
// event; package engine does all of the following for JSON.
//
// Keep a [State] for each key. For each of the key's events, in order, call [Machine.Expire] while [State.Deadline] is
// at or before the event's time, and then [Machine.Offer]. A state without attempts can be dropped.
// Times and deadlines are nanoseconds.
//
// An attempt is a partial match. A way is an edge of the automaton: it leads from the step that took an attempt's last
// event to a step that may take the next. To read the code, start with the way type and then Machine.Offer.
package nfa

import (
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/pattern"
)

// Never is the deadline of something that has none.
const Never int64 = nanos.Never

// Program is a compiled pattern. It is immutable, and String prints it.
type Program struct {
	opening    opening
	steps      []step
	conditions []Condition
	start      []way // the ways that begin an attempt
	fans       []fan
	within     int64 // Never if there is none
	skip       pattern.Strategy
	skipStep   int
	hasGreedy  bool
	weight     int // a measure of memory; see maxWeight
}

// Step describes a step. Steps are numbered in the order in which they are written, negations included.
type Step struct {
	Name string
	// List is set if the step can take several events: it repeats, or lies in a group that does.
	List bool
	// Negation is set if the step forbids an event and takes none.
	Negation bool
}

// Condition is a where or an until. Conditions are numbered from 0, and a [Host] is asked about them by number.
type Condition struct {
	// Source is the text that the pattern has for it.
	Source string
	// Path leads to the condition in a rule file.
	Path []string
	// Step is the step that it belongs to; for a group's until, the group's last step. It can read no later one.
	Step int
	// Starts is set if an event that meets it may begin an attempt.
	Starts bool
	// Advances is set if an event that meets it may change an open attempt.
	Advances bool
}

// Steps returns the program's steps.
func (p *Program) Steps() []Step {
	steps := make([]Step, len(p.steps))
	for i, s := range p.steps {
		steps[i] = s.Step
	}
	return steps
}

// Conditions returns the program's conditions. The caller must not change them.
func (p *Program) Conditions() []Condition { return p.conditions }

// Size returns about how many bytes of memory the program takes.
func (p *Program) Size() int { return p.weight * weightBytes }

// StartsOnAnyEvent reports whether an event that meets no condition can begin an attempt.
func (p *Program) StartsOnAnyEvent() bool {
	for i := range p.start {
		if p.steps[p.start[i].to].where == always {
			return true
		}
	}
	return false
}

// AdvancesOnAnyEvent reports whether an event that meets no condition can change an open attempt.
func (p *Program) AdvancesOnAnyEvent() bool {
	for i := range p.fans {
		if p.fans[i].watchFresh&anyEvent != 0 {
			return true
		}
	}
	return false
}

const (
	always = -1 // as a condition: every event meets it
	finish = -1 // as the step that a way leads to: the end of the pattern
	none   = -1
)

type step struct {
	Step
	where  int
	greedy bool
	// levels are the counts of the groups around the step, outermost first, then its own.
	levels []pattern.Count
	// The step's ways out are in fans[firstFan:endFan].
	firstFan, endFan int
}

// contiguity says which events a way can take.
type contiguity uint8

const (
	strict     contiguity = iota // only the very next event
	relaxed                      // the first event that meets the condition
	everyEvent                   // each event that meets the condition
)

// way leads from the step that took an attempt's last event to one that may take the next, or to the finish.
type way struct {
	to         int
	contiguity contiguity
	// level indexes the levels of the step that the way starts from. The way leaves all deeper levels.
	// It repeats this level if repeats is set, and else leaves it too.
	level   int
	repeats bool
	// limit is the time allowed after the attempt's last event, or Never.
	limit int64
	// absence is set on a way to finish that a notFollowedBy guards. Such a way is taken at its deadline.
	absence bool

	notNext       []int // steps that close the way before it sees the very next event
	notNextRepeat []int // steps that close a repeat after it has seen the very next event, once the minimum is reached
	notFollowedBy []int // steps that close the way after it has seen an event
	untilCloses   []int // the untils of the elements that the way stays in; they close it
	untilBlocks   []int // the untils of the elements that the way enters; they stop it from taking the event
	omitsGreedy   []int // optional greedy steps that the way passes by
	leavesGreedy  bool  // the way leaves a greedy step
}

// fan is up to 8 of the ways out of one step, so that a byte can tell which are open. A step with more ways has more fans.
type fan struct {
	from int
	ways []way
	// The conditions that can change these ways: at the event right after they open, and at later ones.
	watchFresh, watchLater watchSet
	finish                 int // index in ways, or none
}

const fanWidth = 8

// watchSet is a set of conditions, with a bit for each of the first watchedConditions.
// The last bit, anyEvent, stands for all later conditions, and for ways that any event can change.
type watchSet uint32

const (
	watchedConditions          = 31
	anyEvent          watchSet = 1 << watchedConditions
)

func watch(condition int) watchSet {
	if condition == always || condition >= watchedConditions {
		return anyEvent
	}
	return 1 << condition
}
