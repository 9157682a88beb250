package daemon

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/catalog"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/metrics"
	"github.com/cepd/cepd/internal/natsio"
	"github.com/cepd/cepd/internal/unit"
)

// service is the daemon as the API sees it.
type service struct {
	nats       *natsio.Server // nil with an external server
	conn       *natsio.Conn
	catalog    *catalog.Catalog
	units      []*unit.Unit
	sinks      sinks
	eventBytes int
	started    time.Time
}

func (d *Daemon) service(c config.Config) api.Service {
	s := &service{
		nats: d.nats, conn: d.conn, catalog: d.catalog, units: d.units, sinks: d.sinks,
		eventBytes: c.Limits.Engine.EventBytes, started: time.Now().UTC(),
	}
	return api.Service{
		Monitor: s, Events: s, Checkpoints: s, Records: recordReader{d.records}, Rules: editor{d.catalog}, Lists: editor{d.catalog},
		Analysis: d.analyst(c), Metrics: metrics.Handler(s.Status), RuleFileBytes: c.Limits.Rules.FileBytes, ListBytes: c.Limits.ListBytes,
	}
}

func (s *service) Ready() error {
	if s.nats != nil {
		if err := s.nats.Err(); err != nil {
			return err
		}
	}
	if err := s.conn.Err(); err != nil {
		return err
	}
	for _, u := range s.units {
		if err := u.Err(); err != nil {
			return named(u.Name(), err)
		}
	}
	return nil
}

func (s *service) Publish(ctx context.Context, subject string, events [][]byte) error {
	subject, err := s.chooseSubject(subject)
	if err != nil {
		return err
	}
	limit := min(s.eventBytes, s.conn.MaxPayload())
	for i, event := range events {
		if len(event) > limit {
			return api.Refusal{
				Status: http.StatusRequestEntityTooLarge,
				Detail: fmt.Sprintf("event %d has %d bytes, and the limit is %d; nothing was stored", i+1, len(event), limit),
			}
		}
	}
	if stored, err := s.conn.Publish(ctx, subject, events); err != nil {
		return fmt.Errorf("only the first %d of %d events are known to be stored: %w", stored, len(events), err)
	}
	return nil
}

// chooseSubject allows only subjects that a source reads, so that the API is no way into the rest of NATS.
func (s *service) chooseSubject(subject string) (string, error) {
	var intake []string
	sources := 0
	for _, u := range s.units {
		if subjects := u.Input().Intake; len(subjects) > 0 {
			intake = append(intake, subjects...)
			sources++
		}
	}
	var detail string
	switch {
	case sources == 0:
		return "", api.Refusal{Status: http.StatusBadRequest, Detail: "no source reads a stream that can be published to"}
	case subject == "" && sources == 1:
		return defaultSubject(intake[0]), nil
	case subject == "":
		detail = "there are several sources, so give ?subject="
	case !natsio.IsLiteralSubject(subject):
		detail = "the subject must be up to 1024 bytes of words with dots between, without spaces or wildcards"
	case !natsio.Overlaps(intake, subject):
		detail = fmt.Sprintf("no source reads the subject %q", subject)
	default:
		return subject, nil
	}
	return "", api.Refusal{Status: http.StatusBadRequest, Detail: detail + "; the sources read " + strings.Join(intake, ", ")}
}

// defaultSubject fills a filter's wildcards in.
func defaultSubject(filter string) string {
	tokens := strings.Split(filter, ".")
	for i, token := range tokens {
		if token == "*" || token == ">" {
			tokens[i] = "http"
		}
	}
	return strings.Join(tokens, ".")
}
