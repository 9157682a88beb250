package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
)

// mergedInput has JetStream copy a source's events from several streams into one.
// The source's start applies to the copying, so all of the copy is to be read.
func (c *Client) mergedInput(ctx context.Context, s config.Source, streams []*jetstream.StreamInfo) (Input, error) {
	settings := jetstream.StreamConfig{Name: mergedPrefix + s.Name, Description: "Events that cepd reads from several streams"}
	save := c.createBounded
	in := Input{Stream: settings.Name, Filters: s.Subjects, Start: config.Start{All: true}}
	existing, err := c.Stream(ctx, settings.Name)
	if err == nil {
		settings, save = existing.CachedInfo().Config, c.JetStream.UpdateStream
		settings.Replicas = max(settings.Replicas, c.Replicas)
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return Input{}, err
	}
	earlier := settings.Sources
	settings.Sources = nil
	for _, info := range streams {
		part, err := inputOf(info, s)
		if err != nil {
			return Input{}, err
		}
		in.Intake = append(in.Intake, part.Intake...)
		for _, filter := range part.Intake {
			part.Filters = []string{filter}
			source, err := c.streamSource(ctx, part, earlier)
			if err != nil {
				return Input{}, err
			}
			settings.Sources = append(settings.Sources, source)
		}
	}
	merged, err := save(ctx, settings)
	if err != nil {
		return Input{}, fmt.Errorf("merge streams: %w", err)
	}
	in.Created, in.Lanes = merged.CachedInfo().Created, in.Intake
	return in, nil
}

// streamSource says how to copy the one filter of part. What was being copied earlier goes on as it was.
func (c *Client) streamSource(ctx context.Context, part Input, earlier []*jetstream.StreamSource) (*jetstream.StreamSource, error) {
	for _, source := range earlier {
		if source.Name == part.Stream && source.FilterSubject == part.Filters[0] {
			return source, nil
		}
	}
	start, err := c.Source(part, c.Log).Start(ctx)
	return &jetstream.StreamSource{Name: part.Stream, FilterSubject: part.Filters[0], OptStartSeq: start.Position + 1}, err
}

// copyIsCurrent reports whether a stream has everything from the streams that it copies, and has heard from them lately.
func copyIsCurrent(info *jetstream.StreamInfo) bool {
	return !slices.ContainsFunc(append(info.Sources, info.Mirror), func(origin *jetstream.StreamSourceInfo) bool {
		return origin != nil && (origin.Lag > 0 || origin.Active < 0 || origin.Active > heartbeatTimeout)
	})
}
