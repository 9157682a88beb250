package embedded

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startIn(t *testing.T, data string) (*Server, jetstream.JetStream) {
	t.Helper()
	settings := config.Config{Data: data, NATS: config.NATS{Listen: "127.0.0.1:0", Token: "x"}, Records: config.Records{MaxBytes: 200 << 20}}
	s, err := Start(settings, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(s.Close)
	return s, natstest.Connect(t, s.URL(), nats.Token("x"))
}

func TestStreamsThatMayOutgrowTheDiskHinderNothing(t *testing.T) {
	data := t.TempDir()
	s, js := startIn(t, data)
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "HUGE", MaxBytes: 1 << 50})
	must(t, err)
	s.Close()
	s, js = startIn(t, data)
	natstest.CreateStream(t, js, "OTHER")
	natstest.Publish(t, js, "OTHER", "stored")
	s.watchDisk(t.Context())
	if !strings.Contains(s.Shortage(), "may grow by 1073741824 MiB") {
		t.Errorf("the shortage is %q", s.Shortage())
	}
}

func TestAStreamIsFittedToTheDiskAndGrowsWithIt(t *testing.T) {
	s, js := startIn(t, t.TempDir())
	natstest.CreateStream(t, js, recordStream)
	free := int64(100 << 20)
	s.freeBytes = func(string) (int64, error) { return free, nil }
	names := []string{"A", "B"}
	for _, name := range names {
		settings := jetstream.StreamConfig{Name: name, MaxBytes: 1 << 30}
		s.Fit(&settings)
		_, err := js.CreateStream(t.Context(), settings)
		must(t, err)
	}
	settingsOf := func(name string) jetstream.StreamConfig {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		return stream.CachedInfo().Config
	}
	expect := func(freeMiB int64, sizes []int64, shortage ...string) {
		t.Helper()
		free = freeMiB << 20
		for range names {
			s.watchDisk(t.Context())
		}
		if got := []int64{settingsOf("A").MaxBytes >> 20, settingsOf("B").MaxBytes >> 20}; !slices.Equal(got, sizes) {
			t.Errorf("with %d MiB free the sizes are %v, want %v", freeMiB, got, sizes)
		}
		lacking := func(text string) bool { return !strings.Contains(s.Shortage(), text) }
		if slices.ContainsFunc(shortage, lacking) || len(shortage) == 0 && s.Shortage() != "" {
			t.Errorf("with %d MiB free the shortage is %q", freeMiB, s.Shortage())
		}
	}
	expect(100, []int64{50, 25}, "stream A keeps 50 MiB, not 1024", "100 MiB free", "grow by 275 MiB", "free 175 MiB")
	expect(20, []int64{50, 25}, "free 255 MiB")

	chosen := settingsOf("B")
	chosen.MaxBytes = 30 << 20
	_, err := js.UpdateStream(t.Context(), chosen)
	must(t, err)
	expect(630, []int64{300, 30}, "stream A keeps 300 MiB")
	expect(4000, []int64{1024, 30})
}

func TestAFolderThatHoldsNoStreamStopsNothing(t *testing.T) {
	data := t.TempDir()
	s, js := startIn(t, data)
	natstest.CreateStream(t, js, "CUT")
	s.Close()
	must(t, os.Truncate(filepath.Join(data, "nats/jetstream/$G/streams/CUT/meta.inf"), 0))
	s, _ = startIn(t, data)
	if unopened, err := s.diagnose(); err != nil || !slices.Equal(unopened, []string{"CUT"}) {
		t.Errorf("got %v, %v", unopened, err)
	}
}
