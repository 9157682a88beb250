package unit

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/journal"
)

// newSharingFixture has a shared checkpoint with an attempt of the key a.
func newSharingFixture(t *testing.T) *fixture {
	t.Parallel()
	f := newIdleFixture(t, settingsOf(pairRule("pair", 1)))
	f.options.ShareCheckpoints = true
	f.start()
	f.send("a", 0)
	f.checkpoint()
	return f
}

// restartWithoutInput leaves the unit only its checkpoints to know its attempts from.
func (f *fixture) restartWithoutInput(data string) {
	f.Helper()
	f.crash()
	stream, err := f.js.Stream(f.Context(), f.Input().Stream)
	f.check(err)
	f.check(stream.Purge(f.Context()))
	f.options.Data = data
	f.start()
}

// wantSameFiles checks that the folder, the index and the object store have the same files, and returns their names.
func (f *fixture) wantSameFiles() []string {
	f.Helper()
	local, err := namesIn(f.shared.folder, isCheckpointFile)
	f.check(err)
	stored, err := f.shared.store.Names(f.Context())
	f.check(err)
	index, err := f.shared.readIndex(f.Context())
	f.check(err)
	slices.Sort(stored)
	if indexed := slices.Sorted(maps.Keys(index.Files)); len(local) == 0 || !slices.Equal(local, stored) || !slices.Equal(local, indexed) {
		f.Errorf("the folder has %v, the index %v, and the store %v", local, indexed, stored)
	}
	return local
}

func TestAnotherNodeStartsFromTheSharedCheckpoints(t *testing.T) {
	f := newSharingFixture(t)
	f.restartWithoutInput(t.TempDir())
	f.send("a", 1)
	f.wantRecords(`"key":"a"`)
	f.wantSameFiles()
}

func TestANodeThatGetsAUnitBackDropsItsOlderFiles(t *testing.T) {
	f := newSharingFixture(t)
	first, old := f.options.Data, f.wantSameFiles()
	f.restartWithoutInput(t.TempDir())
	f.send("b", 0)
	for range f.options.Checkpoint.Keep {
		_, err := f.Savepoint(t.Context()) // a whole checkpoint needs none before it
		f.check(err)
	}
	f.restartWithoutInput(first)
	if files := f.wantSameFiles(); slices.Contains(files, old[0]) {
		t.Errorf("%s is still among %v", old[0], files)
	}
	f.send("b", 1)
	f.wantRecords(`"key":"b"`)
}

func TestAFolderThatIsNewerThanTheCopyReplacesIt(t *testing.T) {
	f := newSharingFixture(t)
	f.options.ShareCheckpoints = false
	f.restartWithoutInput(f.options.Data)
	f.send("b", 0)
	f.checkpoint()
	f.options.ShareCheckpoints = true
	f.restartWithoutInput(f.options.Data)
	f.restartWithoutInput(t.TempDir())
	f.send("b", 1)
	f.wantRecords(`"key":"b"`)
}

func TestOpeningAUnitFencesTheNodeBeforeOffTheCopy(t *testing.T) {
	f := newSharingFixture(t)
	options := f.options
	options.Data = t.TempDir()
	next, err := Open(t.Context(), options)
	f.check(err)
	defer next.Close()
	if _, err := f.Checkpoint(t.Context()); !errors.Is(err, journal.ErrFenced) {
		t.Errorf("the node before got %v", err)
	}
	if index, err := next.shared.readIndex(t.Context()); err != nil || !reflect.DeepEqual(index, next.shared.index) {
		t.Errorf("the index has become %+v (%v)", index, err)
	}
}

func TestAFileThatNATSHasLostCostsOnlyItsCheckpoint(t *testing.T) {
	f := newSharingFixture(t)
	files := f.wantSameFiles()
	f.check(f.shared.store.Remove(t.Context(), files[len(files)-1]))
	f.crash()
	f.options.Data = t.TempDir()
	f.start()
	f.wantSameFiles()
	f.send("a", 1)
	f.wantRecords(`"key":"a"`)
}

func TestAnIndexIsCheckedBeforeItIsUsed(t *testing.T) {
	f := newSharingFixture(t)
	for stored, want := range map[string]error{
		`damaged`: nil, `{"version":1,"files":{"../outside.db":{},"notes.txt":{}}}`: nil, `{"version":2}`: engine.ErrNewerFormat,
	} {
		_, revision, err := f.shared.store.Index.Read(t.Context())
		f.check(err)
		_, err = f.shared.store.Index.Swap(t.Context(), []byte(stored), revision)
		f.check(err)
		if index, err := f.shared.readIndex(t.Context()); !errors.Is(err, want) || len(index.Files) > 0 {
			t.Errorf("%s was read as %+v (%v)", stored, index, err)
		}
	}
}
