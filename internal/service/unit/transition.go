package unit

import (
	"context"

	"github.com/cepd/cepd/checkpoint"
)

// Arrangement is [Setup].
//
//go:fix inline
type Arrangement = Setup

// Arrange is [Setup.Apply].
//
//go:fix inline
func (s Setup) Arrange(ctx context.Context) (map[string]checkpoint.Checkpoint, error) {
	return s.Apply(ctx)
}
