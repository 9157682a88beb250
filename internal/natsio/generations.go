package natsio

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const generationBucket = "CEPD_GENERATIONS"

// ErrNoObject means that the object store does not hold an object intact.
var ErrNoObject = errors.New("it is not in the object store")

// Objects is one unit's part of the object store of generations. Objects are named by the hash of their content.
type Objects struct {
	conn   *Conn
	prefix string
}

// Objects returns those of a unit. No other unit shares them, so it alone knows which are in use.
func (c *Conn) Objects(unit string) Objects { return Objects{conn: c, prefix: unit + "/"} }

func (o Objects) bucket(ctx context.Context) (jetstream.ObjectStore, error) {
	return o.conn.objectStore(ctx, generationBucket, "Rules, lists and settings that cepd may have to replay under")
}

// Put stores those of the objects, by hash, that are not there yet.
func (o Objects) Put(ctx context.Context, objects map[string]string) error {
	bucket, err := o.bucket(ctx)
	if err != nil {
		return err
	}
	for hash, content := range objects {
		if _, err = bucket.GetInfo(perRequest(ctx), o.prefix+hash); errors.Is(err, jetstream.ErrObjectNotFound) {
			err = o.conn.putObject(ctx, bucket, generationBucket, o.prefix+hash, strings.NewReader(content), int64(len(content)))
		}
		if err != nil {
			return fmt.Errorf("store object %s: %w", hash, err)
		}
	}
	return nil
}

// Get returns an object's content, or fails with ErrNoObject.
func (o Objects) Get(ctx context.Context, hash string) (string, error) {
	bucket, err := o.bucket(ctx)
	if err != nil {
		return "", err
	}
	var content strings.Builder
	if err := getObject(ctx, bucket, o.prefix+hash, &content); err != nil {
		return "", fmt.Errorf("object %s: %w", hash, err)
	}
	return content.String(), nil
}

// Hashes returns those of all the unit's objects.
func (o Objects) Hashes(ctx context.Context) (hashes []string, err error) {
	bucket, err := o.bucket(ctx)
	if err != nil {
		return nil, err
	}
	infos, err := bucket.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, fmt.Errorf("list objects: %w", err)
	}
	for _, info := range infos {
		if hash, own := strings.CutPrefix(info.Name, o.prefix); own {
			hashes = append(hashes, hash)
		}
	}
	return hashes, nil
}

// Remove deletes an object, and the marker that would otherwise stand for it for ever.
func (o Objects) Remove(ctx context.Context, hash string) error {
	bucket, err := o.bucket(ctx)
	if err != nil {
		return err
	}
	if err := bucket.Delete(ctx, o.prefix+hash); err != nil {
		return fmt.Errorf("remove object %s: %w", hash, err)
	}
	stream, err := o.conn.stream(ctx, "OBJ_"+generationBucket)
	if err != nil {
		return err
	}
	marker := "$O." + generationBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(o.prefix+hash))
	return stream.Purge(ctx, jetstream.WithPurgeSubject(marker))
}
