package host

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/model"
)

// reportTimeout is how long a status waits for a node that does not answer.
const reportTimeout = 2 * time.Second

// reportMethod takes the holder of each unit, as the calling node's roster has them.
var reportMethod = cluster.Method[map[string]string, report]("status")

// status merges the reports of all nodes. The cluster is ready if this node is, and every unit is being matched.
func (m *member) status() model.Status {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	status := model.Status{Error: errorText(m.Ready()), Cluster: m.config.Cluster, Node: m.node.Name(), RuleFiles: m.catalog.State().Files()}
	roster := m.node.Roster()
	reports := map[string]report{}
	for _, result := range cluster.CallEach(ctx, m.node, roster.Nodes(), reportMethod, roster.Units) {
		name, r := result.Member, result.Reply
		r.Error = cmp.Or(errorText(result.Err), r.Error)
		reports[name] = r
		known := roster.Members[name]
		status.Nodes = append(status.Nodes, model.NodeStatus{
			Name: name, HTTP: known.HTTP, Joined: known.Joined, Ready: r.Error == "", Error: r.Error,
			Units: roster.UnitsOf(name), Sinks: roster.SinksOf(name), RuleFiles: known.Files,
		})
		status.Reload = worseLoad(status.Reload, r.Reload)
		status.Upload = laterLoad(status.Upload, r.Upload)
	}
	for _, s := range m.slots {
		entry := s.reportedStatus(roster, reports)
		status.Sources = append(status.Sources, entry)
		if status.Error == "" && entry.Error != "" {
			status.Error = "source " + s.name + ": " + entry.Error
		}
	}
	status.Sinks = m.reportedSinks(roster, reports)
	return m.complete(status, func(source string) engine.Status {
		var parts []engine.Status
		for _, node := range roster.Nodes() {
			parts = append(parts, reports[node].Engines[source])
		}
		return partition.SumStatus(parts)
	})
}

func (s *slot) reportedStatus(roster cluster.Roster, reports map[string]report) model.SourceStatus {
	node := roster.Units[s.name]
	entry, reported := reports[node].Units[s.name]
	if node == "" {
		entry = s.describeIdle("no node has taken it yet")
	} else if !reported {
		entry = s.describeIdle(cmp.Or(reports[node].Error, "it is starting or stopping"))
	}
	entry.Node = node
	return entry
}

// reportedSinks lists the sinks of this node's configuration, and then those that only other nodes have.
func (m *member) reportedSinks(roster cluster.Roster, reports map[string]report) []model.SinkStatus {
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
	for _, s := range m.sinks {
		own := s.Status()
		add(own.Name, own.Format)
	}
	for _, name := range slices.Sorted(maps.Keys(roster.Sinks)) {
		if m.sinks.named(name) == nil {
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
