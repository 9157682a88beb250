// Package embedded runs a NATS server inside cepd, for a service that has no other. Begin with [Start].
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/queue"
	"github.com/cepd/cepd/internal/retry"
)

const (
	// startTimeout is how long the server may take to become ready.
	startTimeout = 5 * time.Second
	// unlimitedStore leaves it to the disk to refuse a write. By default NATS fixes its limit at three quarters of what is free
	// at its start, and counts each stream's max_bytes against that, however empty the stream is.
	unlimitedStore = 1 << 60
	// syncInterval is short, since NATS frees the disk of messages that were purged from between others only when it syncs.
	syncInterval = 10 * time.Second
)

// Server is a NATS server with JetStream in this process.
type Server struct {
	options *server.Options
	log     *slog.Logger
	url     string
	storing *retry.Job
	// errorLogged yields when the server has logged an error, so that a failed write is noticed at once.
	errorLogged chan struct{}
	// nats is replaced by KeepWorking.
	nats atomic.Pointer[server.Server]

	// recordBytes is the size that the stream of records is trimmed to.
	recordBytes int64
	freeBytes   func(folder string) (int64, error)
	shortage    atomic.Pointer[string]
	// shortageLogged is when the log last told of a shortage.
	shortageLogged time.Time
}

// Start starts a server on c.NATS.Listen that stores its streams under c.Data, which the caller has locked.
func Start(c config.Config, log *slog.Logger) (*Server, error) {
	options, err := serverOptions(c)
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: options, log: log, storing: retry.New("storing in the embedded NATS", log), errorLogged: make(chan struct{}, 1),
		recordBytes: c.Records.MaxBytes, freeBytes: freeBytes,
	}
	// NATS finishes an interrupted batch as it starts, and drops the rest of the batch if a write fails.
	if err := s.checkRoom(); err != nil {
		return nil, fmt.Errorf("the embedded NATS cannot store anything in %s: %w", options.StoreDir, err)
	}
	err = s.start()
	if listening, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("cannot listen on %s: %w; choose another address with --nats-listen, or use a running server with --nats",
			c.NATS.Listen, listening.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	address := *s.nats.Load().Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	s.url = "nats://" + address.String()
	options.Port = address.Port // a restart keeps a random port
	return s, nil
}

func (s *Server) start() error {
	started, err := server.NewServer(s.options.Clone())
	if err != nil {
		return err
	}
	s.nats.Store(started)
	fatal := make(chan error, 1)
	started.SetLogger(serverLog{log: s.log, fatal: fatal, errorLogged: s.errorLogged}, false, false)
	started.Start()
	select {
	case err = <-fatal:
	default:
		err = errors.New("it did not become ready")
		if started.ReadyForConnections(startTimeout) {
			err = s.checkRecovery()
		}
	}
	if err != nil {
		s.Close()
	}
	return err
}

func serverOptions(c config.Config) (*server.Options, error) {
	address, err := net.ResolveTCPAddr("tcp", c.NATS.Listen)
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	if !address.IP.IsLoopback() && c.NATS.Token == "" && (c.NATS.User == "" || c.NATS.Password == "") {
		return nil, fmt.Errorf("embedded NATS on %s would be open to the network; set nats.token, or nats.user and nats.password",
			c.NATS.Listen)
	}
	options := &server.Options{
		Port:              address.Port,
		NoSigs:            true,
		JetStream:         true,
		JetStreamMaxStore: unlimitedStore,
		StoreDir:          filepath.Join(c.Data, "nats"),
		SyncInterval:      syncInterval,
		SyncAlways:        c.NATS.SyncAlways,
		MaxPayload:        int32(min(max(c.Limits.Engine.EventBytes, server.MAX_PAYLOAD_SIZE), server.MAX_PAYLOAD_MAX_SIZE)),
		Authorization:     c.NATS.Token,
		Username:          c.NATS.User,
		Password:          c.NATS.Password,
	}
	if address.IP != nil {
		options.Host = address.IP.String()
	}
	if address.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	return options, nil
}

// URL returns where a client on this machine reaches the server.
func (s *Server) URL() string { return s.url }

// Close stops the server once it has written its streams out. KeepWorking must have returned.
func (s *Server) Close() {
	s.nats.Load().Shutdown()
	s.nats.Load().WaitForShutdown()
}

// serverLog passes the server's warnings on, and keeps the reason why it could not start.
type serverLog struct {
	log         *slog.Logger
	fatal       chan<- error
	errorLogged chan<- struct{}
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Warnf(format string, args ...any) {
	l.log.Warn("embedded NATS", "says", fmt.Sprintf(format, args...))
}

func (l serverLog) Errorf(format string, args ...any) {
	l.log.Error("embedded NATS", "says", fmt.Sprintf(format, args...))
	queue.Signal(l.errorLogged)
}

func (l serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if cause, ok := arg.(*net.OpError); ok {
			err = cause
		}
	}
	select {
	case l.fatal <- err:
	default:
	}
}
