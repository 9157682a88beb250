package embedded

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const healthInterval = time.Second

// KeepWorking restarts the server when it has stopped storing and its disk takes writes again, until ctx ends.
// After a failed write, NATS refuses all others for as long as it runs. KeepWorking also watches the disk's free space.
func (s *Server) KeepWorking(ctx context.Context) {
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for {
		for err := s.health(); err != nil; err = s.restartIfRoom() {
			s.shortage.Store(nil) // Err says more, and has the present figures
			if s.storing.Wait(ctx, fmt.Errorf("the embedded NATS cannot store anything in %s: %w", s.options.StoreDir, err)) != nil {
				return
			}
		}
		s.storing.Succeeded()
		s.watchDisk(ctx)
		select {
		case <-ticker.C:
		case <-s.errorLogged:
		case <-ctx.Done():
			return
		}
	}
}

// Err returns why the server cannot store anything right now, or nil.
func (s *Server) Err() error { return s.storing.Err() }

// health returns a fault that a restart can mend, or nil.
func (s *Server) health() error {
	_, err := s.diagnose()
	return err
}

// diagnose also names the folders that hold no stream which the server can open. A disk that fills while a stream is
// created leaves such a folder, and so does damage. No restart helps, and the other streams work.
func (s *Server) diagnose() (unopened []string, err error) {
	running := s.nats.Load()
	if !running.JetStreamEnabled() {
		return nil, errors.New("JetStream has stopped")
	}
	for _, problem := range running.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if problem.Type != server.HealthzErrorStream || !strings.HasSuffix(problem.Error, "could not be recovered") {
			return nil, errors.New(problem.Error)
		}
		unopened = append(unopened, problem.Stream)
	}
	return unopened, nil
}

// checkRecovery fails if the server has just started without some streams, and a full disk may be why.
func (s *Server) checkRecovery() error {
	unopened, _ := s.diagnose() // KeepWorking sees to other faults
	if len(unopened) == 0 {
		return nil
	}
	if err := s.checkRoom(); err != nil {
		return err
	}
	s.log.Error("the embedded NATS cannot open some streams, and goes on without them", "streams", unopened, "folder", s.options.StoreDir)
	return nil
}

func (s *Server) restartIfRoom() error {
	if s.health() == nil {
		return nil
	}
	if err := s.checkRoom(); err != nil {
		return err
	}
	s.Close()
	if err := s.start(); err != nil {
		return err
	}
	return s.health()
}
