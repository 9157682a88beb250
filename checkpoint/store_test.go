package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// storeWithChain saves a whole image and two deltas, each of which ends some attempts and begins others.
func storeWithChain(t *testing.T) (*Store, engine.Config) {
	t.Helper()
	set, err := rules.Parse("r.yaml", []byte(`{id: r, key: k, within: 1h, suppress: 1h, pattern: [{begin: a, where: v == 1}, {followedBy: b, where: v == 2}]}`), rules.Options{})
	check(t, err)
	config := engine.DefaultConfig()
	config.Rules, config.Workers = []engine.Rule{set.Rules[0].Rule}, 3
	e, err := engine.New(config)
	check(t, err)
	store := open(t, t.TempDir(), 3)
	for round := range 3 {
		for i := range 400 {
			position := round*400 + i + 1
			data := fmt.Appendf(nil, `{"ts":%d,"k":%d,"v":%d}`, 1_700_000_000_000+position*100, position%301, 1+position%3/2)
			_, err := e.Process([]engine.Message{{Position: uint64(position), Data: data}})
			check(t, err)
		}
		_, err := store.SaveSnapshot(Checkpoint{Meta: fmt.Append(nil, round), Attachments: map[string]string{"rules": "r"}}, e.Snapshot(round == 0))
		check(t, err)
	}
	return store, config
}

func TestALoadInPartsRestoresWhatALoadDoes(t *testing.T) {
	store, config := storeWithChain(t)
	for _, id := range store.IDs() {
		loaded, loadedInfo, err := store.Load(id)
		check(t, err)
		want, err := engine.Restore(config, loaded.Images...)
		check(t, err)
		wantRecords := recordsAtEnd(want)
		if len(wantRecords) == 0 {
			t.Fatal("there is no state to restore")
		}
		c, info, restore, err := store.LoadInParts(id)
		check(t, err)
		wantEqual(t, c, Checkpoint{Meta: loaded.Meta, Attachments: loaded.Attachments})
		wantEqual(t, info, loadedInfo)
		for range 2 {
			got, err := restore(config)
			check(t, err)
			wantEqual(t, recordsAtEnd(got), wantRecords)
		}
	}
}

func recordsAtEnd(e *engine.Engine) (lines []string) {
	for _, r := range e.End() {
		lines = append(lines, string(r.JSON))
	}
	return lines
}

func TestALoadInPartsFindsDamageBeforeItRestores(t *testing.T) {
	store, config := storeWithChain(t)
	_, _, restore, err := store.LoadInParts(3)
	check(t, err)
	_, err = restore(config)
	check(t, err)

	path := filepath.Join(store.folder, store.files[1].name())
	data, err := os.ReadFile(path)
	check(t, err)
	data[len(data)/2] ^= 1
	check(t, os.WriteFile(path, data, 0o600))
	if _, err := restore(config); !errors.Is(err, ErrDamaged) {
		t.Errorf("the second restore: %v", err)
	}
	if _, _, _, err := store.LoadInParts(3); !errors.Is(err, ErrDamaged) {
		t.Errorf("the load: %v", err)
	}
}
