package host

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/partition"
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
		u, unitErr := s.get()
		if u != nil {
			unitErr = u.Err()
		}
		err = cmp.Or(err, sourceError(s.name, unitErr))
	}
	return err
}

// Status describes the whole service, which in a cluster includes the other nodes.
func (h *Host) Status() model.Status { return h.coordinator.status() }

// LocalStatus describes only this process's share of the work, so that metrics add up over the nodes of a cluster.
func (h *Host) LocalStatus() model.Status {
	name, roster := h.membership()
	r := h.report(roster.Units)
	status := model.Status{Error: r.Error, Sinks: []model.SinkStatus{}, Reload: r.Reload, Upload: r.Upload, Cluster: h.config.Cluster, Node: name}
	for _, node := range roster.Nodes() {
		status.Nodes = append(status.Nodes, model.NodeStatus{Name: node})
	}
	for _, s := range h.slots {
		if entry, ok := r.Units[s.name]; ok {
			status.Sources = append(status.Sources, entry)
		}
	}
	for _, s := range h.config.Sinks {
		if entry, ok := r.Sinks[s.Name]; ok {
			status.Sinks = append(status.Sinks, entry)
		}
	}
	return h.complete(status, func(source string) engine.Status { return h.withPastCounters(source, r.Engines[source]) })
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
		sum.Version, sum.Paused, sum.UnseenFields = rule.Version, rule.Paused, rule.UnseenFields
		current.Rules[i] = sum
	}
	return current
}

// complete adds the rules to a status, and whatever follows from its other fields. sum returns a source's engine status.
func (h *Host) complete(status model.Status, sum func(source string) engine.Status) model.Status {
	status.Ready = status.Error == ""
	status.Started = h.started
	status.Checkpoint = oldestCheckpoint(status.Sources)
	status.Rules = []model.RuleStatus{}
	for _, source := range h.config.Sources {
		for _, rule := range sum(source.Name).Rules {
			status.Rules = append(status.Rules, describeRule(source.Name, rule))
		}
	}
	slices.SortStableFunc(status.Rules, func(a, b model.RuleStatus) int { return strings.Compare(a.ID, b.ID) })
	for _, rule := range h.catalog.State().Rules() {
		if rule.Problems != nil {
			status.StoppedRules = append(status.StoppedRules, rule.ID)
		}
	}
	return status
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
