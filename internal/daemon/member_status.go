package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/cluster"
)

// reportTimeout is how long a status waits for a node that is silent.
const reportTimeout = 2 * time.Second

// askReport is asked with the holder of each unit, so that one which two nodes run for a moment is counted once.
var askReport = cluster.Method[map[string]string, report]("status")

// report is one node's part of the status.
type report struct {
	Error string                      `json:"error,omitempty"`
	Units map[string]api.SourceStatus `json:"units"`
	// Figures are by source, over the units that run there.
	Figures map[string]engine.Status  `json:"figures"`
	Sinks   map[string]api.SinkStatus `json:"sinks"`
	Reload  *api.LoadStatus           `json:"reload"`
	Upload  *api.LoadStatus           `json:"upload"`
}

func (m *member) report(holders map[string]string) report {
	me := m.node.Name()
	r := report{
		Units: map[string]api.SourceStatus{}, Figures: map[string]engine.Status{}, Sinks: map[string]api.SinkStatus{},
		Reload: loadStatus(m.catalog.LastReload()), Upload: loadStatus(m.catalog.LastUpload()),
	}
	if err := m.Ready(); err != nil {
		r.Error = err.Error()
	}
	figures := map[string][]engine.Status{}
	for _, p := range m.places {
		switch here, trouble := m.stayAt(p); {
		case holders[p.name] != me:
		case here != nil:
			status := here.Status()
			r.Units[p.name] = p.source.unitStatus(p.index, status, here.Err())
			figures[p.source.Name] = append(figures[p.source.Name], status.Engine)
		case trouble != nil:
			r.Units[p.name] = p.idleStatus(trouble.Error())
		}
	}
	for source, parts := range figures {
		r.Figures[source] = partition.SumStatus(parts)
	}
	for _, sink := range m.sinks.status() {
		if m.node.Roster().Sinks[sink.Name] == me {
			r.Sinks[sink.Name] = sink
		}
	}
	return r
}

func (p *place) idleStatus(why string) api.SourceStatus {
	return api.SourceStatus{Name: p.source.Name, Partition: p.source.partitionLabel(p.index), Error: why}
}

// describe fills a status in for the whole cluster. It is ready if every unit is being matched.
func (m *member) describe(status *api.Status) {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	roster, reports := m.node.Roster(), map[string]report{}
	status.Cluster, status.Node, status.RuleFiles = m.config.Cluster, m.node.Name(), m.catalog.State().Files()
	for _, outcome := range cluster.AskEach(ctx, m.node, roster.Nodes(), askReport, roster.Units) {
		name, r := outcome.Member, outcome.Reply
		if outcome.Err != nil {
			r.Error = outcome.Err.Error()
		}
		reports[name] = r
		known := roster.Members[name]
		status.Nodes = append(status.Nodes, api.NodeStatus{
			Name: name, HTTP: known.HTTP, Joined: known.Joined, Ready: r.Error == "", Error: r.Error,
			Units: roster.UnitsOf(name), Sinks: roster.SinksOf(name), RuleFiles: known.Files,
		})
		status.Reload, status.Upload = worseReload(status.Reload, r.Reload), laterUpload(status.Upload, r.Upload)
	}
	for _, p := range m.places {
		entry := p.statusIn(roster, reports)
		if status.Sources = append(status.Sources, entry); status.Ready && entry.Error != "" {
			status.Ready, status.Error = false, "source "+p.name+": "+entry.Error
		}
	}
	for _, s := range m.sources {
		parts := each(roster.Nodes(), func(node string) engine.Status { return reports[node].Figures[s.Name] })
		for _, rule := range partition.SumStatus(parts).Rules {
			status.Rules = append(status.Rules, ruleStatus(s.Name, rule))
		}
	}
	status.Sinks = m.sinksIn(roster, reports)
}

func (p *place) statusIn(roster cluster.Roster, reports map[string]report) api.SourceStatus {
	node := roster.Units[p.name]
	entry, reported := reports[node].Units[p.name]
	if node == "" {
		entry = p.idleStatus("no node has taken it yet")
	} else if !reported {
		entry = p.idleStatus(cmp.Or(reports[node].Error, "it is starting or stopping"))
	}
	entry.Node = node
	return entry
}

// sinksIn lists this node's sinks, and then those that only others know.
func (m *member) sinksIn(roster cluster.Roster, reports map[string]report) []api.SinkStatus {
	all := m.sinks.status()
	for _, name := range slices.Sorted(maps.Keys(roster.Sinks)) {
		if m.sinks.named(name) == nil {
			all = append(all, api.SinkStatus{Name: name})
		}
	}
	for i, known := range all {
		node := roster.Sinks[known.Name]
		sent, reported := reports[node].Sinks[known.Name]
		if !reported {
			sent = api.SinkStatus{Name: known.Name, Format: known.Format, Error: cmp.Or(reports[node].Error, "no node sends for it yet")}
		}
		sent.Node = node
		all[i] = sent
	}
	return all
}

// worseReload prefers a failure, since each node has files of its own to mend.
func worseReload(a, b *api.LoadStatus) *api.LoadStatus {
	if a != nil && b != nil && a.OK != b.OK {
		if a.OK {
			return b
		}
		return a
	}
	return laterUpload(a, b)
}

func laterUpload(a, b *api.LoadStatus) *api.LoadStatus {
	if a == nil || b != nil && b.Time.After(a.Time) {
		return b
	}
	return a
}

// describeOwn fills a status in with this node's share, so that metrics add up over the nodes.
// A rule's counters keep what units have counted here before they left, since a counter must not fall.
func (m *member) describeOwn(status *api.Status) {
	roster := m.node.Roster()
	r, me := m.report(roster.Units), m.node.Name()
	status.Cluster, status.Node = m.config.Cluster, me
	status.Nodes = each(roster.Nodes(), func(node string) api.NodeStatus { return api.NodeStatus{Name: node} })
	status.Reload, status.Upload, status.Sinks = r.Reload, r.Upload, slices.Collect(maps.Values(r.Sinks))
	status.Sources = slices.Collect(maps.Values(r.Units))
	m.mu.Lock()
	defer m.mu.Unlock()
	for source, figures := range r.Figures {
		running := map[string]engine.RuleStatus{}
		for _, rule := range figures.Rules {
			running[rule.ID] = rule
		}
		for _, rule := range partition.SumStatus([]engine.Status{figures, m.retired[source]}).Rules {
			if now, runs := running[rule.ID]; runs {
				rule.Version, rule.Paused, rule.UnseenFields = now.Version, now.Paused, now.UnseenFields
				status.Rules = append(status.Rules, ruleStatus(source, rule))
			}
		}
	}
}

// countersOf leaves out what an engine holds, which moves on with its unit.
func countersOf(figures engine.Status) engine.Status {
	return engine.Status{Rules: each(figures.Rules, func(r engine.RuleStatus) engine.RuleStatus {
		r.Attempts, r.Held, r.Keys, r.Firing = 0, 0, 0, 0
		return r
	})}
}
