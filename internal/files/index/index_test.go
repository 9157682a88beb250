package index

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// twin is the obvious index.
type twin struct {
	rows  []Row
	terms []uint64
}

func (w *twin) find(q Query) (positions []uint64) {
	for i, r := range w.rows {
		if (q.Term == 0 || q.Term == w.terms[i]) && q.First <= r.Position && r.Position <= q.Last && q.Since <= r.Time && r.Time <= q.Until &&
			(q.Tags[1] == 0 || q.Tags[1] == r.Tags[1]) {
			positions = append(positions, r.Position)
		}
	}
	if q.Newest {
		slices.Reverse(positions)
	}
	return positions[:min(len(positions), q.Limit)]
}

// someTerm is one of a few hundred, of which half of all rows have the same.
func someTerm(random *rand.Rand) uint64 {
	return uint64(1+random.IntN(2)*random.IntN(300)) * 0x9e3779b97f4a7c15
}

// fill adds rows at every third position, each of which stands for so many bytes.
func fill(x *Index, rows, bytes int) (w *twin, failures int) {
	w, random := &twin{}, rand.New(rand.NewPCG(1, 2))
	for i := range rows {
		row, term := Row{uint64(3 * (i + 1)), int64(i + random.IntN(500)), [2]uint32{1, 1 + random.Uint32N(3)}}, someTerm(random)
		w.rows, w.terms = append(w.rows, row), append(w.terms, term)
		if x.Add(Mark{Position: row.Position}, row, bytes, term, random.Uint64()) != nil {
			failures++
		}
	}
	return w, failures
}

func wantSameAnswers(t *testing.T, x *Index, w *twin) {
	t.Helper()
	random, n, found := rand.New(rand.NewPCG(3, 4)), len(w.rows), 0
	for range 200 {
		q := Query{
			Term: someTerm(random) * random.Uint64N(2), Tags: [2]uint32{0, random.Uint32N(4)}, Newest: random.IntN(2) == 0, Limit: 1 + random.IntN(2000),
			First: random.Uint64N(uint64(2 * n)), Since: random.Int64N(int64(n)),
		}
		q.Last, q.Until = q.First+random.Uint64N(uint64(3*n)), q.Since+random.Int64N(int64(n))
		got, err := x.Find(q)
		if want := w.find(q); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%+v: found %d rows (%v), want %d", q, len(got), err, len(want))
		}
		found += len(got)
	}
	if found == 0 {
		t.Fatal("no query found anything")
	}
}

func filesIn(t *testing.T, folder string) []string {
	files, err := filepath.Glob(filepath.Join(folder, "*"))
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheIndexFindsWhatAScanDoesAlsoAfterARestart(t *testing.T) {
	for rows, bytes := range map[int]int{70_000: 1, 5500: maxLogBytes / 1000} {
		folder := t.TempDir()
		x := Open(folder)
		w, _ := fill(x, rows, bytes)
		wantSameAnswers(t, x, w)

		x = Open(folder)
		kept := x.End().Position / 3
		if kept == 0 || int(kept) == rows {
			t.Fatalf("%d of %d rows were kept", kept, rows)
		}
		wantSameAnswers(t, x, &twin{w.rows[:kept], w.terms[:kept]})
	}
}

func TestSegmentsThatCannotBeWrittenAreStillSearched(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	x := Open(file)
	w, failures := fill(x, 350, maxLogBytes/64)
	if failures != 5 {
		t.Fatalf("%d writes failed", failures)
	}
	wantSameAnswers(t, x, w)
}

func TestAnIndexEndsBeforeItsFirstDamagedSegment(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":   func([]byte) []byte { return nil },
		"cut off": func(data []byte) []byte { return data[:len(data)/2] },
		"flipped": func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
	} {
		folder := t.TempDir()
		running := Open(folder)
		fill(running, 350, maxLogBytes/64)
		third := filesIn(t, folder)[2]
		data, err := os.ReadFile(third)
		if err := errors.Join(err, os.WriteFile(third, damage(data), 0o600)); err != nil {
			t.Fatal(err)
		}
		if _, err := running.Find(Query{Last: math.MaxUint64, Until: math.MaxInt64, Limit: 999}); name != "flipped" && !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
		if end := Open(folder).End().Position; end != 3*128 || len(filesIn(t, folder)) != 2 {
			t.Errorf("%s: the index ends at %d, with the files %v", name, end, filesIn(t, folder))
		}
	}
}

func TestDroppedSegmentsLeaveTheDisk(t *testing.T) {
	folder := t.TempDir()
	x := Open(folder)
	fill(x, 350, maxLogBytes/64)
	x.DropBefore(3*128 + 1)
	if start := Open(folder).Start(); start != 3*128 || len(filesIn(t, folder)) != 3 {
		t.Fatalf("the index starts after %d, with the files %v", start, filesIn(t, folder))
	}
	x.Reset(Mark{})
	if got, _ := x.Find(Query{Last: math.MaxUint64, Until: math.MaxInt64, Limit: 1}); len(got)+len(filesIn(t, folder)) > 0 {
		t.Fatalf("left: %v, %v", got, filesIn(t, folder))
	}
}
