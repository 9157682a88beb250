package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/retry"
)

const (
	// copyInterval is how often the copy in the data folder is brought up to date.
	copyInterval = time.Second
	// trailPause is how many times as long as a copy took the next one waits, if only the audit trail has grown.
	// Large lists would otherwise be written every second while entries or silences come in.
	trailPause = 50
)

// backup is a whole catalog that does not depend on NATS: the running state, or the copy in the data folder.
// It can be imported like an export, which is how a stopped service's savepoint gets its rules.
type backup struct {
	// Its lists have both their values and the names of their parts.
	export
	// Head is zero in the copy of an older cepd.
	Head head `json:"head,omitzero"`
}

func (s *stored) backup() *backup {
	b := &backup{export: s.state.export(), Head: s.head}
	for i, list := range b.Lists {
		b.Lists[i].Part = s.listParts[list.Name]
	}
	return b
}

// exists is false for the backup of a process that has none.
func (b *backup) exists() bool { return b.Format != 0 }

// split returns the backup's rules and lists by shard.
func (b *backup) split() (shards [shardCount]shard) {
	for _, rule := range b.Rules {
		into := &shards[shardOf(rule.ID)]
		own := *rule // loading a rule writes to it, and the running state's must not change
		into.Rules = append(into.Rules, &own)
	}
	for _, list := range b.Lists {
		into := &shards[shardOf(list.Name)]
		into.Lists = append(into.Lists, list)
	}
	for id, version := range b.LastVersions {
		into := &shards[shardOf(id)]
		if into.LastVersions == nil {
			into.LastVersions = map[string]int{}
		}
		into.LastVersions[id] = version
	}
	return shards
}

// isPart reports whether a shard of a backup is exactly what a part held. Its lists may be in the parts that the backup
// names, or have been written together with the shard.
func (s shard) isPart(part string) bool {
	revision, _ := revisionOf(part)
	lists := s.Lists
	for _, together := range []bool{false, true} {
		s.Lists = nil
		for _, list := range lists {
			if together {
				list.Part = partName(revision, []byte(list.Values))
			}
			s.Lists = append(s.Lists, storedList{Name: list.Name, File: list.File, Part: list.Part})
		}
		if data, err := json.Marshal(s); err == nil && holds(part, data) {
			return true
		}
	}
	return false
}

// readCopy returns a backup that does not exist if there is no copy, and fails with errDamaged if the file is no catalog.
func readCopy(path string) (*backup, error) {
	data, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return &backup{}, nil
	}
	var b backup
	if err == nil {
		err = decodeVersioned(data, &b)
	}
	if err == nil && (!b.Trail.Valid() || slices.ContainsFunc(b.Rules, func(rule *Rule) bool { return rule == nil || len(rule.Versions) == 0 })) {
		err = errDamaged
	}
	if err != nil {
		return &backup{}, fmt.Errorf("%s: %w", path, err)
	}
	return &b, nil
}

func writeCopy(path string, b *backup) error {
	content, err := json.Marshal(b)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// KeepCopied writes the copy at [Settings.Copy] after changes, and a last time when ctx ends.
func (c *Catalog) KeepCopied(ctx context.Context) {
	var copied *stored
	var trailDue time.Time
	failing := false
	for ended := false; ; {
		current, began := c.current.Load(), time.Now()
		canWait := !ended && began.Before(trailDue) && current.state.SameRules(copied.state)
		if current != copied && current.encoded != nil && !canWait {
			err := writeCopy(c.settings.Copy, current.backup())
			if err == nil {
				copied, trailDue = current, began.Add(min(trailPause*time.Since(began), time.Minute))
			} else if !failing {
				c.log.Warn("cannot copy the rules to the data folder; NATS has them", "error", err)
			}
			failing = err != nil
		}
		if ended {
			return
		}
		ended = retry.Sleep(ctx, copyInterval) != nil
	}
}
