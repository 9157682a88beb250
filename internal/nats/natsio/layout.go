package natsio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
)

// Layout says how a source is split into units. It is kept beside their commits, and so is lost only with them.
type Layout struct {
	Partitions config.Partitions `json:"partitions"`
	// Start is where every unit begins, whenever and wherever it is first run.
	Start Cursor `json:"start,omitzero"`
	// Seed names the savepoint that the units' state comes of, if any, and History is theirs if it was redistributed.
	Seed    string `json:"seed,omitempty"`
	History string `json:"history,omitempty"`
	// Known is false for a source that has never run. One that has only ever run whole has no layout stored.
	Known bool `json:"-"`

	sequence uint64
}

// ErrLayoutMoved means that another process has stored a layout first.
var ErrLayoutMoved = errors.New("another cepd is setting the source's partitions up")

// LayoutSubject returns where a source's layout is stored.
func LayoutSubject(source string) string { return commitPrefix + source + ".partitions" }

// Layout returns how a source was last run.
func (r *Records) Layout(ctx context.Context, source string) (Layout, error) {
	var layout Layout
	sequence, err := r.readLast(ctx, LayoutSubject(source), &layout)
	if err != nil || sequence != 0 {
		layout.Known, layout.sequence = true, sequence
		return layout, err
	}
	history, err := r.History(ctx, source)
	return Layout{Known: history != ""}, err
}

// History returns that of a unit's last commit, or "", without claiming the unit.
func (r *Records) History(ctx context.Context, unit string) (string, error) {
	last, _, err := (&committer{records: r, subject: commitPrefix + unit}).read(ctx)
	return last.History, err
}

func (r *Records) readLast(ctx context.Context, subject string, into *Layout) (sequence uint64, err error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return 0, err
	}
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err == nil {
		err = json.Unmarshal(msg.Data, into)
	}
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", subject, err)
	}
	return msg.Sequence, nil
}

// SwapLayout stores next in place of old, which Layout has returned, or fails with ErrLayoutMoved.
func (r *Records) SwapLayout(ctx context.Context, source string, old, next Layout) error {
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	_, err = r.conn.js.PublishMsg(ctx, &nats.Msg{Subject: LayoutSubject(source), Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(old.sequence, 10)},
		jetstream.MsgRollup:                 {jetstream.MsgRollupSubject},
		jetstream.MsgTTLHeader:              {"never"},
	}})
	if isFenceError(err) {
		return ErrLayoutMoved
	}
	return err
}
