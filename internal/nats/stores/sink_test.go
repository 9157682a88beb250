package stores

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestARemovedValueStaysRemovedAfterACrashOfNATS(t *testing.T) {
	for name, bucketExists := range map[string]bool{"a new bucket": false, "a bucket without history": true} {
		t.Run(name, func(t *testing.T) {
			ctx, folder := t.Context(), t.TempDir()
			inFolder := func(o *server.Options) { o.StoreDir = folder }
			nats := natstest.Start(t, inFolder)
			c := connect(t, nats)
			if bucketExists {
				_, err := c.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: SinkBucket, LimitMarkerTTL: removalMarkerTTL})
				must(t, err)
			}
			s, err := OpenSink(ctx, c, "pager", 1)
			must(t, err)
			for _, name := range []string{"firing", "ended", "ended", "firing"} {
				must(t, s.Save(ctx, Alerts, name, []byte(name)))
			}
			must(t, s.Remove(ctx, Alerts, "ended"))
			stream, err := c.Stream(ctx, "KV_"+SinkBucket)
			must(t, err)
			must(t, stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+SinkBucket+"."+s.key(Alerts, "ended")))) // the marker, as at its expiry

			// Without its index, NATS reads all messages again, as it does after a crash.
			nats.Stop()
			must(t, os.Remove(filepath.Join(folder, "jetstream", "$G", "streams", "KV_"+SinkBucket, "msgs", "index.db")))
			s, err = OpenSink(ctx, connect(t, natstest.Start(t, inFolder)), "pager", 1)
			must(t, err)
			values, err := s.Values(ctx, Alerts)
			must(t, err)
			if len(values) != 1 || string(values[0]) != "firing" {
				t.Errorf("the alerts are %q", values)
			}
		})
	}
}
