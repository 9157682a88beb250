package daemon

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/natsio"
)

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
	for _, source := range s.sources {
		if subjects := source.input().Intake; len(subjects) > 0 {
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
