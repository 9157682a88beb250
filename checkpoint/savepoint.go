package checkpoint

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/wire"
)

// A savepoint is this line and then one gzip stream, whose checksum covers the rest.
const savepointLine = "cepd savepoint %d\n"

// Savepoint is the state of a whole service, as one portable file.
type Savepoint struct {
	Created time.Time
	// Catalog is the service's own state, which belongs to no engine.
	Catalog []byte
	// Units has a checkpoint for each engine, by name.
	Units map[string]Checkpoint
}

// Write writes the savepoint to w.
func (s Savepoint) Write(w io.Writer) error {
	if _, err := fmt.Fprintf(w, savepointLine, formatVersion); err != nil {
		return err
	}
	p := newPacker(w)
	e := encoder{w: bufio.NewWriter(p), packer: p, attached: map[string]string{}}
	e.put(wire.AppendInt(nil, s.Created.UnixNano()))
	e.bytes(s.Catalog)
	e.count(len(s.Units))
	for _, name := range slices.Sorted(maps.Keys(s.Units)) {
		e.bytes([]byte(name))
		e.checkpoint(s.Units[name])
	}
	if err := e.w.Flush(); err != nil {
		return err
	}
	return p.zipped.Close()
}

// encoder ignores write errors: the bufio.Writer keeps the first, and Flush returns it.
type encoder struct {
	w      *bufio.Writer
	packer *packer
	// attached has the attachments written so far. Partitions share their lists, so a repeat is written as empty.
	attached map[string]string
}

func (e encoder) put(data []byte) { _, _ = e.w.Write(data) }

func (e encoder) count(n int) {
	e.packer.cost += int64(n) * itemBytes
	e.put(wire.AppendCount(nil, n))
}

func (e encoder) bytes(data []byte) {
	e.put(wire.AppendCount(nil, len(data)))
	e.put(data)
}

func (e encoder) checkpoint(c Checkpoint) {
	e.bytes(c.Meta)
	e.count(len(c.Images))
	for _, image := range c.Images {
		e.put(wire.AppendBool(nil, image.Whole))
		e.bytes(image.Head)
		e.count(len(image.Parts))
		for _, part := range image.Parts {
			e.bytes(part)
		}
	}
	e.count(len(c.Attachments))
	for _, name := range slices.Sorted(maps.Keys(c.Attachments)) {
		e.bytes([]byte(name))
		if content := c.Attachments[name]; content == e.attached[name] {
			e.bytes(nil)
		} else {
			e.bytes([]byte(content))
			e.attached[name] = content
		}
	}
}

// ReadSavepoint reads what [Savepoint.Write] wrote. A savepoint in a newer format fails with engine.ErrNewerFormat.
// A file that would unpack to more than a savepoint of its size can is refused before it takes that memory.
func ReadSavepoint(r io.Reader) (Savepoint, error) {
	buffered := bufio.NewReader(r)
	line, err := buffered.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return Savepoint{}, err
	}
	var version uint64
	if _, err := fmt.Sscanf(string(line), savepointLine, &version); err != nil {
		return Savepoint{}, errors.New("it is not a savepoint")
	}
	if err := checkVersion(version); err != nil {
		return Savepoint{}, err
	}
	packed, err := io.ReadAll(buffered)
	if err != nil {
		return Savepoint{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	data, err := unpack(packed)
	if err != nil {
		return Savepoint{}, err
	}
	return decodeSavepoint(wire.NewReader(data))
}

func decodeSavepoint(r *wire.Reader) (Savepoint, error) {
	s := Savepoint{Created: time.Unix(0, r.Int()).UTC(), Catalog: r.Bytes(), Units: map[string]Checkpoint{}}
	attached := map[string]string{}
	for range r.Count() {
		name := r.Text()
		s.Units[name] = decodeCheckpoint(r, attached)
	}
	if !r.Require(!r.More()) {
		return Savepoint{}, ErrDamaged
	}
	return s, nil
}

func decodeCheckpoint(r *wire.Reader, attached map[string]string) Checkpoint {
	c := Checkpoint{Meta: r.Bytes(), Attachments: map[string]string{}}
	for range r.Count() {
		image := engine.Image{Whole: r.Bool(), Head: r.Bytes()}
		for range r.Count() {
			image.Parts = append(image.Parts, r.Bytes())
		}
		c.Images = append(c.Images, image)
	}
	for range r.Count() {
		name := r.Text()
		attached[name] = cmp.Or(r.Text(), attached[name])
		c.Attachments[name] = attached[name]
	}
	return c
}
