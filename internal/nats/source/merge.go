package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
)

const leastDuplicateWindow = 100 * time.Millisecond

// mergedInput has JetStream copy a source's events from several streams into one.
// The source's start applies to the copying, so all of the copy is to be read.
func (c *Client) mergedInput(ctx context.Context, s config.Source, streams []*jetstream.StreamInfo) (Input, error) {
	settings := jetstream.StreamConfig{Name: mergedPrefix + s.Name, Description: "Events that cepd reads from several streams"}
	save := c.createBounded
	in := Input{Stream: settings.Name, Filters: s.Subjects, Start: config.Start{All: true}}
	existing, err := c.Stream(ctx, settings.Name)
	if err == nil {
		settings, save = existing.CachedInfo().Config, c.updateEvents
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return Input{}, err
	}
	if err := c.suitOldServer(ctx, &settings, s, streams, existing == nil); err != nil {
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
			in.copies = append(in.copies, copied{
				stream: part.Stream, filter: filter, whole: coversAll(part.Filters, info.Config), before: max(source.OptStartSeq, 1) - 1,
			})
		}
	}
	merged, err := save(ctx, settings)
	if err != nil {
		return Input{}, fmt.Errorf("merge streams: %w", err)
	}
	in.Created, in.Lanes = merged.CachedInfo().Created, in.Intake
	return in, nil
}

// takeAnyMessage reports whether it has changed the settings of a stream that copies others. A server before 2.15 tries for ever
// to copy a message with a TTL or a rollup into a stream that allows none. It then obeys them there too.
func (c *Client) takeAnyMessage(settings *jetstream.StreamConfig) bool {
	if !c.IsBefore215() || settings.AllowMsgTTL && settings.AllowRollup {
		return false
	}
	settings.AllowMsgTTL, settings.AllowRollup = true, true
	return true
}

// suitOldServer is for a server before 2.15, which also drops a copy whose Nats-Msg-Id it has just seen from another stream.
// That cannot be turned off, so a new merge is refused where it is likely, and any other gets the shortest window that NATS allows.
func (c *Client) suitOldServer(ctx context.Context, settings *jetstream.StreamConfig, s config.Source, streams []*jetstream.StreamInfo, isNew bool) error {
	if !c.IsBefore215() {
		return nil
	}
	c.takeAnyMessage(settings)
	settings.Duplicates = leastDuplicateWindow
	var withIDs []string
	for i := 0; isNew && i < len(streams); i++ {
		has, err := c.usesMessageIDs(ctx, streams[i], s.Subjects)
		if err != nil {
			return err
		}
		if has {
			withIDs = append(withIDs, streams[i].Config.Name)
		}
	}
	if len(withIDs) > 1 {
		return fmt.Errorf("its subjects lie in %s, whose events have a Nats-Msg-Id, and NATS before 2.15 cannot merge those without dropping "+
			"events whose ids are equal; upgrade NATS, or keep the subjects in one stream", strings.Join(withIDs, " and "))
	}
	return nil
}

// usesMessageIDs reports whether the newest message under any of the subjects has an id.
func (c *Client) usesMessageIDs(ctx context.Context, info *jetstream.StreamInfo, subjects []string) (bool, error) {
	stream, err := c.Stream(ctx, info.Config.Name)
	if err != nil {
		return false, err
	}
	for _, filter := range connection.Intersect(subjects, info.Config.Subjects) {
		msg, err := connection.LastMsg(ctx, stream, filter)
		if !errors.Is(err, jetstream.ErrMsgNotFound) && (err != nil || msg.Header.Get(jetstream.MsgIDHeader) != "") {
			return err == nil, err
		}
	}
	return false, nil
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
