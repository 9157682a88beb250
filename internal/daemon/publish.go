package daemon

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
)

func (s *service) Publish(ctx context.Context, subject string, headers map[string][]string, events [][]byte) error {
	subjectOf, err := s.chooseSubjects(subject, events)
	if err != nil {
		return err
	}
	limit := min(s.eventBytes, s.conn.MaxData(headers))
	for i, event := range events {
		if len(event) > limit {
			return api.Refusal{
				Status: http.StatusRequestEntityTooLarge,
				Detail: fmt.Sprintf("event %d has %d bytes, and the limit is %d; nothing was stored", i+1, len(event), limit),
			}
		}
	}
	if stored, err := s.conn.PublishEach(ctx, subjectOf, headers, events); err != nil {
		return fmt.Errorf("only the first %d of %d events are known to be stored: %w", stored, len(events), err)
	}
	return nil
}

// chooseSubjects returns the subject of the event at each index. It allows only those that a source reads, so that
// the API is no way into the rest of NATS.
func (s *service) chooseSubjects(subject string, events [][]byte) (func(int) string, error) {
	var intake []string
	var open []config.Source
	for _, source := range s.sources {
		if subjects := s.engines.input(source.Name).Intake; len(subjects) > 0 {
			intake, open = append(intake, subjects...), append(open, source.Source)
		}
	}
	var detail string
	switch {
	case len(open) == 0:
		return nil, api.Refusal{Status: http.StatusBadRequest, Detail: "no source reads a stream that can be published to"}
	case subject == "" && len(open) == 1:
		return defaultSubjects(open[0].Partitions, intake, events)
	case subject == "":
		detail = "there are several sources, so give ?subject="
	case !natsio.IsLiteralSubject(subject):
		detail = "the subject must be up to 1024 bytes of words with dots between, without spaces or wildcards"
	case !natsio.Overlaps(intake, subject):
		detail = fmt.Sprintf("no source reads the subject %q", subject)
	default:
		return func(int) string { return subject }, nil
	}
	return nil, api.Refusal{Status: http.StatusBadRequest, Detail: detail + "; the sources read " + strings.Join(intake, ", ")}
}

// defaultSubjects gives each event of a partitioned source the token that it needs.
func defaultSubjects(p config.Partitions, intake []string, events [][]byte) (func(int) string, error) {
	if p.Count == 0 {
		subject := strings.Join(fillIn(intake[0], 0), ".")
		return func(int) string { return subject }, nil
	}
	tokens, err := partition.NewTokens(p)
	if err != nil {
		return nil, err
	}
	subjects := make([]string, len(events))
	for i, event := range events {
		if subjects[i], err = partitionedSubject(p, tokens, intake, event); err != nil {
			return nil, badRequest(fmt.Errorf("the source is partitioned, and event %d gets no subject: %w; nothing was stored", i+1, err))
		}
	}
	return func(i int) string { return subjects[i] }, nil
}

func partitionedSubject(p config.Partitions, tokens *partition.Tokens, intake []string, event []byte) (string, error) {
	token, err := tokens.Of(event)
	if err != nil {
		return "", err
	}
	for _, filter := range intake {
		if words := fillIn(filter, p.Token); len(words) >= p.Token {
			words[p.Token-1] = token
			if subject := strings.Join(words, "."); natsio.IsLiteralSubject(subject) && natsio.Overlaps(intake, subject) {
				return subject, nil
			}
		}
	}
	return "", fmt.Errorf("its %s cannot be token %d of a subject in %s", p.By, p.Token, strings.Join(intake, ", "))
}

// fillIn returns the tokens of a subject that meets a filter: at least so many, if the filter allows that.
func fillIn(filter string, least int) []string {
	tokens := strings.Split(filter, ".")
	for tokens[len(tokens)-1] == ">" && len(tokens) < least {
		tokens = append(tokens, ">")
	}
	for i, token := range tokens {
		if token == "*" || token == ">" {
			tokens[i] = "http"
		}
	}
	return tokens
}
