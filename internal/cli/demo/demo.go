// Package demo is `cepd demo`. [Run] starts a service with the example rules on a temporary folder,
// publishes made-up traffic to it, and prints its alerts.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/examples"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/daemon"
	"github.com/cepd/cepd/rules"
)

const (
	anyPort = "127.0.0.1:0"
	// outOfOrderness leaves room for an event that a shell stamped with whole seconds.
	outOfOrderness = 2 * time.Second
)

// Run writes an introduction and then the alerts to out until ctx ends, and leaves nothing behind.
// It reads no configuration, so that made-up events can never reach a real server.
func Run(ctx context.Context, out io.Writer, colour bool, log *slog.Logger) (err error) {
	folder, err := os.MkdirTemp("", "cepd-demo-")
	if err != nil {
		return fmt.Errorf("make a temporary folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()

	c, set, err := configure(folder)
	if err != nil {
		return err
	}

	// The service is stopped after ctx ends, so that the demo's NATS client can disconnect first.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	service, err := start(serving, c, set, log)
	if err != nil {
		return err
	}
	playing, stopPlaying := context.WithCancel(ctx)
	defer stopPlaying()
	stopped := make(chan error, 1)
	go func() {
		stopped <- service.Wait()
		stopPlaying()
	}()

	err = play(playing, service, display{out: out, colour: colour, zone: time.Local}, len(set.Rules))
	stopServing()
	return errors.Join(err, <-stopped)
}

func configure(folder string) (config.Config, rules.Set, error) {
	c := config.Default()
	c.Data = folder
	c.Sources[0].Time.OutOfOrderness = outOfOrderness
	set, err := rules.LoadFS(examples.Rules(), rules.Options{Sources: []string{c.Sources[0].Name}})
	return c, set, err
}

// start runs the service on the default ports where they are free, and on any free port otherwise.
func start(ctx context.Context, c config.Config, set rules.Set, log *slog.Logger) (*daemon.Daemon, error) {
	c.HTTP.Listen, c.NATS.Listen = freeOrAny(c.HTTP.Listen), freeOrAny(c.NATS.Listen)
	service, err := daemon.Start(ctx, c, set, log)
	if errors.Is(err, syscall.EADDRINUSE) { // another process took a port after the check
		c.HTTP.Listen, c.NATS.Listen = anyPort, anyPort
		return daemon.Start(ctx, c, set, log)
	}
	return service, err
}

func freeOrAny(address string) string {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return anyPort
	}
	listener.Close()
	return address
}

// play is an ordinary NATS client of the service: it publishes the traffic and shows the records.
func play(ctx context.Context, service *daemon.Daemon, screen display, ruleCount int) error {
	conn, err := nats.Connect(service.NATSURL(), nats.Name("cepd demo"))
	if err != nil {
		return fmt.Errorf("connect to NATS: %w", err)
	}
	defer conn.Close()
	records := make(chan *nats.Msg, 4096)
	if _, err := conn.ChanSubscribe("cep.>", records); err != nil {
		return fmt.Errorf("subscribe to records: %w", err)
	}

	source := newTraffic()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	err = screen.introduce(service.HTTPAddr(), service.NATSURL(), ruleCount)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case record := <-records:
			err = screen.show(record.Data)
		case <-ticker.C:
			err = publish(conn, source.next(time.Now()))
		}
	}
	if errors.Is(err, syscall.EPIPE) { // the reader has closed the pipe, as head does
		return nil
	}
	return err
}

func publish(conn *nats.Conn, events []event) error {
	for _, e := range events {
		data, err := json.Marshal(e)
		if err != nil {
			return fmt.Errorf("encode an event: %w", err)
		}
		if err := conn.Publish("events."+e.Type, data); err != nil {
			return fmt.Errorf("publish an event: %w", err)
		}
	}
	return nil
}
