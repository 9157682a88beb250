package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
)

// A replay runs the rules that were in force. If one of them is why the source got stuck, a pause or a delete could not
// take effect until the replay was through. So a slow replay starts over without the rules that have been stopped since.

const (
	// callPatience bounds one call of the engine in a replay that runs a stopped rule, and replayPatience all of them.
	callPatience   = 2 * time.Second
	replayPatience = 30 * time.Second
	patienceTick   = 100 * time.Millisecond
)

var errGaveUp = errors.New("the replay of a stopped rule takes too long")

// leftOutReason ends the reason of a gap, with the rules' ids after it. Sinks read it from stored records, so it must stay.
const leftOutReason = "the replay was slow, so it left out the rules that are now paused or deleted, whose last records may be missing: "

// LeftOutRules returns the ids of the rules that a replay has left out, given the reason of a gap.
func LeftOutRules(reason string) []string {
	if _, ids, found := strings.Cut(reason, leftOutReason); found {
		return strings.Split(ids, ", ")
	}
	return nil
}

// stoppedRules are the rules that today's settings pause or lack.
type stoppedRules struct {
	running map[string]bool
	// spent is how long the engine has run any of them.
	spent time.Duration
	// leftOut says that the replay has given up on them.
	leftOut bool
	// ids are those that it has left out of any generation.
	ids []string
}

func newStoppedRules(today engine.Config) *stoppedRules {
	s := &stoppedRules{running: map[string]bool{}}
	for _, r := range today.Rules {
		s.running[r.ID] = !r.Paused
	}
	return s
}

func (s *stoppedRules) has(r engine.Rule) bool { return !r.Paused && !s.running[r.ID] }

// in returns the ids of a generation's stopped rules.
func (s *stoppedRules) in(g *Generation) (ids []string) {
	for _, r := range g.Settings.Rules {
		if s.has(r) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// leaveOut returns the generation without the stopped rules, once the replay has given up on them.
// Those that other rules read stay, paused.
func (s *stoppedRules) leaveOut(g *Generation) (*Generation, error) {
	if !s.leftOut {
		return g, nil
	}
	s.ids = slices.Compact(slices.Sorted(slices.Values(append(s.ids, s.in(g)...))))
	settings := g.Settings
	settings.Rules = rule.AllWithInputs(convert(slices.DeleteFunc(slices.Clone(settings.Rules), s.has), ruleID), settings.Rules)
	for i, r := range settings.Rules {
		settings.Rules[i].Paused = r.Paused || s.has(r)
	}
	return NewGeneration(settings, g)
}

// watch cancels a call of the engine with errGaveUp if it runs a stopped rule for too long. Time in which the output
// fails does not count. The caller calls end after the call.
func (s *stoppedRules) watch(g *Generation, output *Writer, cancel context.CancelCauseFunc) (end func()) {
	if s.leftOut || !slices.ContainsFunc(g.Settings.Rules, s.has) {
		return func() {}
	}
	var outage time.Duration
	began, ended, watched := time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		for busy := time.Duration(0); busy < callPatience && s.spent+busy < replayPatience; busy = time.Since(began) - outage {
			select {
			case <-ended:
				return
			case <-time.After(patienceTick):
			}
			if output.Err() != nil {
				outage += patienceTick
			}
		}
		cancel(errGaveUp)
	}()
	return func() {
		close(ended)
		<-watched
		s.spent += time.Since(began) - outage
	}
}
