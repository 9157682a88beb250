package api

import (
	"context"
	"net/http"
	"time"

	"github.com/cepd/cepd/checkpoint"
)

// Checkpoints stores the state of a service.
type Checkpoints interface {
	// Checkpoint takes one of each source, and returns once they are stored.
	Checkpoint(ctx context.Context) ([]Checkpoint, error)
	// Savepoint returns the whole state.
	Savepoint(ctx context.Context) (checkpoint.Savepoint, error)
}

// Checkpoint describes a stored checkpoint of one source.
type Checkpoint struct {
	Source string `json:"source"`
	// Partition is nil where the source has none.
	Partition *int      `json:"partition,omitempty"`
	ID        uint64    `json:"id"`
	Time      time.Time `json:"time"`
	// Position is the stream sequence of the last message in it.
	Position   uint64  `json:"position"`
	AgeSeconds float64 `json:"ageSeconds"`
	// Bytes is what it wrote: all of the state if Whole is set, and else what had changed.
	Bytes int64 `json:"bytes"`
	Whole bool  `json:"whole"`
	// DurationSeconds is how long it took, and PauseSeconds how long matching stood still. Both are 0 if an earlier process took it.
	DurationSeconds float64 `json:"durationSeconds"`
	PauseSeconds    float64 `json:"pauseSeconds"`
}

// CheckpointsStatus is how one source's checkpoints are doing.
type CheckpointsStatus struct {
	// Last is nil if there is none.
	Last      *Checkpoint `json:"last"`
	Completed uint64      `json:"completed"`
	Failed    uint64      `json:"failed"`
	// Error is why the last try failed.
	Error string `json:"error,omitempty"`
}

func (h handlers) postCheckpoint(w http.ResponseWriter, r *http.Request) error {
	allowSlowReply(w)
	taken, err := h.Checkpoints.Checkpoint(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, map[string][]Checkpoint{"checkpoints": taken})
}

func (h handlers) postSavepoint(w http.ResponseWriter, r *http.Request) error {
	allowSlowReply(w)
	savepoint, err := h.Checkpoints.Savepoint(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="cepd.savepoint"`)
	_ = savepoint.Write(w) // the client has gone, and what it has fails its checksum
	return nil
}

// allowSlowReply lifts the server's usual limit, which a large state can outlast.
func allowSlowReply(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour)) // without deadlines there is none to lift
}
