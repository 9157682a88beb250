package embedded

import (
	"testing"

	"github.com/cepd/cepd/internal/config"
)

func TestAnOpenEmbeddedServerNeedsCredentials(t *testing.T) {
	for _, c := range []struct {
		nats config.NATS
		fine bool
	}{
		{config.NATS{Listen: "127.0.0.1:0"}, true},
		{config.NATS{Listen: ":0"}, false},
		{config.NATS{Listen: ":0", User: "me"}, false},
		{config.NATS{Listen: ":0", User: "me", Password: "x"}, true},
		{config.NATS{Listen: ":0", Token: "x"}, true},
	} {
		if _, err := serverOptions(config.Config{NATS: c.nats}); (err == nil) != c.fine {
			t.Errorf("%+v: %v", c.nats, err)
		}
	}
}
