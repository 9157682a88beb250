package explain

import (
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
)

// This file lets a replay follow a live rule through its changes.

// Phase is how a live rule stood to the events of some time. The zero Phase is that of a rule that runs.
type Phase struct {
	// What is Paused, Absent or Warming.
	What trace.What
	// Why ends a sentence about each event.
	Why string
}

func (p Phase) missesEvents() bool { return p.What == Paused || p.What == Absent }

// Pipeline returns the explainer's engine, for what the public API lacks.
func (x *Explainer) Pipeline() *pipeline.Pipeline { return (*pipeline.Pipeline)(x.Engine) }

// Revise puts other versions of the rule, which comes first in the settings, and of its inputs in force.
// If text is set, it becomes a moment. After an error the engine is as it was.
func (x *Explainer) Revise(settings engine.Config, phase Phase, at time.Time, text string) error {
	x.flushResolved(nil)
	x.complete()
	if text != "" && (x.result.Events > 0 || x.rule.ExpectedKeys != "") && !at.IsZero() {
		x.begin(trace.Effect{What: Change, Time: at})
		x.join(trace.Effect{What: Change, Why: text})
	}
	x.setRule(settings.Rules[0])
	x.phase = phase
	if err := x.Pipeline().Retrace(traceable(settings)); err != nil {
		return err
	}
	if x.current != nil && x.current.What == string(Change) {
		x.addResolved()
	}
	return nil
}

// traceable replaces a pause of the explained rule by a filter that nothing passes. That drops the same state, and the
// events that the rule misses are still traced.
func traceable(settings engine.Config) engine.Config {
	settings.Rules = slices.Clone(settings.Rules)
	if r := &settings.Rules[0]; r.Paused {
		r.Paused, r.Filter, r.ExpectedKeys = false, rule.PassesNothing, ""
	}
	return settings
}

// Restart lets the events that wait go by, and replaces the engine by one that has seen none.
func (x *Explainer) Restart(settings engine.Config) error {
	x.Engine.EndAtLastEvent()
	return x.start(settings)
}
