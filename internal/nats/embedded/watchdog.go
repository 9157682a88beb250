package embedded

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
	// roomNeeded is how much free space the disk must have before the server is restarted.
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
		case <-s.errorLogged:
		case <-ctx.Done():
			return
		}
		for err := s.health(); err != nil; err = s.restartIfRoom() {
			if s.storing.Wait(ctx, fmt.Errorf("the embedded NATS cannot store anything in %s: %w", s.options.StoreDir, err)) != nil {
				return
			}
		}
		s.storing.Succeeded()
	}
}

// Err returns why the server cannot store anything right now, or nil.
func (s *Server) Err() error { return s.storing.Err() }

func (s *Server) health() error {
	if !s.nats.JetStreamEnabled() {
		return errors.New("JetStream has stopped")
	}
	if status := s.nats.Healthz(&server.HealthzOptions{}); status.Error != "" {
		return errors.New(status.Error)
	}
	return nil
}

func (s *Server) restartIfRoom() error {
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
