package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/natsio"
)

// unit runs one source. It shares only the connection with the others: its engine, consumer and commit subject are its own.
type unit struct {
	source   config.Source
	settings engine.Config
	conn     *natsio.Conn
	log      *slog.Logger
	fault    *natsio.Fault

	// found is the input and its engine, between find and begin.
	found  *pipeline
	writer *natsio.Writer
	// current is replaced when the stream is.
	current atomic.Pointer[pipeline]
}

func newUnit(source config.Source, settings engine.Config, conn *natsio.Conn, log *slog.Logger) *unit {
	log = log.With("source", source.Name)
	return &unit{source: source, settings: settings, conn: conn, log: log, fault: natsio.NewFault("finding the stream", log)}
}

// find looks the source's stream up, and builds an engine for it.
func (u *unit) find(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	input, err := u.conn.FindInput(ctx, u.source)
	if err != nil {
		return err
	}
	settings := u.settings
	settings.Created = input.Created
	if len(settings.Time.Lanes) == 0 {
		settings.Time.Lanes = input.Lanes
	}
	matcher, err := engine.New(settings)
	u.found = &pipeline{input: input, engine: matcher}
	return err
}

// claim takes the source over from any other process, and gets ready to go on where that left off.
func (u *unit) claim(ctx context.Context, records *natsio.Records) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if u.writer, err = records.Claim(ctx, u.source.Name, u.log); err != nil {
		return err
	}
	return u.begin(ctx)
}

// begin places a reader in the stream that was found.
func (u *unit) begin(ctx context.Context) error {
	p := u.found
	finished, _ := u.writer.Finished()
	from, err := u.conn.Resume(ctx, p.input, finished.Cursor, u.log)
	if err != nil {
		return err
	}
	if err := u.writer.Begin(ctx, from); err != nil {
		return err
	}
	p.reader, p.writer, p.reached = u.conn.NewReader(p.input, from, u.log), u.writer, natsio.Progress{Cursor: from}
	u.found = nil
	u.current.Store(p)
	return nil
}

// run matches events until ctx ends, which is no error, or until the unit cannot go on.
func (u *unit) run(ctx context.Context) error {
	for {
		err := u.current.Load().run(ctx)
		if errors.Is(err, natsio.ErrStreamGone) {
			u.log.Warn("the stream was deleted; open attempts end with it", "stream", u.current.Load().input.Stream)
			if err = u.reopen(ctx); err == nil {
				continue
			}
		}
		if errors.Is(err, errUnflushed) {
			u.log.Warn("stopped before NATS took the last records; their events will be read again")
			return nil
		}
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
}

// reopen waits for the source to have a stream again. Positions start over in it, so the engine does too.
func (u *unit) reopen(ctx context.Context) error {
	for err := natsio.ErrStreamGone; err != nil; {
		if errors.Is(err, natsio.ErrFenced) {
			return err
		}
		if err := u.fault.Wait(ctx, err); err != nil {
			return err
		}
		if err = u.find(ctx); err == nil {
			err = u.begin(ctx)
		}
	}
	u.fault.Clear()
	return nil
}

// err returns why the unit is held up, or nil.
func (u *unit) err() error {
	return cmp.Or(u.fault.Err(), u.writer.Err(), u.current.Load().reader.Err())
}

// named puts the source's name in front of an error, if there is one.
func (u *unit) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("source %s: %w", u.source.Name, err)
}
