package host

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/model"
)

// Publish returns once every event is stored. An empty subject stands for the default subject of the only source.
func (h *Host) Publish(ctx context.Context, subject string, headers map[string][]string, events [][]byte) error {
	select {
	case <-h.accepting:
	case <-h.ended:
		select {
		case <-h.accepting: // an open request is finished during a stop
		default:
			return errStopping
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	subjectOf, err := h.chooseSubjects(subject, events)
	if err != nil {
		return err
	}
	limit := min(h.config.Limits.Engine.EventBytes, h.conn.MaxData(headers))
	for i, event := range events {
		if len(event) > limit {
			return model.Refusal{
				Status: http.StatusRequestEntityTooLarge,
				Detail: fmt.Sprintf("event %d has %d bytes, and the limit is %d; nothing was stored", i+1, len(event), limit),
			}
		}
	}
	if stored, err := h.conn.PublishEach(ctx, subjectOf, headers, events); err != nil {
		return fmt.Errorf("only the first %d of %d events are known to be stored: %w", stored, len(events), err)
	}
	return nil
}

// InputOf returns how messages on a subject are read. Where several sources read it, the first decides.
func (h *Host) InputOf(ctx context.Context, subject string) engine.Input {
	select { // what the sources read is not known before
	case <-h.accepting:
	case <-h.ended:
	case <-ctx.Done():
	}
	for _, source := range h.config.Sources {
		if intake := h.Input(source.Name).Intake; len(intake) > 0 && (subject == "" || connection.Overlaps(intake, subject)) {
			return source.Input()
		}
	}
	return engine.Input{}
}

// chooseSubjects returns the subject of the event at each index. It allows only subjects that a source reads, so that
// the API cannot be used to publish elsewhere in NATS.
func (h *Host) chooseSubjects(subject string, events [][]byte) (func(int) string, error) {
	var intake []string
	var writable []config.Source
	for _, source := range h.config.Sources {
		if subjects := h.Input(source.Name).Intake; len(subjects) > 0 {
			intake = append(intake, subjects...)
			writable = append(writable, source)
		}
	}
	var detail string
	switch {
	case len(writable) == 0:
		return nil, model.BadRequest("no source reads a stream that can be published to")
	case subject == "" && len(writable) == 1:
		return defaultSubjects(writable[0], intake, events)
	case subject == "":
		detail = "there are several sources, so give ?subject="
	case !connection.IsLiteralSubject(subject):
		detail = "the subject must be up to 1024 bytes of words with dots between, without spaces or wildcards"
	case !connection.Overlaps(intake, subject):
		detail = fmt.Sprintf("no source reads the subject %q", subject)
	default:
		return func(int) string { return subject }, nil
	}
	return nil, model.BadRequest("%s; the sources read %s", detail, strings.Join(intake, ", "))
}

// defaultSubjects makes up subjects that the source reads. In a partitioned source, each has its event's partition token.
func defaultSubjects(source config.Source, intake []string, events [][]byte) (func(int) string, error) {
	p := source.Partitions
	if p.Count == 0 {
		subject := strings.Join(fillIn(intake[0], 0), ".")
		return func(int) string { return subject }, nil
	}
	tokens, err := partition.NewTokens(p, source.Input())
	if err != nil {
		return nil, err
	}
	subjects := make([]string, len(events))
	for i, event := range events {
		subjects[i], err = partitionedSubject(p, tokens, intake, event)
		if err != nil {
			return nil, model.BadRequest("the source is partitioned, and event %d gets no subject: %v; nothing was stored", i+1, err)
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
			if subject := strings.Join(words, "."); connection.IsLiteralSubject(subject) && connection.Overlaps(intake, subject) {
				return subject, nil
			}
		}
	}
	return "", fmt.Errorf("its %s cannot be token %d of a subject in %s", p.By, p.Token, strings.Join(intake, ", "))
}

// fillIn returns the tokens of a subject that matches a filter. A trailing > is stretched to give at least minTokens.
func fillIn(filter string, minTokens int) []string {
	tokens := strings.Split(filter, ".")
	for tokens[len(tokens)-1] == ">" && len(tokens) < minTokens {
		tokens = append(tokens, ">")
	}
	for i, token := range tokens {
		if token == "*" || token == ">" {
			tokens[i] = "http"
		}
	}
	return tokens
}
