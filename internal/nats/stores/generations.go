package stores

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

const generationBucket = "CEPD_GENERATIONS"

// Generations is one unit's [journal.ObjectStore].
type Generations struct {
	conn   *connection.Conn
	prefix string
}

// NewGenerations returns a unit's store. Units share no objects, so each knows by itself which are in use.
func NewGenerations(c *connection.Conn, unit string) Generations {
	return Generations{conn: c, prefix: unit + "/"}
}

func (g Generations) bucket(ctx context.Context) (objectStore, error) {
	return openObjectStore(ctx, g.conn, generationBucket, connection.GenerationShare, "Rules, lists and settings that cepd may have to replay under")
}

// Put stores the objects, by hash, that are missing or damaged.
func (g Generations) Put(ctx context.Context, objects map[string]string) error {
	bucket, err := g.bucket(ctx)
	if err != nil {
		return err
	}
	for hash, content := range objects {
		err := bucket.check(ctx, g.prefix+hash)
		if errors.Is(err, journal.ErrNoObject) {
			err = bucket.put(ctx, g.prefix+hash, strings.NewReader(content), int64(len(content)))
		}
		if err != nil {
			return fmt.Errorf("store object %s: %w", hash, err)
		}
	}
	return nil
}

// Get returns an object's content, or fails with journal.ErrNoObject.
func (g Generations) Get(ctx context.Context, hash string) (string, error) {
	bucket, err := g.bucket(ctx)
	if err != nil {
		return "", err
	}
	var content strings.Builder
	if err := bucket.get(ctx, g.prefix+hash, &content); err != nil {
		return "", fmt.Errorf("object %s: %w", hash, err)
	}
	return content.String(), nil
}

// Hashes lists all the unit's objects.
func (g Generations) Hashes(ctx context.Context) (hashes []string, err error) {
	bucket, err := g.bucket(ctx)
	if err != nil {
		return nil, err
	}
	names, err := bucket.names(ctx)
	for _, name := range names {
		if hash, own := strings.CutPrefix(name, g.prefix); own {
			hashes = append(hashes, hash)
		}
	}
	return hashes, err
}

// Remove deletes an object.
func (g Generations) Remove(ctx context.Context, hash string) error {
	bucket, err := g.bucket(ctx)
	if err != nil {
		return err
	}
	return bucket.remove(ctx, g.prefix+hash)
}
