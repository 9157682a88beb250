package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// roomNeeded is how much the disk must take before the server is started or restarted. No stream is fitted to less.
	roomNeeded = 16 << 20
	// recordStream has no max_bytes, since cepd trims it by itself.
	recordStream = "CEP"
	// A stream that was fitted to the disk has two sizes in its metadata. If its max_bytes is not the fitted one, an operator has set it.
	wantedKey, fittedKey = "cepd.wanted_bytes", "cepd.fitted_bytes"
	// shortageLogInterval keeps a disk that hovers about the threshold from flooding the log.
	shortageLogInterval = time.Minute
)

// checkRoom tries a write, since the free space tells nothing of quotas, reserved blocks or a disk that is read-only.
func (s *Server) checkRoom() error {
	folder := s.options.StoreDir
	path := filepath.Join(folder, "room.tmp")
	err := os.MkdirAll(folder, 0o750)
	if err == nil {
		err = os.WriteFile(path, make([]byte, roomNeeded), 0o600)
		_ = os.Remove(path) // the next check reuses a file that stays
	}
	if err == nil {
		return nil
	}
	if free, unknown := s.freeBytes(filepath.Dir(folder)); unknown == nil && free < roomNeeded {
		return fmt.Errorf("the disk has %d MiB free, and %d MiB are needed: %w", free>>20, roomNeeded>>20, err)
	}
	return err
}

// disk is the use of the server's disk at one moment.
type disk struct {
	free    int64
	streams []server.StreamDetail
}

func (s *Server) disk() (d disk, err error) {
	d.free, err = s.freeBytes(s.options.StoreDir)
	if err != nil {
		return d, err
	}
	info, err := s.nats.Load().Jsz(&server.JSzOptions{Accounts: true, Streams: true, Config: true})
	if err != nil {
		return d, err
	}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			if stream.Config != nil && stream.Config.Storage == server.FileStorage {
				d.streams = append(d.streams, stream)
			}
		}
	}
	return d, nil
}

// growth returns how much a stream may grow before it has a size. It is 0 for a negative size, which means no limit.
func growth(stream server.StreamDetail, size int64) int64 {
	return min(max(size-int64(stream.State.Bytes), 0), unlimitedStore>>10)
}

// share returns the size that a stream may have: half of the space that is its own or that no other has a claim to.
// The other half is for records and checkpoints.
func (d disk) share(name string) int64 {
	room := d.free
	for _, stream := range d.streams {
		if stream.Name == name {
			room += int64(stream.State.Bytes)
		} else {
			room -= growth(stream, stream.Config.MaxBytes)
		}
	}
	return max(room/2, roomNeeded)
}

// Fit lowers the size of a stream that is about to be created to its share of the disk. KeepWorking raises it again as
// the disk allows. Nothing lowers it later, which could drop events that have not been read.
func (s *Server) Fit(settings *jetstream.StreamConfig) {
	if d, err := s.disk(); err == nil && d.share(settings.Name) < settings.MaxBytes {
		settings.Metadata = map[string]string{wantedKey: strconv.FormatInt(settings.MaxBytes, 10)}
		setSize(settings, d.share(settings.Name))
	}
}

func setSize(settings *jetstream.StreamConfig, size int64) {
	settings.MaxBytes, settings.Metadata[fittedKey] = size, strconv.FormatInt(size, 10)
}

// wantedSize returns the size that a stream would have on a larger disk.
func wantedSize(settings *server.StreamConfig) int64 {
	wanted, err := strconv.ParseInt(settings.Metadata[wantedKey], 10, 64)
	if err != nil || settings.Metadata[fittedKey] != strconv.FormatInt(settings.MaxBytes, 10) {
		return settings.MaxBytes
	}
	return wanted
}

// Shortage says what the disk lacks for the streams to reach their sizes. It is empty if nothing is known to be lacking.
func (s *Server) Shortage() string {
	if shortage := s.shortage.Load(); shortage != nil {
		return *shortage
	}
	return ""
}

func (s *Server) watchDisk(ctx context.Context) {
	d, err := s.disk()
	if err == nil && s.enlargeOne(ctx, d) {
		d, err = s.disk()
	}
	if err != nil {
		s.shortage.Store(nil)
		return
	}
	before, now := s.Shortage(), s.describeShortage(d)
	s.shortage.Store(&now)
	if before == "" && now != "" && time.Since(s.shortageLogged) > shortageLogInterval {
		s.log.Warn(now)
		s.shortageLogged = time.Now()
	}
}

func (s *Server) describeShortage(d disk) string {
	var total int64
	var sentences []string
	for _, stream := range d.streams {
		size := stream.Config.MaxBytes
		if stream.Name == recordStream {
			size = s.recordBytes
		} else if wanted := wantedSize(stream.Config); wanted > size {
			sentences = append(sentences,
				fmt.Sprintf("stream %s keeps %d MiB, not %d, until the disk has more room", stream.Name, size>>20, roundUpMiB(wanted)))
		}
		total += growth(stream, size)
	}
	if total > d.free {
		sentences = append(sentences, fmt.Sprintf("the disk of %s has %d MiB free, and the streams may grow by %d MiB; cepd pauses if it fills, "+
			"so free %d MiB, or lower records.maxBytes and the streams' max_bytes",
			s.options.StoreDir, d.free>>20, roundUpMiB(total), roundUpMiB(total)-d.free>>20))
	}
	return strings.Join(sentences, "; ")
}

func roundUpMiB(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }

// enlargeOne reports whether it has enlarged a fitted stream. That changes the shares of the others, which therefore wait.
func (s *Server) enlargeOne(ctx context.Context, d disk) bool {
	for _, stream := range d.streams {
		present, wanted := stream.Config.MaxBytes, wantedSize(stream.Config)
		size := min(wanted, d.share(stream.Name))
		if size <= present || size < min(wanted, present+present/4) {
			continue
		}
		if err := s.resize(ctx, stream.Name, size); err != nil {
			s.log.Debug("cannot enlarge a stream", "stream", stream.Name, "error", err)
			continue
		}
		s.log.Info("enlarged a stream, since the disk has more room", "stream", stream.Name, "maxMiB", size>>20)
		return true
	}
	return false
}

func (s *Server) resize(ctx context.Context, name string, size int64) error {
	nc, err := nats.Connect("", nats.InProcessServer(s.nats.Load()), nats.NoReconnect(),
		nats.Token(s.options.Authorization), nats.UserInfo(s.options.Username, s.options.Password))
	if err != nil {
		return err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return err
	}
	settings := stream.CachedInfo().Config
	if settings.Metadata[fittedKey] != strconv.FormatInt(settings.MaxBytes, 10) {
		return errors.New("its size has just been changed")
	}
	setSize(&settings, size)
	_, err = js.UpdateStream(ctx, settings)
	return err
}
