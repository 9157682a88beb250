package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
)

// webServer is the API's port, which is taken before anything else is started.
type webServer struct {
	listener net.Listener
	scheme   string
	access   api.Access
}

func listen(settings config.HTTP) (*webServer, error) {
	address, err := net.ResolveTCPAddr("tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("HTTP API: %w", err)
	}
	w := &webServer{scheme: "http", access: api.Access{Token: settings.Token, Loopback: address.IP.IsLoopback()}}
	if !w.access.Loopback && settings.Token == "" {
		return nil, fmt.Errorf("the HTTP API on %s would be open to the network; set http.token or CEPD_TOKEN", settings.Listen)
	}
	secure, err := serverTLS(settings.TLS)
	if err != nil {
		return nil, fmt.Errorf("http.tls: %w", err)
	}
	if w.listener, err = net.ListenTCP("tcp", address); err != nil {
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

// serverTLS returns nil for plain HTTP.
func serverTLS(files config.TLS) (*tls.Config, error) {
	if files.Cert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

func (w *webServer) url() string { return w.scheme + "://" + w.listener.Addr().String() }

// serve answers requests until ctx ends, and then lets the open ones finish.
func (w *webServer) serve(ctx context.Context, service api.Service, log *slog.Logger) error {
	server := api.NewServer(service, w.access)
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(w.listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("HTTP API: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
