package checkpoint

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/wire"
)

func member(t *testing.T, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_, err := zipped.Write(data)
	check(t, errors.Join(err, zipped.Close()))
	return packed.Bytes()
}

func TestASmallFileThatUnpacksToGigabytesIsRefused(t *testing.T) {
	const size = 4 << 30
	unit := []byte{0, 0, 1, 1, 'u', 0} // the time, no catalog, one unit with its name and no Meta
	image := func(head string) []byte { return append(wire.AppendText(append(bytes.Clone(unit), 1, 1), head), 1) }
	legacy := image(`{"version":1,"arrivals":1000,"budget":{"measured":1000}}`)
	for name, c := range map[string]struct {
		before []byte
		filler string
		want   error
	}{
		"zeros":                  {nil, "\x00", ErrDamaged},
		"a catalog":              {wire.AppendUint([]byte{0}, size), " ", errTooLarge},
		"units":                  {wire.AppendUint([]byte{0, 0}, size/4), "\x00", errTooLarge},
		"empty images":           {wire.AppendUint(bytes.Clone(unit), size/3), "\x00", errTooLarge},
		"a head":                 {wire.AppendUint(append(bytes.Clone(unit), 1, 1), size), " ", errTooLarge},
		"a part":                 {wire.AppendUint(image(`{"version":2}`), size), "\x00", errTooLarge},
		"an old part":            {wire.AppendUint(bytes.Clone(legacy), size), "\x00", errTooLarge},
		"an old part of events":  {wire.AppendUint(bytes.Clone(legacy), size), "\x00\x01\x01\x01\x02{}\x00", errTooLarge},
		"an old part of a state": {wire.AppendUint(append(wire.AppendUint(bytes.Clone(legacy), size), 2, 1, 0), size-8), "\x00", errTooLarge},
	} {
		file := append([]byte("cepd savepoint 1\n"), member(t, c.before)...)
		file = append(file, bytes.Repeat(member(t, bytes.Repeat([]byte(c.filler), 4<<20/len(c.filler))), size>>22)...)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ReadSavepoint(bytes.NewReader(file))
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || taken > 64<<20 {
			t.Errorf("%s: got %v after %d MiB", name, err, taken>>20)
		}
	}
}

func TestASavepointOpensHoweverWellItCompresses(t *testing.T) {
	empty := engine.Image{Parts: make([][]byte, 1<<10)}
	for name, images := range map[string][]engine.Image{
		"zeros":       {{Parts: [][]byte{make([]byte, 3*freeBytes)}}},
		"empty parts": slices.Repeat([]engine.Image{empty}, 3<<10),
	} {
		var file bytes.Buffer
		check(t, Savepoint{Created: time.Unix(1, 0), Units: map[string]Checkpoint{"u": {Images: images}}}.Write(&file))
		if file.Len() > 4<<20 {
			t.Errorf("%s: the file has %d bytes", name, file.Len())
		}
		read, err := ReadSavepoint(&file)
		if got := read.Units["u"].Images; err != nil || len(got) != len(images) || !bytes.Equal(got[0].Parts[0], images[0].Parts[0]) {
			t.Errorf("%s: got %d images, %v", name, len(got), err)
		}
	}
}

// The file was written by a cepd with engine images of version 1, of padded events in attempts and in the buffer, and is packed once more.
func TestTheSavepointOfAReleaseThatPackedWithoutBoundOpens(t *testing.T) {
	twice, err := os.ReadFile("testdata/padded1.savepoint.gz")
	check(t, err)
	zipped, err := gzip.NewReader(bytes.NewReader(twice))
	check(t, err)
	file, err := io.ReadAll(zipped)
	check(t, err)
	read, err := ReadSavepoint(bytes.NewReader(file))
	check(t, err)
	limit := debug.SetMemoryLimit(100 << 20)
	_, err = ReadSavepoint(bytes.NewReader(file))
	debug.SetMemoryLimit(limit)
	if !errors.Is(err, errTooLarge) {
		t.Errorf("under a memory limit: %v", err)
	}
	size := 0
	for _, image := range read.Units["events"].Images {
		for _, part := range image.Parts {
			size += len(part)
		}
	}
	if size < 2*(freeBytes+maxRatio*len(file)) {
		t.Errorf("%d bytes unpack to only %d", len(file), size)
	}
}
