package natsio

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	healthInterval = time.Second
	// roomNeeded is how much the disk must take before the server is started on it again.
	roomNeeded = 16 << 20
)

// KeepWorking restarts the server when it has stopped storing and its disk takes writes again, until ctx ends.
// After a failed write, NATS refuses all others for as long as it runs.
func (s *Server) KeepWorking(ctx context.Context) {
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-s.complained:
		case <-ctx.Done():
			return
		}
		for err := s.health(); err != nil; err = s.mend() {
			if s.fault.Wait(ctx, fmt.Errorf("the embedded NATS cannot store anything in %s: %w", s.options.StoreDir, err)) != nil {
				return
			}
		}
		s.fault.Clear()
	}
}

// Err returns why the server cannot store anything right now, or nil.
func (s *Server) Err() error { return s.fault.Err() }

// Watch tells a connection that it leads to this server, which may be nil. Call it before any reader runs.
func (c *Conn) Watch(s *Server) { c.embedded = s }

// refusesEvents reports whether the server is known to store nothing. It still answers readers, as if all were quiet.
func (c *Conn) refusesEvents() bool { return c.embedded != nil && c.embedded.Err() != nil }

func (s *Server) health() error {
	if !s.nats.JetStreamEnabled() {
		return errors.New("JetStream has stopped")
	}
	if status := s.nats.Healthz(&server.HealthzOptions{}); status.Error != "" {
		return errors.New(status.Error)
	}
	return nil
}

func (s *Server) mend() error {
	if s.health() == nil {
		return nil
	}
	if err := checkRoom(s.options.StoreDir); err != nil {
		return err
	}
	s.Close()
	return s.start()
}

func checkRoom(folder string) error {
	path := filepath.Join(folder, "room.tmp")
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, roomNeeded), 0o600)
}
