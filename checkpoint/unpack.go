package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
)

// A savepoint may take freeBytes of memory, and maxRatio more for each byte of the file. No fixed limit would do, since a
// service's state may have any size. [packer] keeps every savepoint within the bound, however well its state would compress.
const (
	freeBytes = 64 << 20
	maxRatio  = 64
	// itemBytes is about what an item of a list takes beside its content.
	itemBytes = 32
)

// packer compresses, but stores bytes as they are while the file would otherwise come near maxRatio.
// Each change of method starts a gzip member, and readers take all members as one stream.
type packer struct {
	w      io.Writer
	zipped *gzip.Writer
	level  int
	// cost is the memory that a reader needs for what has come so far, and packed the bytes that have gone to w.
	cost, packed int64
}

// packStep is how much is written between two looks at the ratio.
const packStep = 64 << 10

func newPacker(w io.Writer) *packer {
	p := &packer{w: w}
	p.begin(gzip.BestSpeed)
	return p
}

func (p *packer) begin(level int) {
	p.level = level
	p.zipped, _ = gzip.NewWriterLevel(counter{w: p.w, n: &p.packed}, level) // the level is valid
}

func (p *packer) Write(data []byte) (written int, err error) {
	for len(data) > written {
		level := p.level
		if excess := p.cost - p.packed*maxRatio; excess > freeBytes/2 {
			level = gzip.NoCompression
		} else if excess < freeBytes/4 {
			level = gzip.BestSpeed
		}
		if level != p.level {
			if err := p.zipped.Close(); err != nil {
				return written, err
			}
			p.begin(level)
		}
		n, err := p.zipped.Write(data[written:min(written+packStep, len(data))])
		written += n
		p.cost += int64(n)
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

type counter struct {
	w io.Writer
	n *int64
}

func (c counter) Write(data []byte) (int, error) {
	n, err := c.w.Write(data)
	*c.n += int64(n)
	return n, err
}

var errTooLarge = errors.New("it is too large to unpack")

// unpack returns a savepoint's content. A first pass, which keeps nothing, checks its structure and its size.
func unpack(packed []byte) ([]byte, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	allowed := freeBytes + maxRatio*int64(len(packed))
	s := survey{r: bufio.NewReader(zipped), allowance: allowed}
	s.savepoint()
	if errors.Is(s.err, errTooLarge) {
		return nil, fmt.Errorf("%w: its %d KiB would take over %d MiB, which no savepoint of that size does; it is damaged, or cepd did not write it",
			errTooLarge, len(packed)>>10, allowed>>20)
	}
	if s.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, s.err)
	}
	if limit := debug.SetMemoryLimit(-1); s.size > max(limit, allowed) {
		return nil, fmt.Errorf("%w: it would take %d MiB, and this process has a memory limit of %d MiB", errTooLarge, s.size>>20, limit>>20)
	}
	data := make([]byte, s.size)
	err = zipped.Reset(bytes.NewReader(packed))
	if err == nil {
		_, err = io.ReadFull(zipped, data)
	}
	return data, err
}

// survey walks through a savepoint's content as [decodeSavepoint] does. After a failure it reads zeros.
type survey struct {
	r *bufio.Reader
	// size counts the bytes read, and allowance is the memory that is left.
	size, allowance int64
	err             error
}

// ReadByte is for [binary.ReadUvarint].
func (s *survey) ReadByte() (byte, error) {
	s.size++
	return s.r.ReadByte()
}

func (s *survey) fail(err error) { s.err = cmp.Or(s.err, err) }

func (s *survey) charge(bytes int64) {
	s.allowance -= bytes
	if s.allowance < 0 {
		s.fail(errTooLarge)
	}
}

func (s *survey) number() uint64 {
	if s.err != nil {
		return 0
	}
	n, err := binary.ReadUvarint(s)
	s.fail(err)
	return n
}

// length reads a number that no sum or product here can overflow with.
func (s *survey) length() int64 { return int64(min(s.number(), math.MaxInt64>>16)) }

func (s *survey) skip(n int64) {
	if s.err == nil {
		skipped, err := s.r.Discard(int(min(n, math.MaxInt)))
		s.size += int64(skipped)
		s.fail(err)
	}
}

func (s *survey) text() {
	n := s.length()
	s.charge(n)
	s.skip(n)
}

// each reads a count, and calls item so often.
func (s *survey) each(item func()) {
	n := s.length()
	s.charge(n * itemBytes)
	for ; n > 0 && s.err == nil; n-- {
		item()
	}
}

func (s *survey) savepoint() {
	s.number() // the time
	s.text()   // the catalog
	s.each(func() {
		s.text() // the unit's name
		s.text() // its Meta
		s.each(s.image)
		s.each(func() { // attachments
			s.text()
			s.text()
		})
	})
	if s.err != nil {
		return
	}
	if _, err := s.r.ReadByte(); !errors.Is(err, io.EOF) { // gzip checks its sum at the end
		s.fail(cmp.Or(err, errors.New("something follows its end")))
	}
}

// maxHead is the longest head that is looked into.
const maxHead = 32 << 20

func (s *survey) image() {
	s.number() // whether it is whole
	n := s.length()
	s.charge(n)
	var head legacyHead
	if s.err == nil && n <= maxHead {
		data, err := io.ReadAll(io.LimitReader(s.r, n))
		s.size += int64(len(data))
		s.fail(err)
		_ = json.Unmarshal(data, &head) // any other head is held to the ratio
	} else {
		s.skip(n)
	}
	if head.Version != 1 {
		s.each(s.text)
		return
	}
	stateBytes := legacyStateFactor * min(head.Budget.Measured+head.Budget.Growth, math.MaxInt64>>16)
	s.each(func() { s.legacyPart(head, &stateBytes) })
}
