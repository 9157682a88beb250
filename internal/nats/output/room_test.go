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

const oneAccount = "accounts {A {jetstream: enabled, users [{user: a, password: a}]}}\nno_auth_user: a"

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
			f := newFixture(t, natstest.Configured(t, "", oneAccount))
			f.check(write(t.Context(), f.claim(), numbered(0, 1), 7))
			f.fill("match.r", accountBytes/10_100, 10_000)
			f.server.Limit("A", accountBytes, required)
			f.reopen()
			info := f.cep().CachedInfo()
			evicts := info.Config.MaxBytes > 0 && info.Config.Discard != jetstream.DiscardNew
			if info.State.Bytes > accountBytes/4 || evicts || f.takeOver().Position != 7 {
				t.Errorf("the stream is %+v", info)
			}
		})
	}
}

func TestRecordsOverTheirShareStayWhileTheAccountHasRoom(t *testing.T) {
	for _, records := range []int{800, 1500} { // about a half and nine tenths of the account
		t.Run(fmt.Sprint(records), func(t *testing.T) {
			f := newFixture(t, natstest.Configured(t, "", oneAccount))
			f.fill("match.r", records, 10_000)
			f.server.Limit("A", 16<<20, false)
			f.reopen()
			f.fill("match.new", 10, 10_000)
			f.trim()
			if left := f.count("match.r"); left != records {
				t.Errorf("%d records are left", left)
			}
		})
	}
}

// reopen is a new start of cepd.
func (f *fixture) reopen() {
	var err error
	f.Conn, err = connection.Connect(f.Context(), config.NATS{URL: f.server.URL}, quiet)
	f.check(err)
	f.Cleanup(f.Close)
	f.records, err = OpenRecords(f.Context(), f.Conn, config.Default().Records)
	f.check(err)
}
