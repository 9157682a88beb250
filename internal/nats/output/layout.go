package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

// Layout says how a source is split into units. It is kept beside their commits, and so is lost only with them.
type Layout struct {
	Partitions config.Partitions `json:"partitions"`
	// Start is where every unit begins, whenever and wherever it is first run.
	Start journal.Cursor `json:"start,omitzero"`
	// Seed names the savepoint that the units' state comes from, if any. History is set if that state was redistributed.
	Seed    string `json:"seed,omitempty"`
	History string `json:"history,omitempty"`
	// Known is false for a source that has never run. A source that has only run without partitions is known by its commit.
	Known bool `json:"-"`

	sequence uint64
}

const layoutVersion = 1

// storedLayout is a Layout as JSON. One without a version has format 1.
type storedLayout struct {
	Version int `json:"version,omitempty"`
	Layout
}

// ErrLayoutMoved means that another process has stored a layout first.
var ErrLayoutMoved = errors.New("another cepd is setting the source's partitions up")

// LayoutSubject returns where a source's layout is stored.
func LayoutSubject(source string) string { return commitPrefix + source + ".partitions" }

// Layout returns how a source was last run.
func (r *Records) Layout(ctx context.Context, source string) (Layout, error) {
	data, sequence, err := r.last(ctx, LayoutSubject(source))
	if err != nil {
		return Layout{}, err
	}
	if sequence == 0 {
		history, err := journal.History(ctx, r.Unit(source))
		return Layout{Known: history != ""}, err
	}
	stored := storedLayout{Layout: Layout{Known: true, sequence: sequence}}
	err = json.Unmarshal(data, &stored)
	if stored.Version > layoutVersion {
		return Layout{}, journal.NewerFormat(LayoutSubject(source)+" has", stored.Version, layoutVersion)
	}
	if err != nil {
		return Layout{}, fmt.Errorf("read %s: %w", LayoutSubject(source), err)
	}
	return stored.Layout, nil
}

// SwapLayout replaces old, which Layout has returned, or fails with ErrLayoutMoved.
func (r *Records) SwapLayout(ctx context.Context, source string, old, next Layout) error {
	data, err := json.Marshal(storedLayout{layoutVersion, next})
	if err != nil {
		return err
	}
	_, err = r.conn.JetStream.PublishMsg(ctx, replacement(LayoutSubject(source), data, old.sequence))
	if connection.IsWrongSequence(err) {
		return ErrLayoutMoved
	}
	return err
}
