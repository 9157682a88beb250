package checkpoint

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/cepd/cepd/engine"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(n int, whole bool, partBytes int) Checkpoint {
	return Checkpoint{
		Meta:        fmt.Append(nil, "meta ", n),
		Images:      []engine.Image{{Whole: whole, Head: fmt.Append(nil, "head ", n), Parts: [][]byte{nil, bytes.Repeat([]byte{byte(n)}, partBytes), nil}}},
		Attachments: map[string]string{"rules": strings.Repeat("r", 100)},
	}
}

// chainOf is what loading the last of the checkpoints gives.
func chainOf(links ...Checkpoint) Checkpoint {
	last := links[len(links)-1]
	last.Images = nil
	for _, c := range links {
		last.Images = append(last.Images, c.Images...)
	}
	return last
}

func open(t *testing.T, folder string, keep int) *Store {
	t.Helper()
	s, err := Open(folder, keep)
	check(t, err)
	return s
}

func save(t *testing.T, s *Store, checkpoints ...Checkpoint) (info Info) {
	t.Helper()
	for _, c := range checkpoints {
		var err error
		info, err = s.Save(c)
		check(t, err)
	}
	return info
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

func TestStoredFormatsStayReadable(t *testing.T) {
	const folder, savepointPath = "testdata/checkpoints", "testdata/format1.savepoint"
	links := []Checkpoint{sample(1, true, 10), sample(2, false, 3)}
	savepoint := Savepoint{Created: time.Unix(1e9, 5).UTC(), Catalog: []byte("catalog"), Units: map[string]Checkpoint{"events": chainOf(links...)}}
	var written bytes.Buffer
	check(t, savepoint.Write(&written))
	if *update {
		check(t, os.RemoveAll(folder))
		save(t, open(t, folder, 2), links...)
		check(t, os.WriteFile(savepointPath, written.Bytes(), 0o600))
	}
	loaded, _, err := open(t, folder, 2).Load(2)
	check(t, err)
	wantEqual(t, loaded, chainOf(links...))
	golden, err := os.ReadFile(savepointPath)
	check(t, err)
	for _, file := range [][]byte{golden, written.Bytes()} {
		read, err := ReadSavepoint(bytes.NewReader(file))
		check(t, err)
		wantEqual(t, read, savepoint)
	}
}

func TestOnlyWhatTheKeptCheckpointsNeedStays(t *testing.T) {
	folder := t.TempDir()
	s := open(t, folder, 2)
	save(t, s, sample(1, true, 1), sample(2, false, 1), sample(3, false, 1), sample(4, true, 1))
	wantEqual(t, open(t, folder, 2).IDs(), []uint64{4, 3, 2, 1})
	oldest, err := s.OldestMeta()
	check(t, err)
	wantEqual(t, string(oldest), "meta 3")
	save(t, s, sample(5, false, 1))
	wantEqual(t, open(t, folder, 2).IDs(), []uint64{5, 4})
}

func TestDeltasAreCompactedWhenHeavyOrMany(t *testing.T) {
	for partBytes, want := range map[int]int{1: maxDeltas, 1 << 20: 4} {
		s := open(t, t.TempDir(), 1)
		save(t, s, sample(0, true, 4<<20))
		deltas := 0
		for ; !s.WantsWhole(); deltas++ {
			save(t, s, sample(deltas, false, partBytes))
		}
		wantEqual(t, deltas, want)
	}
}

func TestAnAttachmentIsStoredOnceForAChain(t *testing.T) {
	folder := t.TempDir()
	whole, delta := sample(1, true, 1), sample(2, false, 1)
	whole.Attachments["list"] = strings.Repeat("x", 1<<20)
	delta.Attachments = whole.Attachments
	save(t, open(t, folder, 1), whole)
	s := open(t, folder, 1)
	_, _, err := s.Load(1)
	check(t, err)
	if info := save(t, s, delta); info.Bytes > 1<<16 {
		t.Errorf("the delta has %d bytes", info.Bytes)
	}
	loaded, _, err := s.Load(2)
	check(t, err)
	wantEqual(t, loaded, chainOf(whole, delta))
}

// damaged returns a file cut off at, and with a bit flipped at, each multiple of step.
func damaged(file []byte, step int) (files [][]byte) {
	for at := 0; at < len(file); at += step {
		flipped := slices.Clone(file)
		flipped[at] ^= 1 << (at % 8)
		files = append(files, file[:at], flipped)
	}
	return files
}

func TestADamagedCheckpointLeavesTheOneBefore(t *testing.T) {
	folder := t.TempDir()
	s := open(t, folder, 3)
	save(t, s, sample(1, true, 10), sample(2, false, 10))
	path := filepath.Join(folder, s.files[1].name())
	intact, err := os.ReadFile(path)
	check(t, err)
	for _, file := range damaged(intact, 257) {
		check(t, os.WriteFile(path, file, 0o600))
		if _, _, err := s.Load(2); !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	}
	s.Discard(2)
	_, _, err = s.Load(1)
	check(t, err)
	if _, err := s.Save(sample(3, false, 1)); err == nil || !s.WantsWhole() {
		t.Error("a delta would skip the damaged file")
	}
	save(t, s, sample(3, true, 1))
	wantEqual(t, open(t, folder, 3).IDs(), []uint64{3, 1})
}

func TestADeltaIsRefusedWhenItsBaseIsGone(t *testing.T) {
	folder := t.TempDir()
	s := open(t, folder, 3)
	save(t, s, sample(1, true, 1))
	check(t, os.RemoveAll(folder))
	if _, err := s.Save(sample(2, false, 1)); err == nil || !s.WantsWhole() {
		t.Errorf("got %v", err)
	}
}

func TestADamagedSavepointIsNeverMisread(t *testing.T) {
	savepoint := Savepoint{Created: time.Unix(1, 0).UTC(), Units: map[string]Checkpoint{"events": sample(1, true, 50)}}
	var intact bytes.Buffer
	check(t, savepoint.Write(&intact))
	for _, file := range damaged(intact.Bytes(), 1) {
		if read, err := ReadSavepoint(bytes.NewReader(file)); err == nil { // gzip's header has bytes that mean nothing
			wantEqual(t, len(file), intact.Len())
			wantEqual(t, read, savepoint)
		}
	}
	if _, err := ReadSavepoint(strings.NewReader("cepd savepoint 2\n")); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
