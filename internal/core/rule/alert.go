package rule

import (
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/pattern"
)

// This file compiles what a rule of any kind says of its alerts.

// minRemind bounds the records that the mere passing of time makes.
const minRemind = 100 * time.Millisecond

// FiresOnce reports whether a key is reported only when it starts firing.
func (r *Compiled) FiresOnce() bool { return r.Resolve != "" || r.For > 0 }

// KeepsAlerts reports whether the alerts of an old version can go on firing, if the rule keeps its state.
func (r *Compiled) KeepsAlerts(old *Compiled) bool {
	return r.FiresOnce() == old.FiresOnce() && (r.Resolve == "") == (old.Resolve == "") && r.AlertOnTimeout == old.AlertOnTimeout
}

// compileAlert is given the scope of a whole match.
func (c *compiler) compileAlert(scope cond.Scope) {
	c.compileMessage(scope)
	for _, name := range slices.Sorted(maps.Keys(c.LabelsFrom)) {
		if _, fixed := c.Labels[name]; fixed {
			c.report([]string{"labels", name}, "the label %q has both a value and from; remove one", name)
		}
		c.Exprs.Labels = append(c.Exprs.Labels, Field{name, c.value(c.LabelsFrom[name], scope, "labels", name)})
	}
	switch {
	case c.Remind == 0:
	case c.Remind < minRemind:
		c.report([]string{"remind"}, "remind is too short; write at least %v", minRemind)
	case !c.FiresOnce():
		c.report([]string{"remind"}, "remind repeats an alert while its key is firing, and no key fires without resolve; add resolve, or remove remind")
	}
	if c.Suppress.Allow < 0 || c.Suppress.Allow > MaxAllow {
		c.report([]string{"suppress", "allow"}, "allow is a number of matches; write one from 1 to %d", MaxAllow)
	}
}

// MaxAllow bounds Suppress.Allow.
const MaxAllow = 1_000_000

func (c *compiler) checkAlertOn() {
	switch path := []string{"alertOn"}; {
	case !c.AlertOnTimeout:
	case c.Window != nil || c.Feature != nil:
		c.report(path, "alertOn is for pattern rules, since only an attempt can time out; remove it")
	case c.NoTimeouts:
		c.report(path, "alertOn: timeout makes the timeouts the rule's matches, and timeouts: false turns them off; remove timeouts: false")
	case c.Pattern.Within == 0 && !hasTimeLimit(c.Pattern.Elements):
		c.report(path, "no attempt can time out, so the rule would never report; add a time limit, as in within: 15m")
	}
}

func hasTimeLimit(elements []pattern.Element) bool {
	return slices.ContainsFunc(elements, func(e pattern.Element) bool { return e.Within != 0 || e.Gap != 0 || hasTimeLimit(e.Group) })
}
