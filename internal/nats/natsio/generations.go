package natsio

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const generationBucket = "CEPD_GENERATIONS"

// Objects is one unit's part of the object store of generations. Objects are named by the hash of their content.
type Objects struct {
	conn   *Conn
	prefix string
}

// Objects returns those of a unit. No other unit shares them, so it alone knows which are in use.
func (c *Conn) Objects(unit string) Objects { return Objects{conn: c, prefix: unit + "/"} }

func (o Objects) bucket(ctx context.Context) (objectStore, error) {
	return o.conn.objectStore(ctx, generationBucket, "Rules, lists and settings that cepd may have to replay under")
}

// Put stores those of the objects, by hash, that are not there yet.
func (o Objects) Put(ctx context.Context, objects map[string]string) error {
	bucket, err := o.bucket(ctx)
	if err != nil {
		return err
	}
	for hash, content := range objects {
		if _, err = bucket.client.GetInfo(perRequest(ctx), o.prefix+hash); errors.Is(err, jetstream.ErrObjectNotFound) {
			err = bucket.put(ctx, o.prefix+hash, strings.NewReader(content), int64(len(content)))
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
	if err := bucket.get(ctx, o.prefix+hash, &content); err != nil {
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
	names, err := bucket.names(ctx)
	for _, name := range names {
		if hash, own := strings.CutPrefix(name, o.prefix); own {
			hashes = append(hashes, hash)
		}
	}
	return hashes, err
}

// Remove deletes an object.
func (o Objects) Remove(ctx context.Context, hash string) error {
	bucket, err := o.bucket(ctx)
	if err != nil {
		return err
	}
	return bucket.remove(ctx, o.prefix+hash)
}
