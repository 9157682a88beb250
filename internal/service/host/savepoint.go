package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/unit"
)

// Savepoint returns the state of every unit, together with the rules that it was built under.
func (h *Host) Savepoint(ctx context.Context) (savepoint checkpoint.Savepoint, err error) {
	err = h.coordinator.withFixedRules(ctx, func(state *catalog.State) error {
		savepoint = checkpoint.Savepoint{Created: time.Now(), Units: map[string]checkpoint.Checkpoint{}}
		parts, err := savepointCall.callEach(ctx, h, h.slots, "")
		if err != nil {
			return err
		}
		for _, part := range parts {
			maps.Copy(savepoint.Units, part)
		}
		silences, err := h.exportSilences(ctx)
		if err != nil {
			return err
		}
		entries, err := h.exportEntries(ctx)
		if err != nil {
			return err
		}
		rules, err := h.catalog.Export(state)
		savepoint.Catalog = withMember(withMember(rules, "silences", silences), "entries", entries)
		return err
	})
	return savepoint, err
}

// unitSavepoint is the state of one unit, under its name. Between nodes it travels as a savepoint file in a JSON string.
type unitSavepoint map[string]checkpoint.Checkpoint

func (u unitSavepoint) MarshalJSON() ([]byte, error) {
	var file bytes.Buffer
	if err := (checkpoint.Savepoint{Units: u}).Write(&file); err != nil {
		return nil, err
	}
	return json.Marshal(file.Bytes())
}

func (u *unitSavepoint) UnmarshalJSON(data []byte) error {
	var file []byte
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	savepoint, err := checkpoint.ReadSavepoint(bytes.NewReader(file))
	*u = savepoint.Units
	return err
}

// savepointID tells savepoints apart, so that a restart with the same one is recognised.
func savepointID(s checkpoint.Savepoint) string { return s.Created.UTC().Format(time.RFC3339Nano) }

// StoredSavepoint makes a savepoint of the newest checkpoints in a stopped service's data folder, which the caller has locked.
func StoredSavepoint(data string, log *slog.Logger) (checkpoint.Savepoint, error) {
	savepoint := checkpoint.Savepoint{Created: time.Now()}
	node, err := readNodeFile(data)
	if err != nil || node != "" {
		return savepoint, cmp.Or(err, fmt.Errorf("data folder %s belongs to a node of a cluster, and other nodes may have gone on from it; "+
			"make the savepoint of the running cluster, with --server", data))
	}
	rules, err := readIfExists(catalogCopy(data))
	if err != nil {
		return savepoint, err
	}
	silences, err := readIfExists(silencesCopy(data))
	if err != nil {
		return savepoint, err
	}
	entries, err := readIfExists(entriesCopy(data))
	if err != nil {
		return savepoint, err
	}
	savepoint.Catalog = withMember(withMember(rules, "silences", silences), "entries", entries)
	savepoint.Units, err = unit.Stored(data, log)
	if err == nil && len(savepoint.Units) == 0 {
		err = fmt.Errorf("data folder %s holds no checkpoint", data)
	}
	return savepoint, err
}
