package connection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
)

// The levels of JetStream's API. They are those of the server that has the streams, which may lie beyond a leaf node.
const (
	level212 = 2
	level215 = 5
)

// Share is the part of a limited account's storage that a stream may fill, in 256ths. Every stream of cepd's has one.
type Share int64

// The shares add up to less than the whole, with three buckets of SmallShare.
const (
	RecordShare     Share = 80
	EventShare      Share = 64 // for all streams of events together
	CheckpointShare Share = 56
	GenerationShare Share = 16
	RuleShare       Share = 12
	EntryBodyShare  Share = 8
	SinkShare       Share = 6
	EntryShare      Share = 4
	SmallShare      Share = 2

	wholeShare = 256
)

const (
	unlimitedRoom = 1 << 50
	// usualRoom is the most that is shared out among streams that want no size of their own.
	usualRoom = 8 << 30
	// leastStreamBytes is the smallest size that a stream is given.
	leastStreamBytes = 64 << 10
)

// recordStream is the first stream that cepd creates.
const recordStream = "CEP"

var errCannotCopy = errors.New("NATS copies a stream through a consumer with one replica, so the account needs limits for the tier R1 too")

// account is what the NATS account allowed when the connection was made.
type account struct {
	jetstream.AccountLimits
	level int
	// lacksR1 says that the account has tiers, and none for one replica.
	lacksR1 bool
	// free is the storage that is not in use, for one replica.
	free int64
	// room is the storage that is shared out, for one replica.
	room atomic.Int64
	// eventStreams is how many streams may have to divide the EventShare.
	eventStreams int
}

func (c *Conn) readAccount(ctx context.Context, settings config.NATS) error {
	info, err := c.JetStream.AccountInfo(ctx)
	off := errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
	switch {
	case off && settings.Domain != "":
		return fmt.Errorf("no JetStream answers for this account in the domain %q; check nats.domain, and the leaf node's link", settings.Domain)
	case off && settings.APIPrefix != "":
		return fmt.Errorf("no JetStream answers under %q; check nats.apiPrefix, and the account's import", settings.APIPrefix)
	case off:
		return errors.New("JetStream is off; start the server with -js and enable it for this account, or name another's with nats.domain")
	case err != nil:
		return err
	case info.API.Level < level212:
		return errors.New("the server that runs JetStream is older than 2.12, which cepd needs for its atomic batches")
	}
	a := &c.account
	a.AccountLimits, a.level = info.Limits, info.API.Level
	a.free = (a.MaxStore - int64(info.Store)) / int64(c.Replicas)
	tiered := len(info.Tiers) > 0
	if tiered {
		tier, found := info.Tiers[fmt.Sprint("R", c.Replicas)]
		if !found {
			return fmt.Errorf("the account allows only streams of %s; set nats.replicas to fit", strings.Join(slices.Sorted(maps.Keys(info.Tiers)), " or "))
		}
		a.AccountLimits, a.free = tier.Limits, tier.Limits.MaxStore-int64(tier.Store)/int64(c.Replicas)
		single, found := info.Tiers["R1"]
		a.lacksR1 = !found
		if found { // consumers have one replica where they may
			a.MaxConsumers = single.Limits.MaxConsumers
		}
	}
	room := int64(unlimitedRoom)
	if a.MaxStore >= 0 {
		room, err = c.roomBesideOthers(ctx, tiered)
	}
	a.room.Store(room)
	return err
}

// roomBesideOthers returns the account's storage without what other streams than cepd's hold or have reserved, as far as
// the user may list them. A tier counts one replica of its own streams, and an account without tiers counts all.
func (c *Conn) roomBesideOthers(ctx context.Context, tiered bool) (int64, error) {
	streams, err := c.ListStreams(ctx)
	if err != nil && !errors.Is(err, ErrMayNotList) {
		return 0, err
	}
	room := c.account.MaxStore
	for _, info := range streams {
		settings := info.Config
		if isOwn(settings.Name) || settings.Storage != jetstream.FileStorage {
			continue
		}
		if taken := max(settings.MaxBytes, int64(info.State.Bytes)); !tiered {
			room -= taken * int64(settings.Replicas)
		} else if settings.Replicas == c.Replicas {
			room -= taken
		}
	}
	if !tiered {
		room /= int64(c.Replicas)
	}
	return max(room, 0), nil
}

func isOwn(stream string) bool {
	return stream == recordStream || strings.HasPrefix(strings.TrimPrefix(strings.TrimPrefix(stream, "KV_"), "OBJ_"), "CEPD_")
}

// Expect checks that the account allows a consumer for each partition, and notes how many streams of events there may be.
// Call it before any such stream is created.
func (c *Conn) Expect(ctx context.Context, sources []config.Source) error {
	for _, s := range sources {
		if s.Partitions.Count > 0 && c.account.lacksR1 {
			return fmt.Errorf("source %s has partitions: %w", s.Name, errCannotCopy)
		}
		c.account.eventStreams += 1 + min(s.Partitions.Count, 1)
		most, readers := c.account.MaxConsumers, max(s.Partitions.Count, 1)
		if most <= 0 || most > readers { // a warm-up or a backtest reads beside the partitions
			continue
		}
		err := fmt.Errorf("source %s needs %d consumers on one stream, and the account's max_consumers is %d; "+
			"raise that, or lower partitions.count", s.Name, readers+1, most)
		if most < readers || !c.tolerate(ctx, err) {
			return err
		}
	}
	return nil
}

// tolerate reports whether cepd has run in the account before, and then only warns of a limit under which not everything works.
// So an upgrade stops no service that needs no more.
func (c *Conn) tolerate(ctx context.Context, limit error) bool {
	if _, err := c.Stream(ctx, recordStream); err != nil {
		return false
	}
	c.Log.Warn("NATS allows less than cepd may need; going on, since cepd has run here before", "error", limit)
	return true
}

// IsLimited reports whether the account bounds the size of streams in any way.
func (c *Conn) IsLimited() bool {
	a := &c.account
	return a.MaxStore >= 0 || a.StoreMaxStreamBytes > 0 || a.MaxBytesRequired
}

// FreeBytes returns how much more a stream could have stored in the account when the connection was made.
func (c *Conn) FreeBytes() int64 {
	if c.account.MaxStore < 0 {
		return unlimitedRoom
	}
	return c.account.free
}

// RequiresSizes reports whether every stream must have a max_bytes.
func (c *Conn) RequiresSizes() bool { return c.account.MaxBytesRequired }

// LimitsConsumers reports whether the account has a limit on the consumers of a stream, which no stream may exceed.
func (c *Conn) LimitsConsumers() bool { return c.account.MaxConsumers > 0 }

// IsBefore215 reports whether JetStream is older than 2.15. Such a server treats a message that it copies from another
// stream as if it were newly published: it checks and obeys its Nats-Msg-Id, Nats-TTL and Nats-Rollup.
func (c *Conn) IsBefore215() bool { return c.account.level < level215 }

// Size returns how much of a wanted size the account has room for. A wanted size of 0 means whatever there is.
func (c *Conn) Size(share Share, wanted int64) int64 {
	if !c.IsLimited() {
		return wanted
	}
	a := &c.account
	room := a.room.Load()
	if wanted <= 0 && (share != EventShare || room == unlimitedRoom) {
		room = min(room, usualRoom)
	}
	size := room / wholeShare * int64(share)
	if share == EventShare {
		size /= int64(max(a.eventStreams, 1))
	}
	size = max(size, leastStreamBytes)
	for _, most := range []int64{wanted, a.StoreMaxStreamBytes} {
		if most > 0 {
			size = min(size, most)
		}
	}
	return size
}
