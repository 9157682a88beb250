package host

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/model"
)

// Ready returns why this process is not matching events, or nil. It ignores other nodes, so that a load balancer drops
// only the node that has the problem.
func (h *Host) Ready() error {
	err := h.conn.Err()
	if h.embedded != nil {
		err = cmp.Or(h.embedded.Err(), err)
	}
	if h.node != nil {
		err = cmp.Or(err, h.node.Err())
	}
	for _, s := range h.slots {
		err = cmp.Or(err, sourceError(s.name, s.err()))
	}
	return h.withDenied(err)
}

// Shortage says what this process lacks to keep running, or is empty.
func (h *Host) Shortage() string {
	if h.embedded == nil {
		return errorText(h.conn.Denied())
	}
	return h.embedded.Shortage()
}

// Status describes the whole service, which in a cluster includes the other nodes.
// The service is ready if this process is, and every unit is being matched.
func (h *Host) Status() model.Status {
	_, roster := h.membership()
	reports := h.coordinator.reports(roster)
	status := h.merge(roster, reports)
	for _, s := range h.slots {
		node := roster.Units[s.name]
		entry, reported := reports[node].Units[s.name]
		if !reported && node == "" {
			entry = s.describeIdle("no node has taken it yet")
		} else if !reported {
			entry = s.describeIdle(cmp.Or(reports[node].Error, "it is starting or stopping"))
		}
		entry.Node = node
		status.Sources = append(status.Sources, entry)
		if status.Ready && entry.Error != "" {
			status.Ready, status.Error = false, "source "+s.name+": "+entry.Error
		}
	}
	status.Sinks = h.reportedSinks(roster, reports)
	status.Checkpoint = oldestCheckpoint(status.Sources)
	return status
}

// LocalStatus describes only this process's share of the work, so that metrics add up over the nodes of a cluster.
func (h *Host) LocalStatus() model.Status {
	name, roster := h.membership()
	own := h.report(roster.Units)
	for source, current := range own.Engines {
		own.Engines[source] = h.withPastCounters(source, current)
	}
	status := h.merge(roster, map[string]report{name: own})
	status.Sources = slices.Collect(maps.Values(own.Units))
	status.Sinks = slices.Collect(maps.Values(own.Sinks))
	return status
}

// membership returns this node's name and the roster. Both are zero for a standalone process, so everything appears
// to be held by it.
func (h *Host) membership() (name string, roster cluster.Roster) {
	if h.node == nil {
		return "", cluster.Roster{}
	}
	return h.node.Name(), h.node.Roster()
}

// withPastCounters adds what a source's units counted in this process before they left, since a counter must not fall.
func (h *Host) withPastCounters(source string, current engine.Status) engine.Status {
	parts := []engine.Status{current}
	for _, s := range h.slotsOf(source) {
		s.mu.Lock()
		parts = append(parts, s.pastCounters)
		s.mu.Unlock()
	}
	sums := map[string]engine.RuleStatus{}
	for _, sum := range partition.SumStatus(parts).Rules {
		sums[sum.ID] = sum
	}
	for i, rule := range current.Rules {
		sum := sums[rule.ID]
		sum.Version, sum.Paused, sum.UnseenFields, sum.SilentInputs = rule.Version, rule.Paused, rule.UnseenFields, rule.SilentInputs
		sum.CoveredSince, sum.Uncovered, sum.ReportsFrom = rule.CoveredSince, rule.Uncovered, rule.ReportsFrom
		sum.UnwatchedKeys, sum.Unreported = rule.UnwatchedKeys, rule.Unreported
		current.Rules[i] = sum
	}
	return current
}

// merge returns a status without its sources and sinks. reports are by node.
func (h *Host) merge(roster cluster.Roster, reports map[string]report) model.Status {
	err := h.Ready()
	status := model.Status{Ready: err == nil, Error: errorText(err), Started: h.started, Rules: []model.RuleStatus{}}
	for _, warning := range []string{h.Shortage(), h.catalog.State().Warning()} {
		if warning != "" {
			status.Warnings = append(status.Warnings, warning)
		}
	}
	if h.node != nil {
		status.Cluster, status.Node, status.RuleFiles = h.config.Cluster, h.node.Name(), h.catalog.State().Files()
	}
	for _, name := range roster.Nodes() {
		known, problem := roster.Members[name], reports[name].Error
		status.Nodes = append(status.Nodes, model.NodeStatus{
			Name: name, HTTP: known.HTTP, Joined: known.Joined, Ready: problem == "", Error: problem,
			Units: roster.UnitsOf(name), Sinks: roster.SinksOf(name), RuleFiles: known.Files,
		})
	}
	engines := map[string][]engine.Status{}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		status.Reload = worseLoad(status.Reload, reports[name].Reload)
		status.Upload = laterLoad(status.Upload, reports[name].Upload)
		for source, part := range reports[name].Engines {
			engines[source] = append(engines[source], part)
		}
	}
	for _, source := range h.config.Sources {
		sum := partition.SumStatus(engines[source.Name])
		for _, clause := range plan.DescribeUnseen(sum.UnseenFields) {
			status.Warnings = append(status.Warnings, "source "+source.Name+": "+clause)
		}
		for _, rule := range sum.Rules {
			described := describeRule(source.Name, rule)
			if stored, err := h.catalog.State().Rule(rule.ID); err == nil {
				described.Shadow = stored.EngineRule().Shadow
			}
			status.Rules = append(status.Rules, described)
		}
	}
	status.Rules = markWarming(status.Rules, reports)
	markAges(status.Rules, reports)
	status.PendingRules = h.markPending(status.Rules, engines)
	slices.SortStableFunc(status.Rules, func(a, b model.RuleStatus) int { return strings.Compare(a.ID, b.ID) })
	for _, rule := range h.catalog.State().Rules() {
		if rule.Problems != nil {
			status.StoppedRules = append(status.StoppedRules, rule.ID)
		}
	}
	return status
}

// markAges gives each rule the age of the oldest figures that went into its own.
func markAges(rules []model.RuleStatus, reports map[string]report) {
	ages := map[string]float64{}
	for _, r := range reports {
		for _, u := range r.Units {
			ages[u.Name] = max(ages[u.Name], u.FiguresAgeSeconds)
		}
	}
	for i := range rules {
		rules[i].FiguresAgeSeconds = ages[rules[i].Source]
	}
}

// markPending marks the rules that run otherwise than they are stored. It returns their ids, and those of stored rules
// that a running source lacks.
func (h *Host) markPending(rules []model.RuleStatus, running map[string][]engine.Status) (ids []string) {
	stored := map[string]*catalog.Rule{}
	for _, rule := range h.catalog.State().Rules() {
		if rule.Problems == nil {
			stored[rule.ID] = rule
		}
	}
	pending := map[string]bool{}
	for source, parts := range running {
		for _, part := range parts {
			has := make(map[string]bool, len(part.Rules))
			for _, r := range part.Rules {
				has[r.ID] = true
				if rule := stored[r.ID]; rule == nil || rule.Source != source || rule.Version() != r.Version || rule.Paused != r.Paused {
					pending[r.ID] = true
				}
			}
			for id, rule := range stored {
				if rule.Source == source && !has[id] {
					pending[id] = true
				}
			}
		}
	}
	for i := range rules {
		rules[i].ChangePending = pending[rules[i].ID]
	}
	return slices.Sorted(maps.Keys(pending))
}

// oldestCheckpoint returns nil if a unit has none.
func oldestCheckpoint(sources []model.SourceStatus) (oldest *model.Checkpoint) {
	for _, s := range sources {
		last := s.Checkpoints.Last
		if last == nil {
			return nil
		}
		if oldest == nil || last.Time.Before(oldest.Time) {
			oldest = last
		}
	}
	return oldest
}

// reportedSinks lists the sinks of this node's configuration, and then those that only other nodes have.
func (h *Host) reportedSinks(roster cluster.Roster, reports map[string]report) []model.SinkStatus {
	all := []model.SinkStatus{}
	add := func(name, format string) {
		node := roster.Sinks[name]
		entry, reported := reports[node].Sinks[name]
		if !reported {
			entry = model.SinkStatus{Name: name, Format: format, Error: cmp.Or(reports[node].Error, "no node sends for it yet")}
		}
		entry.Node = node
		all = append(all, entry)
	}
	for _, s := range h.config.Sinks {
		add(s.Name, s.Format)
	}
	for _, name := range slices.Sorted(maps.Keys(roster.Sinks)) {
		if h.sinks[name] == nil {
			add(name, "")
		}
	}
	return all
}

// worseLoad prefers a failure to a later success, since each node has its own rule files to fix.
func worseLoad(a, b *model.LoadStatus) *model.LoadStatus {
	switch {
	case a == nil || b == nil || a.OK == b.OK:
		return laterLoad(a, b)
	case a.OK:
		return b
	}
	return a
}

func laterLoad(a, b *model.LoadStatus) *model.LoadStatus {
	if a == nil || b != nil && b.Time.After(a.Time) {
		return b
	}
	return a
}
