package output

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestBatchesFollowALimitThatIsLoweredMeanwhile(t *testing.T) {
	var options *server.Options
	f := newFixture(t, func(o *server.Options) { options = o })
	w := f.claim()
	f.server.Stop()
	options.JetStreamLimits.MaxBatchSize = 100
	f.server.Resume()
	f.check(write(t.Context(), w, numbered(0, 1500), 1))
	f.wantRecords(0, 1500)
}

func TestAStreamThatHasFilledItsAccountIsTrimmedAtTheStart(t *testing.T) {
	const accountBytes = 8 << 20
	for _, required := range []bool{false, true} {
		t.Run(fmt.Sprint("max_bytes_required ", required), func(t *testing.T) {
			f := newFixture(t, natstest.Configured(t, "", "accounts {A {jetstream: enabled, users [{user: a, password: a}]}}\nno_auth_user: a"))
			f.check(write(t.Context(), f.claim(), numbered(0, 1), 7))
			f.fill("match.r", accountBytes/10_100, 10_000)
			f.server.Limit("A", accountBytes, required)

			conn, err := connection.Connect(t.Context(), config.NATS{URL: f.server.URL}, quiet)
			f.check(err)
			defer conn.Close()
			f.Conn = conn
			f.records, err = OpenRecords(t.Context(), conn, config.Default().Records)
			f.check(err)
			info := f.cep().CachedInfo()
			evicts := info.Config.MaxBytes > 0 && info.Config.Discard != jetstream.DiscardNew
			if info.State.Bytes > accountBytes/4 || evicts || f.takeOver().Position != 7 {
				t.Errorf("the stream is %+v", info)
			}
		})
	}
}
