package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
)

// stopTimeout is how long a stop lets open requests go on.
const stopTimeout = 5 * time.Second

// webServer is the API's port.
type webServer struct {
	listener net.Listener
	scheme   string
	access   api.Access
	grace    time.Duration
}

func listen(settings config.HTTP) (*webServer, error) {
	address, err := net.ResolveTCPAddr("tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("HTTP API: %w", err)
	}
	settings.Listen = address.String() // so that what is checked is what is listened on
	if err := settings.CheckOpen(); err != nil {
		return nil, err
	}
	tokens, err := settings.AllTokens()
	if err != nil {
		return nil, err
	}
	w := &webServer{scheme: "http", grace: stopTimeout, access: api.Access{Tokens: new(api.Tokens), Loopback: address.IP.IsLoopback()}}
	w.access.Tokens.Replace(tokens)
	var secure *tls.Config
	if files := settings.TLS; files.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fmt.Errorf("http.tls: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	w.listener, err = net.ListenTCP("tcp", address)
	if err != nil {
		if listening, ok := errors.AsType[*net.OpError](err); ok {
			err = listening.Err
		}
		return nil, fmt.Errorf("HTTP API: cannot listen on %s: %w; choose another address with --http", settings.Listen, err)
	}
	if secure != nil {
		w.listener, w.scheme = tls.NewListener(w.listener, secure), "https"
	}
	return w, nil
}

func (w *webServer) url() string { return w.scheme + "://" + w.listener.Addr().String() }

// serve answers requests until ctx ends. Open requests then get the grace period, and are cancelled after it.
// It returns once the port is free and every handler has returned, so the caller may close what the handlers use.
func (w *webServer) serve(ctx context.Context, service api.Service, log *slog.Logger) error {
	requests, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	var connections sync.WaitGroup
	server := api.NewServer(service, w.access)
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	server.BaseContext = func(net.Listener) context.Context { return requests }
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			connections.Add(1)
		case http.StateClosed, http.StateHijacked:
			connections.Done()
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(w.listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("HTTP API: %w", err)
		}
		return nil
	})
	<-ctx.Done()
	grace, cancel := context.WithTimeout(requests, w.grace)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what is left
	closeErr := server.Close()
	cancelRequests()
	// Neither Shutdown nor Close waits for a Serve that has only just begun, and Close does not wait for handlers.
	err := group.Wait()
	connections.Wait()
	return cmp.Or(err, closeErr)
}
