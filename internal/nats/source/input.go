package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
)

// The streams that cepd creates for a source have one of these prefixes and the source's name.
const (
	createdPrefix = "CEPD_IN_"
	mergedPrefix  = "CEPD_MERGED_"
)

// The retention of those streams.
const (
	inputMaxAge = 7 * 24 * time.Hour
	// inputMaxBytes is just under a round size, which may be the server's limit. A server that has reserved its last
	// byte creates no other stream.
	inputMaxBytes = 1<<30 - 1<<10
)

// inputDescription marks the streams that cepd has created for events.
const inputDescription = "Events for cepd"

// Input is the stream that holds a source's events.
type Input struct {
	Stream  string
	Created time.Time
	// Filters pick the source's events from the stream. None means all.
	Filters []string
	// Intake are the subjects on which a published event is stored and then read.
	Intake []string
	// Lanes are the subjects of each stream, where several are merged.
	Lanes []string
	// Start is where to begin if no commit says. It is the source's setting, unless the stream holds only what that asks for.
	Start config.Start
	// Part is set where only one partition is to be read.
	Part *Part

	// copies are the parts of a merge.
	copies []copied
}

// IsPartial reports whether some subjects that the filters ask for are stored nowhere, as where a stream has only events.a
// for a source on events.>.
func (in Input) IsPartial() bool {
	return len(in.Intake) > 0 && slices.ContainsFunc(in.Filters, func(filter string) bool { return !slices.Contains(in.Intake, filter) })
}

// ReadsRecords reports whether a source's events are cepd's own records.
func ReadsRecords(s config.Source) bool {
	isRecords := func(subject string) bool { return strings.HasPrefix(subject, output.RecordPrefix) }
	return s.Stream == output.RecordStream || s.Stream == "" && slices.ContainsFunc(s.Subjects, isRecords)
}

// FindInput returns the stream that covers a source's subjects. It creates one where the source allows that.
func (c *Client) FindInput(ctx context.Context, s config.Source) (Input, error) {
	ctx = connection.PerRequest(ctx)
	s.Subjects = connection.WithoutCovered(s.Subjects)
	if ReadsRecords(s) {
		return c.recordInput(ctx, s)
	}
	if s.Stream != "" {
		return c.namedInput(ctx, s)
	}
	streams, uncovered, err := c.covering(ctx, s.Subjects)
	if errors.Is(err, connection.ErrMayNotList) {
		return c.ownInput(ctx, s)
	}
	if err == nil && len(uncovered) > 0 {
		err = c.createInput(ctx, s, uncovered)
		if err == nil {
			streams, _, err = c.covering(ctx, s.Subjects)
		}
	}
	for i := 0; err == nil && i < len(streams); i++ {
		err = c.raiseIfOwn(ctx, streams[i])
	}
	switch {
	case err != nil:
		return Input{}, err
	case len(streams) == 1:
		return inputOf(streams[0], s)
	default:
		return c.mergedInput(ctx, s, streams)
	}
}

func (c *Client) recordInput(ctx context.Context, s config.Source) (Input, error) {
	for _, subject := range s.Subjects {
		if !strings.HasPrefix(subject, output.RecordPrefix) {
			return Input{}, fmt.Errorf("it reads records, so all its subjects must begin with %q, and %q does not", output.RecordPrefix, subject)
		}
	}
	stream, err := c.Stream(ctx, output.RecordStream)
	if err != nil {
		return Input{}, err
	}
	return Input{Stream: output.RecordStream, Created: stream.CachedInfo().Created, Filters: s.Subjects, Start: s.Start}, nil
}

func (c *Client) namedInput(ctx context.Context, s config.Source) (Input, error) {
	stream, err := c.Stream(ctx, s.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if !s.Create || len(s.Subjects) == 0 {
			return Input{}, fmt.Errorf("there is no stream %q; create it, or give the source subjects and create: true", s.Stream)
		}
		stream, err = c.createStream(ctx, s.Stream, s.Subjects)
	}
	if err != nil {
		return Input{}, err
	}
	info := stream.CachedInfo()
	for _, subject := range s.Subjects {
		if !isCopy(info) && info.Config.SubjectTransform == nil && !connection.Overlaps(info.Config.Subjects, subject) {
			return Input{}, fmt.Errorf("stream %s holds %s, not %q", s.Stream, strings.Join(info.Config.Subjects, ", "), subject)
		}
	}
	if err := c.raiseIfOwn(ctx, info); err != nil {
		return Input{}, err
	}
	return inputOf(info, s)
}

// raiseIfOwn raises the replicas of a stream, but only if cepd created it.
func (c *Client) raiseIfOwn(ctx context.Context, info *jetstream.StreamInfo) error {
	if info.Config.Description != inputDescription {
		return nil
	}
	return c.RaiseReplicas(ctx, info.Config, connection.EventShare)
}

func inputOf(info *jetstream.StreamInfo, s config.Source) (Input, error) {
	if info.Config.Retention == jetstream.WorkQueuePolicy {
		return Input{}, fmt.Errorf("stream %s is a work queue, which cannot be read without taking its messages; use limits retention",
			info.Config.Name)
	}
	if info.Config.Retention == jetstream.InterestPolicy {
		return Input{}, fmt.Errorf("stream %s has interest retention, which drops the events that cepd reads again after a restart; "+
			"use limits retention", info.Config.Name)
	}
	in := Input{Stream: info.Config.Name, Created: info.Created, Filters: s.Subjects, Intake: info.Config.Subjects, Start: s.Start}
	if len(s.Subjects) > 0 {
		in.Intake = connection.Intersect(s.Subjects, info.Config.Subjects)
	}
	return in, nil
}

// isCopy reports whether JetStream fills the stream from others.
func isCopy(info *jetstream.StreamInfo) bool {
	return info.Config.Mirror != nil || len(info.Config.Sources) > 0
}

// covering returns the streams that store some of the subjects, and the subjects that none does.
func (c *Client) covering(ctx context.Context, subjects []string) (streams []*jetstream.StreamInfo, uncovered []string, err error) {
	uncovered = slices.Clone(subjects)
	all, err := c.ListStreams(ctx)
	for _, info := range all {
		if info.Config.Name != output.RecordStream && len(connection.Intersect(subjects, info.Config.Subjects)) > 0 {
			streams = append(streams, info)
			uncovered = slices.DeleteFunc(uncovered, func(subject string) bool { return connection.Overlaps(info.Config.Subjects, subject) })
		}
	}
	return streams, uncovered, err
}

// ownInput is FindInput for a user who may not list streams. The source's stream can then only be the one that cepd creates.
func (c *Client) ownInput(ctx context.Context, s config.Source) (Input, error) {
	stream, err := c.Stream(ctx, createdPrefix+s.Name)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return Input{}, err
	}
	uncovered := slices.DeleteFunc(slices.Clone(s.Subjects), func(subject string) bool {
		return stream != nil && connection.Overlaps(stream.CachedInfo().Config.Subjects, subject)
	})
	if len(uncovered) > 0 {
		advice := fmt.Errorf("%w, so name the stream that holds %s with the source's key stream", connection.ErrMayNotList, strings.Join(uncovered, ", "))
		if !s.Create && !s.Default {
			return Input{}, advice
		}
		if err := c.createInput(ctx, s, uncovered); err != nil {
			return Input{}, fmt.Errorf("%w; %w", err, advice)
		}
	}
	s.Stream = createdPrefix + s.Name
	return c.namedInput(ctx, s)
}

func (c *Client) createInput(ctx context.Context, s config.Source, subjects []string) error {
	if !s.Create && !s.Default {
		return fmt.Errorf("no stream covers %s; create one, or set create: true if no request/reply traffic uses these subjects, "+
			"since a stream would answer it", strings.Join(subjects, ", "))
	}
	stream, err := c.Stream(ctx, createdPrefix+s.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = c.createStream(ctx, createdPrefix+s.Name, subjects)
		return err
	}
	if err == nil {
		err = c.checkStorable(subjects)
	}
	if err != nil {
		return err
	}
	// The source has gained subjects since cepd created its stream.
	settings := stream.CachedInfo().Config
	settings.Subjects = append(settings.Subjects, subjects...)
	_, err = c.updateEvents(ctx, settings)
	return err
}

func (c *Client) createStream(ctx context.Context, name string, subjects []string) (jetstream.Stream, error) {
	if err := c.checkStorable(subjects); err != nil {
		return nil, err
	}
	return c.createBounded(ctx, jetstream.StreamConfig{Name: name, Description: inputDescription, Subjects: subjects})
}

// createBounded creates a stream with the retention of inputs.
func (c *Client) createBounded(ctx context.Context, settings jetstream.StreamConfig) (jetstream.Stream, error) {
	settings.MaxAge, settings.MaxBytes = inputMaxAge, inputMaxBytes
	c.FitToDisk(&settings)
	return c.createEvents(ctx, settings)
}

func (c *Client) createEvents(ctx context.Context, settings jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := c.CreateStream(ctx, settings, connection.EventShare)
	if err == nil {
		c.Log.Info("created a stream", "stream", settings.Name, "maxMiB", max(stream.CachedInfo().Config.MaxBytes, 0)>>20)
	}
	return stream, err
}

func (c *Client) updateEvents(ctx context.Context, settings jetstream.StreamConfig) (jetstream.Stream, error) {
	return c.UpdateStream(ctx, settings, connection.EventShare)
}

func (c *Client) checkStorable(subjects []string) error {
	own := []string{output.RecordSubjects, "cepd.>", "$JS.>", "_INBOX.>", c.APISubject(">"), cmp.Or(c.Core.Opts.InboxPrefix, "_INBOX") + ".>"}
	if reserved := connection.Intersect(subjects, own); len(reserved) > 0 {
		return fmt.Errorf("a stream on %s would catch the traffic of cepd or NATS itself; name narrower subjects", reserved[0])
	}
	return nil
}
