package daemon

import (
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/metrics"
)

// service is the daemon as the API sees it.
type service struct {
	nats       *natsio.Server // nil with an external server
	conn       *natsio.Conn
	catalog    *catalog.Catalog
	sources    sources
	engines    engines
	member     *member // nil without a cluster
	sinks      sinks
	eventBytes int
	started    time.Time
}

func (d *Daemon) service(c config.Config) api.Service {
	s := &service{
		nats: d.nats, conn: d.conn, catalog: d.catalog, sources: d.sources, engines: d.engines(), member: d.member, sinks: d.sinks,
		eventBytes: c.Limits.Engine.EventBytes, started: time.Now().UTC(),
	}
	var checkpoints api.Checkpoints = s
	if d.member != nil {
		checkpoints = d.member
	}
	return api.Service{
		Monitor: s, Events: s, Checkpoints: checkpoints, Records: recordReader{d.records}, Rules: editor{d.catalog}, Lists: editor{d.catalog},
		Analysis: d.analyst(c), Metrics: metrics.Handler(s.ownStatus), RuleFileBytes: c.Limits.Rules.FileBytes, ListBytes: c.Limits.Rules.ListBytes,
	}
}

func (s *service) Ready() error {
	if s.member != nil {
		return s.member.Ready()
	}
	if s.nats != nil {
		if err := s.nats.Err(); err != nil {
			return err
		}
	}
	if err := s.conn.Err(); err != nil {
		return err
	}
	for _, u := range s.sources.units() {
		if err := u.Err(); err != nil {
			return named(u.Name(), err)
		}
	}
	return nil
}
