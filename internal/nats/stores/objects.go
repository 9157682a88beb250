package stores

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// slowestTransfer, in bytes a second, sets how long an object may take beyond connection.RequestTimeout.
	slowestTransfer = 1 << 20
	// chunkBytes is the size of a chunk, where max_payload allows.
	chunkBytes = 128 << 10
	// fewChunks are read with a request each. More are read through a consumer, pulledChunks at a time.
	fewChunks, pulledChunks = 8, 64
)

// objectStore holds values of any size.
type objectStore struct {
	conn   *connection.Conn
	bucket string
	client jetstream.ObjectStore
}

// openObjectStore returns a store that only its leader answers for, and creates it if it is missing.
func openObjectStore(ctx context.Context, c *connection.Conn, bucket string, share connection.Share, description string) (objectStore, error) {
	ctx = connection.PerRequest(ctx)
	err := setUpStream(ctx, c, share, jetstream.StreamConfig{
		Name: "OBJ_" + bucket, Description: description, Subjects: []string{"$O." + bucket + ".C.>", "$O." + bucket + ".M.>"},
	})
	if err != nil {
		return objectStore{}, fmt.Errorf("object store %s: %w", bucket, err)
	}
	client, err := c.JetStream.ObjectStore(ctx, bucket)
	return objectStore{conn: c, bucket: bucket, client: client}, err
}

func (s objectStore) stream(ctx context.Context) (jetstream.Stream, error) {
	return s.conn.Stream(ctx, "OBJ_"+s.bucket)
}

func withTransferTimeout(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, connection.RequestTimeout+time.Duration(size/slowestTransfer)*time.Second)
}

// put stores an object again if the store had an election meanwhile. The client then sends chunks a second time,
// out of order, and reports success.
func (s objectStore) put(ctx context.Context, name string, content io.ReadSeeker, size int64) error {
	before, err := s.leaderTerm(ctx)
	if err != nil {
		return err
	}
	// A chunk that is asked for by itself comes in base64, and must then still pass a leaf node.
	options := &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(chunkBytes, s.conn.MaxPayload()/2))}
	for {
		putting, cancel := withTransferTimeout(ctx, size)
		_, err := s.client.Put(putting, jetstream.ObjectMeta{Name: name, Opts: options}, content)
		cancel()
		if err != nil {
			return fmt.Errorf("stream OBJ_%s: %w", s.bucket, connection.Explain(err))
		}
		after, err := s.leaderTerm(ctx)
		if err != nil || after == before {
			return err
		}
		before = after
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
}

// leaderTerm returns a text that changes with each election.
func (s objectStore) leaderTerm(ctx context.Context) (string, error) {
	stream, err := s.stream(ctx)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return "", err
	}
	return fmt.Sprint(stream.CachedInfo().Cluster.Leader, stream.CachedInfo().Cluster.LeaderSince), nil
}

// errReplaced means that an object was stored anew while it was read. That removes its chunks, and is no damage.
var errReplaced = errors.New("it was replaced while it was read")

// info describes an object, or fails with journal.ErrNoObject unless the store has all its chunks.
// The client would wait for ever for an object that has lost them all, as when a block file is cut off.
func (s objectStore) info(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	info, err := s.client.GetInfo(connection.PerRequest(ctx), name)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBadObjectMeta) || err == nil && info.NUID == "" {
		return nil, journal.ErrNoObject
	}
	if err != nil {
		return nil, err
	}
	chunks := s.chunkSubject(info)
	counts, err := s.countBySubject(ctx, chunks)
	if err == nil && counts[chunks] != uint64(info.Chunks) {
		err = s.damage(ctx, info)
	}
	return info, err
}

// damage returns the error for an object whose chunks are not what info says.
func (s objectStore) damage(ctx context.Context, info *jetstream.ObjectInfo) error {
	now, err := s.client.GetInfo(connection.PerRequest(ctx), info.Name)
	switch {
	case err == nil && now.NUID != info.NUID:
		return errReplaced
	case err == nil || errors.Is(err, jetstream.ErrObjectNotFound):
		return journal.ErrNoObject
	}
	return err
}

func (s objectStore) countBySubject(ctx context.Context, filter string) (map[string]uint64, error) {
	stream, err := s.stream(ctx)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(connection.PerRequest(ctx), jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// get copies an object, or fails with journal.ErrNoObject.
func (s objectStore) get(ctx context.Context, name string, into io.Writer) error {
	info, err := s.info(ctx, name)
	if err != nil {
		return err
	}
	if info.Chunks <= fewChunks {
		return s.getByChunk(ctx, info, into)
	}
	reading, cancel := withTransferTimeout(ctx, int64(info.Size))
	defer cancel()
	err = s.getByConsumer(reading, info, into)
	// A transfer that is cut short fails its digest too, and one that meets a damaged chunk runs out of time.
	if _, ofDisk := errors.AsType[*fs.PathError](err); err != nil && !ofDisk {
		return cmp.Or(s.getByChunk(ctx, info, io.Discard), err)
	}
	return err
}

func (s objectStore) getByConsumer(ctx context.Context, info *jetstream.ObjectInfo, into io.Writer) error {
	stream, err := s.stream(ctx)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = connection.ReadAll(ctx, stream, jetstream.ConsumerConfig{FilterSubject: s.chunkSubject(info)}, pulledChunks, func(chunk jetstream.Msg) error {
		_, err := io.MultiWriter(hash, into).Write(chunk.Data())
		return err
	})
	if err == nil && jetstream.GetObjectDigestValue(hash) != info.Digest {
		return jetstream.ErrDigestMismatch
	}
	return err
}

// getByChunk asks for each chunk in turn. That is slow for many, but tells damage from an outage.
func (s objectStore) getByChunk(ctx context.Context, info *jetstream.ObjectInfo, into io.Writer) error {
	stream, err := s.stream(ctx)
	if err != nil {
		return err
	}
	hash, next := sha256.New(), uint64(1)
	for range info.Chunks {
		chunk, err := stream.GetMsg(connection.PerRequest(ctx), next, jetstream.WithGetMsgSubject(s.chunkSubject(info)))
		if errors.Is(err, jetstream.ErrMsgNotFound) { // also what NATS says of a message with a wrong checksum
			return s.damage(ctx, info)
		}
		if err == nil {
			_, err = io.MultiWriter(hash, into).Write(chunk.Data)
		}
		if err != nil {
			return err
		}
		next = chunk.Sequence + 1
	}
	if jetstream.GetObjectDigestValue(hash) != info.Digest {
		return s.damage(ctx, info)
	}
	return nil
}

// check fails with journal.ErrNoObject unless an object is whole. It only counts the chunks of a large one.
func (s objectStore) check(ctx context.Context, name string) error {
	info, err := s.info(ctx, name)
	if err != nil || info.Chunks > fewChunks {
		return err
	}
	return s.getByChunk(ctx, info, io.Discard)
}

func (s objectStore) chunkSubject(info *jetstream.ObjectInfo) string {
	return "$O." + s.bucket + ".C." + info.NUID
}

func (s objectStore) metaSubject(name string) string {
	return s.metaPrefix() + base64.URLEncoding.EncodeToString([]byte(name))
}

func (s objectStore) metaPrefix() string { return "$O." + s.bucket + ".M." }

// names lists the objects, also those that are damaged or whose removal was cut short.
// The client's List can wait for ever if an object is removed meanwhile, and gives a short list if the connection closes.
func (s objectStore) names(ctx context.Context) (names []string, err error) {
	counts, err := s.countBySubject(ctx, s.metaPrefix()+">")
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", s.bucket, err)
	}
	for subject := range counts {
		if name, err := base64.URLEncoding.DecodeString(strings.TrimPrefix(subject, s.metaPrefix())); err == nil {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return names, nil
}

// remove deletes an object, and the marker that would otherwise stand for it for ever.
func (s objectStore) remove(ctx context.Context, name string) error {
	err := s.client.Delete(ctx, name)
	if err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) && !errors.Is(err, jetstream.ErrBadObjectMeta) {
		return fmt.Errorf("remove %s from %s: %w", name, s.bucket, err)
	}
	stream, err := s.stream(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(s.metaSubject(name)))
}
