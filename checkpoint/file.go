package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"go.etcd.io/bbolt"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/wire"
)

// file is one checkpoint on disk: a bbolt database that is written once, with one image in it.
// The file's name holds the checksum of all its bytes. bbolt has no checksums for data and can crash on a damaged page,
// so a file is verified before bbolt opens it.
type file struct {
	id uint64
	// base is the id of the whole image that starts this file's chain. It equals id for a whole image.
	base uint64
	sum  uint32
}

const (
	nameFormat = "%010d-%010d-%08x.db"
	tempName   = "draft.tmp"
)

var (
	mainBucket, partsBucket, attachmentsBucket = []byte("checkpoint"), []byte("parts"), []byte("attachments")
	versionKey, metaKey, headKey, partsKey     = []byte("version"), []byte("meta"), []byte("head"), []byte("parts")
)

func (f file) name() string { return fmt.Sprintf(nameFormat, f.id, f.base, f.sum) }

func parseName(name string) (f file, ok bool) {
	_, err := fmt.Sscanf(name, "%d-%d-%x.db", &f.id, &f.base, &f.sum)
	return f, err == nil && f.name() == name && f.base <= f.id
}

// content is what one file holds.
type content struct {
	meta        []byte
	image       engine.Image
	attachments map[string]string
	// snapshot, if set, has the head and the parts that image lacks.
	snapshot *engine.Snapshot
}

// write fills a new database at path, syncs it, and returns its checksum and size.
func (c content) write(path string) (sum uint32, size int64, err error) {
	_ = os.Remove(path) // a crash may have left one; if this fails, Open reports why
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: time.Second, NoGrowSync: true, NoSync: true, PageSize: 4096, InitialMmapSize: 2 * c.size(),
	})
	if err != nil {
		return 0, 0, err
	}
	err = c.put(db)
	if err == nil {
		err = db.Sync()
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return 0, 0, err
	}
	return checksum(path)
}

// size estimates the file's size. Mapping enough up front saves bbolt from copying the data each time its map doubles.
func (c content) size() (n int) {
	for _, part := range c.image.Parts {
		n += len(part)
	}
	for _, attachment := range c.attachments {
		n += len(attachment)
	}
	return n
}

func (c content) put(db *bbolt.DB) error {
	w, head, parts := &writer{db: db}, c.image.Head, 0
	putPart := func(index int, part []byte) {
		parts++
		w.putPart(index, part)
	}
	if c.snapshot != nil {
		head = pipeline.EncodeInParts(c.snapshot, putPart)
		if head == nil {
			return errors.New("the snapshot has been encoded before")
		}
	}
	for i, part := range c.image.Parts {
		putPart(i, part)
	}
	w.put(mainBucket, versionKey, wire.AppendUint(nil, formatVersion))
	w.put(mainBucket, metaKey, c.meta)
	w.put(mainBucket, headKey, head)
	w.put(mainBucket, partsKey, wire.AppendCount(nil, parts))
	for name, attachment := range c.attachments {
		w.put(attachmentsBucket, []byte(name), []byte(attachment))
	}
	return w.commit()
}

func partKey(index int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(index)) }

// read returns the file's content and size. Unless withParts is set, the image's parts are left empty.
func (f file) read(folder string, withParts bool) (c content, size int64, err error) {
	c.image.Whole = f.id == f.base
	size, err = f.view(folder, func(tx *bbolt.Tx) error { return c.get(tx, withParts) })
	return c, size, err
}

// readPart is for a file that has been verified. It opens the file for this part alone, because the pages that
// bbolt has read count as the process's memory for as long as they are mapped.
func (f file) readPart(folder string, index int) (part []byte, err error) {
	err = f.viewVerified(folder, func(tx *bbolt.Tx) error {
		part = getPart(tx, index)
		return nil
	})
	return part, err
}

func (f file) readMeta(folder string) (meta []byte, err error) {
	_, err = f.view(folder, func(tx *bbolt.Tx) error {
		meta = bytes.Clone(tx.Bucket(mainBucket).Get(metaKey))
		return nil
	})
	return meta, err
}

// view calls read if the file is intact and of a known format, and returns its size.
func (f file) view(folder string, read func(*bbolt.Tx) error) (int64, error) {
	size, err := f.verify(folder)
	if err != nil {
		return 0, err
	}
	return size, f.viewVerified(folder, read)
}

// verify returns the file's size if it is intact.
func (f file) verify(folder string) (int64, error) {
	path := filepath.Join(folder, f.name())
	sum, size, err := checksum(path)
	if err != nil {
		return 0, err
	}
	if sum != f.sum || size == 0 {
		return 0, fmt.Errorf("%s: %w", path, ErrDamaged)
	}
	return size, nil
}

func (f file) viewVerified(folder string, read func(*bbolt.Tx) error) error {
	path := filepath.Join(folder, f.name())
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		main := tx.Bucket(mainBucket)
		if main == nil {
			return ErrDamaged
		}
		if err := checkVersion(wire.NewReader(main.Get(versionKey)).Uint()); err != nil {
			return err
		}
		return read(tx)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func getPart(tx *bbolt.Tx, index int) []byte {
	parts := tx.Bucket(partsBucket)
	if parts == nil {
		return nil
	}
	return bytes.Clone(parts.Get(partKey(index)))
}

func (c *content) get(tx *bbolt.Tx, withParts bool) error {
	main := tx.Bucket(mainBucket)
	c.meta, c.image.Head = bytes.Clone(main.Get(metaKey)), bytes.Clone(main.Get(headKey))
	c.image.Parts = make([][]byte, wire.NewReader(main.Get(partsKey)).Uint())
	if withParts {
		for i := range c.image.Parts {
			c.image.Parts[i] = getPart(tx, i)
		}
	}
	c.attachments = map[string]string{}
	attachments := tx.Bucket(attachmentsBucket)
	if attachments == nil {
		return nil
	}
	return attachments.ForEach(func(name, attachment []byte) error {
		c.attachments[string(name)] = string(attachment)
		return nil
	})
}

func checksum(path string) (sum uint32, size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer f.Close()
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err = io.Copy(hash, f)
	return hash.Sum32(), size, err
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a folder
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
