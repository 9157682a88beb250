package daemon

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/cepd/cepd/checkpoint"
)

// Savepoint starts over if the rules change meanwhile, so that the file's rules are those of its state.
func (m *member) Savepoint(ctx context.Context) (checkpoint.Savepoint, error) {
	const tries = 5
	for range tries {
		savepoint := checkpoint.Savepoint{Created: time.Now(), Units: map[string]checkpoint.Checkpoint{}}
		state := m.catalog.State()
		if err := m.saveUnits(ctx, savepoint.Units); err != nil {
			return savepoint, err
		}
		err := m.catalog.CatchUp(ctx)
		if err == nil && m.catalog.State() != state {
			continue
		}
		if err == nil {
			savepoint.Catalog, err = state.Export()
		}
		return savepoint, err
	}
	return checkpoint.Savepoint{}, fmt.Errorf("the rules or lists changed during each of %d tries; try again when they are left alone", tries)
}

func (m *member) saveUnits(ctx context.Context, into map[string]checkpoint.Checkpoint) error {
	spreading, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	if err := m.Spread(spreading); err != nil {
		return err
	}
	replies, err := askUnits(ctx, m, m.places, askSavepoint, "", m.config.Checkpoint.Timeout+askTimeout)
	if err != nil {
		return err
	}
	for i, p := range m.places {
		one, err := checkpoint.ReadSavepoint(bytes.NewReader(replies[i]))
		if err != nil {
			return named(p.name, err)
		}
		into[p.name], replies[i] = one.Units[p.name], nil
	}
	return nil
}
