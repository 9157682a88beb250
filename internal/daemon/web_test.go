package daemon

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
)

func listenOnLoopback(t *testing.T) *webServer {
	t.Helper()
	w, err := listen(config.HTTP{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// closeRecorder is a listener that knows whether Close has finished.
type closeRecorder struct {
	net.Listener
	closed atomic.Bool
}

func (l *closeRecorder) Close() error {
	defer l.closed.Store(true)
	return l.Listener.Close()
}

func TestAStopBeforeServingHasBegunFreesThePort(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for range 20 {
		w := listenOnLoopback(t)
		listener := &closeRecorder{Listener: w.listener}
		w.listener = listener
		if err := w.serve(stopped, api.Service{}, quiet); err != nil || !listener.closed.Load() {
			t.Fatalf("serve returned %v, and the listener is closed: %t", err, listener.closed.Load())
		}
	}
}

func TestAStopCancelsAndAwaitsARequestThatOutlastsTheGracePeriod(t *testing.T) {
	w := listenOnLoopback(t)
	w.grace = 0
	ctx, stop := context.WithCancel(t.Context())
	var returned atomic.Bool
	endless := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		stop()
		<-r.Context().Done()
		returned.Store(true)
	})
	var client sync.WaitGroup
	defer client.Wait()
	client.Go(func() {
		if response, err := http.Get(w.url() + "/metrics"); err == nil {
			response.Body.Close()
		}
	})
	if err := w.serve(ctx, api.Service{Metrics: endless}, quiet); err != nil || !returned.Load() {
		t.Errorf("serve returned %v, and the handler has returned: %t", err, returned.Load())
	}
}

func TestAListenerThatFailsEndsServing(t *testing.T) {
	w := listenOnLoopback(t)
	w.listener.Close()
	if err := w.serve(t.Context(), api.Service{}, quiet); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
