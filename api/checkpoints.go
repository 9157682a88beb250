package api

import (
	"context"
	"net/http"
	"time"

	"github.com/cepd/cepd/checkpoint"
)

// stateTimeout replaces the server's write timeout, which is too short for a large state.
const stateTimeout = time.Hour

// Checkpoints stores the state of a service.
type Checkpoints interface {
	// Checkpoint takes a checkpoint of each source or partition, and returns once they are stored.
	Checkpoint(ctx context.Context) ([]Checkpoint, error)
	// Savepoint returns the whole state.
	Savepoint(ctx context.Context) (checkpoint.Savepoint, error)
}

func (h handlers) postCheckpoint(w http.ResponseWriter, r *http.Request) (map[string][]Checkpoint, error) {
	writeBy(w, time.Now().Add(stateTimeout))
	taken, err := h.Checkpoints.Checkpoint(r.Context())
	return map[string][]Checkpoint{"checkpoints": taken}, err
}

func (h handlers) postSavepoint(w http.ResponseWriter, r *http.Request) error {
	writeBy(w, time.Now().Add(stateTimeout))
	savepoint, err := h.Checkpoints.Savepoint(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="cepd.savepoint"`)
	_ = savepoint.Write(w) // the client has gone, and a cut-off file fails its checksum
	return nil
}
