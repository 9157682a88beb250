package stage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// RuleStatus is one rule's health.
type RuleStatus struct {
	ID      string
	Version int
	Paused  bool
	// Unreported says that the matches, timeouts and alerts counted here exist only for the rules that read them.
	Unreported bool
	// Events is how many passed the filter.
	Events, Matches, Timeouts uint64
	// Suppressed is how many matches were held back, and Resolved how many alerts have ended.
	Suppressed, Resolved uint64
	// Reminders is how many there have been.
	Reminders uint64
	// Dropped is how many attempts and other pieces of state a limit ended.
	Dropped uint64
	// NilKeys is how many events were passed over for lack of a key.
	NilKeys uint64
	// Errors is how often an expression failed.
	Errors uint64
	// EarlierErrors and EarlierDropped are how many of Errors and Dropped came before this Version.
	EarlierErrors, EarlierDropped uint64
	// LastError is this version's latest failure, LastErrorEvent the start of its event, and LastErrorTime its event time.
	LastError, LastErrorEvent string
	LastErrorTime             time.Time
	// MixedTypes is how often a comparison met values of different types, or a key met a list. EarlierMixedTypes of those came
	// before this Version. MixedTypesAdvice says, for the first few of this version's, what to write.
	MixedTypes, EarlierMixedTypes uint64
	MixedTypesAdvice              []string
	// Attempts is how many are open, and Held how many matches wait for an older attempt to end.
	Attempts, Held int
	// Keys is how many have an attempt or a window.
	Keys int
	// Firing is how many keys have an alert that has not ended.
	Firing int
	// UnseenFields are read by the rule, and have been in no event.
	UnseenFields []string
	// AmbiguousFields are those that it reads as event.NAME, and that an event has had both at its top and in its field named event.
	// The first is read.
	AmbiguousFields []string
	// SilentInputs are the rules and features that it reads in vain: they are paused, or are shadows while it is none.
	SilentInputs []string
	// UnwatchedKeys is how many of its expected keys cannot be missed yet, since time begins only with the first event.
	UnwatchedKeys int
	// CoveredSince is the event time from which it has seen every event. It is zero before the first, and while it is paused.
	CoveredSince time.Time
	// Uncovered says that it has not yet covered its Warmup. ReportsFrom is when it will have, unless CoveredSince is zero.
	Uncovered   bool
	ReportsFrom time.Time

	// The fields below are estimates from samples, which only a service takes.

	// CPU is the time spent on the rule's keys, without its filter, its key and the encoding of its records.
	CPU time.Duration
	// Bytes is the size of its state, as Limits.StateBytes counts it.
	Bytes int64
	// BusiestKeys have had the most events lately, the busiest first.
	BusiestKeys []BusyKey
}

// BusyKey is a key with many recent events.
type BusyKey struct {
	// Key has a text for each part of the rule's key. Secret parts are masked, and long ones cut short.
	Key []string
	// Rate is the events per second, over about the last ten seconds, that started state or met the key's state.
	Rate float64
}

const (
	shownKeys     = 5
	shownKeyBytes = 256
	// typicalKeyBytes stands in for the length of the keys of alerts and suppressions.
	typicalKeyBytes = 16
)

// Busiest returns the busiest of some keys, in order. It reorders keys.
func Busiest(keys []BusyKey) []BusyKey {
	slices.SortStableFunc(keys, func(a, b BusyKey) int { return cmp.Compare(b.Rate, a.Rate) })
	return keys[:min(len(keys), shownKeys)]
}

// Union returns the texts of two lists, sorted and each once.
func Union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// SlowRules returns the rules that the workers are timing, as they do all slow calls. Any goroutine may call it.
func (s *Set) SlowRules() (ids []string) {
	for _, stage := range *s.shared.Load() {
		for _, w := range stage.workers {
			if id := w.Meter.Timing(); id != "" {
				ids = append(ids, rule.OwnerOf(id))
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (r *Rule) cpu() time.Duration {
	total := r.pastCPU
	for _, shard := range r.shards {
		total += shard.Status().CPU
	}
	return total
}

// addUsage adds the rule's estimates to its status.
func (r *Rule) addUsage(s *RuleStatus) {
	s.CPU = r.cpu()
	s.Bytes = int64(r.Firing.Len()+r.Suppressed.Len()) * (state.ValueBytes("") + typicalKeyBytes)
	if sample := r.Firing.Due(nanos.Never); sample != nil {
		s.Bytes += int64(r.Firing.Len()) * sample.State.Bytes()
	}
	var keys []operator.KeyRate
	for _, shard := range r.shards {
		usage := shard.Usage()
		s.Bytes += usage.Bytes
		keys = append(keys, usage.Keys...)
	}
	if r.Rule.KeyParts == 0 {
		return
	}
	slices.SortFunc(keys, func(a, b operator.KeyRate) int { return cmp.Compare(b.Rate, a.Rate) })
	for _, k := range keys[:min(len(keys), shownKeys)] {
		s.BusiestKeys = append(s.BusiestKeys, BusyKey{Key: r.showKey(k.Key), Rate: k.Rate})
	}
}

func (r *Rule) showKey(key string) []string {
	parts := rule.SplitKey(nil, key, r.Rule.KeyParts)
	for i, part := range parts {
		switch {
		case i >= len(r.Rule.SecretKey) || r.Rule.SecretKey[i]:
			parts[i] = redact.Mask
		case part == cond.NullKey:
			parts[i] = rule.NullName
		case len(part) > shownKeyBytes:
			parts[i] = strings.ToValidUTF8(part[:shownKeyBytes], "") + "…"
		}
	}
	return parts
}

// counters returns what the rule's filter, key and operator have made of events since the rule began.
func (r *Rule) counters() rule.Counters {
	total := r.offset
	if r.classCounters != nil {
		total.Add(*r.classCounters)
	}
	for _, shard := range r.shards {
		total.Add(shard.Status().Counters)
	}
	return total
}

// Status returns a rule's health, for which all parts of a query count. unseen reports whether no event has had a field.
func (s *Set) Status(r *Rule, p *plan.Plan, frontier int64, unseen func(*event.Field) bool) RuleStatus {
	status := r.statusOfPart(p, frontier, unseen)
	before := r.Rule.Before()
	if before == nil {
		return status
	}
	inner := s.Status(s.Rule(before.ID), p, frontier, unseen)
	if status.LastError == "" || inner.LastErrorTime.After(status.LastErrorTime) {
		status.LastError, status.LastErrorEvent, status.LastErrorTime = inner.LastError, inner.LastErrorEvent, inner.LastErrorTime
	}
	status.Events, status.UnseenFields = inner.Events, inner.UnseenFields
	status.Errors += inner.Errors
	status.MixedTypes += inner.MixedTypes
	status.EarlierMixedTypes += inner.EarlierMixedTypes
	status.MixedTypesAdvice = Union(status.MixedTypesAdvice, inner.MixedTypesAdvice)
	status.Dropped += inner.Dropped
	status.EarlierErrors += inner.EarlierErrors
	status.EarlierDropped += inner.EarlierDropped
	status.Attempts += inner.Attempts
	status.Held += inner.Held
	status.Keys += inner.Keys
	status.CPU += inner.CPU
	status.Bytes += inner.Bytes
	status.BusiestKeys = Busiest(append(status.BusiestKeys, inner.BusiestKeys...))
	return status
}

func (r *Rule) statusOfPart(p *plan.Plan, frontier int64, unseen func(*event.Field) bool) RuleStatus {
	status := r.status(unseen)
	status.Uncovered = !status.Paused && !r.Covers(frontier)
	if r.CoveredSince != nanos.Never {
		status.CoveredSince = nanos.Time(r.CoveredSince)
		if status.Uncovered {
			status.ReportsFrom = nanos.Time(r.ReportsFrom())
		}
	}
	status.SilentInputs = p.SilentInputs(r.Rule.Compiled)
	if r.stage.workers[0].Meter.Clock != nil {
		r.addUsage(&status)
	}
	return status
}

func (r *Rule) status(unseen func(*event.Field) bool) RuleStatus {
	const shownOfErrorEvent = 1024
	total := r.counters()
	total.Add(r.Counters)
	s := RuleStatus{
		ID: r.Rule.ID, Version: r.Rule.ShownVersion(), Paused: r.Rule.Paused, Unreported: r.Rule.NoReport, Firing: r.Firing.Len(),
		Events: total.Events, NilKeys: total.NilKeys, Errors: total.Errors, Matches: r.Counts.Matches, Timeouts: r.Counts.Timeouts,
		Suppressed: r.Counts.Suppressed, Resolved: r.Counts.Resolved, Reminders: r.Counts.Reminders, Dropped: r.Counts.Dropped,
		EarlierErrors: r.earlierErrors, EarlierDropped: r.earlierDropped, MixedTypes: total.MixedTypes, EarlierMixedTypes: r.earlierMixed,
	}
	for i := 0; i < len(total.Mixed) && total.MixedTypes > r.earlierMixed; i++ {
		s.MixedTypesAdvice = Union(s.MixedTypesAdvice, []string{total.Mixed[i].String()})
	}
	for _, shard := range r.shards {
		share := shard.Status()
		s.Keys += share.Keys
		s.Attempts += share.Attempts
		s.Held += share.Held
	}
	failed := total.Errors > r.earlierErrors && total.LastError != nil
	if failed {
		s.LastError = total.LastError.Error()
	}
	if failed && total.LastErrorTime != 0 {
		s.LastErrorTime = nanos.Time(total.LastErrorTime)
	}
	if failed && total.LastErrorEvent != nil {
		raw := r.Rule.Secrets.Hide(total.LastErrorEvent.Raw())
		s.LastErrorEvent = strings.ToValidUTF8(raw[:min(len(raw), shownOfErrorEvent)], "")
	}
	for _, field := range r.Rule.EventFields {
		if !s.Paused && (len(r.Rule.From) == 0 || s.Events > 0) && unseen(field) {
			s.UnseenFields = append(s.UnseenFields, field.String())
		}
	}
	return s
}

// Inspect returns what the rule keeps for a key.
func (r *Rule) Inspect(key string, frontier int64) operator.KeyState {
	s := operator.KeyState{Attempts: []operator.OpenAttempt{}}
	if e := r.Firing.Get(key); e != nil {
		s.Firing = e.State.MatchID
	}
	if e := r.Suppressed.Get(key); e != nil && len(r.Rule.Suppress.By) == 0 && !r.Rule.Allows(&e.State) {
		if end := r.Rule.SuppressionEnd(e.State.Since); end > frontier {
			s.SuppressedUntil = nanos.Time(end)
		}
	}
	if shard := r.shardOf(key); shard != nil {
		shard.Inspect(key, &s)
	}
	return s
}

// Steps returns the figures of the rule's steps that take events, or nil if it has none.
func (r *Rule) Steps() (steps []operator.StepStatus) {
	if len(r.Rule.Steps) == 0 {
		return nil
	}
	all := make([]operator.StepStatus, len(r.Rule.Steps))
	for _, shard := range r.shards {
		shard.CountSteps(all)
	}
	for i, step := range r.Rule.Steps {
		if !step.Negation {
			all[i].Name = step.Name
			steps = append(steps, all[i])
		}
	}
	return steps
}
