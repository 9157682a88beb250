package sink

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/stores"
)

func TestAnAlertOverMaxPayloadIsStoredWithoutItsFields(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, func(o *server.Options) { o.MaxPayload = 64 << 10 }).URL
	conn, err := connection.Connect(t.Context(), config.NATS{URL: url}, quiet)
	must(t, err)
	defer conn.Close()
	s := &Sink{}
	s.store, err = stores.OpenSink(t.Context(), conn, "pager", 1)
	must(t, err)
	all, err := s.loadFiringAlerts(t.Context())
	must(t, err)
	annotations := map[string]string{"summary": "it burns", "field": strings.Repeat("x", 64<<10)}
	must(t, all.put(t.Context(), firingAlert{Match: "m", Alert: alert{Labels: map[string]string{"alertname": "r"}, Annotations: annotations}}))
	all, err = s.loadFiringAlerts(t.Context())
	must(t, err)
	if f, found := all.ofMatch("m"); !found || f.Alert.Annotations["summary"] != "it burns" || annotations["field"] == "" {
		t.Errorf("got %.200v", f)
	}
}
