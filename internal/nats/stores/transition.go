package stores

import "context"

// Ledger is [Sink.Progress].
//
//go:fix inline
func (s *Sink) Ledger(ctx context.Context) ([]byte, uint64, error) { return s.Progress(ctx) }

// SaveLedger is [Sink.SaveProgress].
//
//go:fix inline
func (s *Sink) SaveLedger(ctx context.Context, progress []byte, revision uint64) (uint64, error) {
	return s.SaveProgress(ctx, progress, revision)
}
