package integration

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// singleWrite matches a record that is stored by itself, outside a batch.
const singleWrite = `Nats-Expected-Last-Subject-Sequence-Subject`

// durableWrites match the messages with which cepd stores something in NATS.
var durableWrites = []struct {
	name, pattern string
	atStart       bool
}{
	{"a single record", singleWrite, false},
	{"a batch's tenth record", `Nats-Batch-Sequence: 10\r`, false},
	{"a batch's commit", `Nats-Batch-Commit`, false},
	{"a commit inside an entry", `(?s)Nats-Batch-Commit.*"left":`, false},
	{"the claim", `(?s)^HPUB cepd\.commit.*"batch":0,`, true},
	{"the first commit", `(?s)^HPUB cepd\.commit.*"batch":1,`, true},
	{"a later commit", `(?s)^HPUB cepd\.commit.*"batch":5,`, false},
	{"a generation", `^HPUB \$O\.CEPD_GENERATIONS\.M`, true},
}

// cutProxy stands in front of a test's NATS server, and cuts the connection at the first message that matches a pattern.
// It cuts before the server gets the message or, with after, before the client gets the answer.
type cutProxy struct {
	url     string
	pattern *regexp.Regexp
	after   bool
	armed   atomic.Bool
	cut     chan struct{}
}

func startCutProxy(t *testing.T, natsURL, pattern string, after bool) *cutProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	p := &cutProxy{url: "nats://" + listener.Addr().String(), pattern: regexp.MustCompile(pattern), after: after, cut: make(chan struct{})}
	p.armed.Store(true)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.relay(client, strings.TrimPrefix(natsURL, "nats://"))
		}
	}()
	return p
}

func (p *cutProxy) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(client, server)
		_, _ = io.Copy(io.Discard, server)
	}()
	for from := bufio.NewReader(client); ; {
		message, err := readProtocol(from)
		if err != nil {
			return
		}
		if !p.pattern.Match(message) || !p.armed.Swap(false) {
			_, _ = server.Write(message)
			continue
		}
		client.Close()
		if p.after {
			_, _ = server.Write(message)
		}
		_ = server.(*net.TCPConn).CloseWrite()
		<-drained // the server has read it all
		close(p.cut)
		return
	}
}

// readProtocol returns a client's next line, with its payload if it publishes.
func readProtocol(from *bufio.Reader) ([]byte, error) {
	line, err := from.ReadBytes('\n')
	if err != nil || !bytes.HasPrefix(line, []byte("PUB ")) && !bytes.HasPrefix(line, []byte("HPUB ")) {
		return line, err
	}
	fields := strings.Fields(string(line))
	size, _ := strconv.Atoi(fields[len(fields)-1])
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(from, payload)
	return append(line, payload...), err
}

func awaitCut(t *testing.T, what string, cut <-chan struct{}) {
	t.Helper()
	select {
	case <-cut:
	case <-time.After(time.Minute):
		t.Fatalf("cepd never wrote %s", what)
	}
}

// workloadWithStream returns a workload whose stream exists, so that it can be fed while cepd is down.
func workloadWithStream(t *testing.T) *workload {
	w := newWorkload(t, *killSeed, true)
	w.launch().awaitReady().stop()
	return w
}

func TestACrashAtEachWriteToNATSChangesNoRecord(t *testing.T) {
	t.Parallel()
	w := workloadWithStream(t)
	for _, write := range durableWrites {
		for _, after := range []bool{false, true} {
			proxy := startCutProxy(t, w.external.URL, write.pattern, after)
			p := w.launch("--nats", proxy.url)
			stop := func() {}
			if !write.atStart {
				p.awaitOutput(`cepd is ready|lost NATS`) // the last run's records may already cause the cut
				stop = w.feedFor(write.pattern)
			}
			awaitCut(t, write.name, proxy.cut)
			p.signal(os.Kill)
			p.exitCode()
			stop()
		}
	}
	w.wantUninterrupted()
}

func TestALostAnswerChangesNoRecord(t *testing.T) {
	t.Parallel()
	for name, pattern := range map[string]string{"single": singleWrite, "batch": `Nats-Batch-Commit`} {
		for _, after := range []bool{false, true} {
			t.Run(name+"/stored="+strconv.FormatBool(after), func(t *testing.T) {
				t.Parallel()
				w := workloadWithStream(t)
				proxy := startCutProxy(t, w.external.URL, pattern, after)
				s := w.launch("--nats", proxy.url).awaitReady()
				stop := w.feedFor(pattern)
				awaitCut(t, name, proxy.cut)
				stop()
				stop = w.feed(w.external.URL)
				natstest.WaitFor(t, "enough events", func() bool { return w.stored() > 3000 })
				stop()
				s.awaitPosition(3000)
				s.stop()
				w.wantUninterrupted()
			})
		}
	}
}

// stored returns how many events the external server has.
func (w *workload) stored() uint64 {
	js := natstest.Connect(w.t, w.external.URL)
	defer js.Conn().Close()
	stream, err := js.Stream(w.t.Context(), "CEPD_IN_events")
	if err != nil {
		w.t.Fatal(err)
	}
	return stream.CachedInfo().State.Msgs
}

func TestACrashAtEachStageOfACheckpointChangesNoRecord(t *testing.T) {
	t.Parallel()
	w := workloadWithStream(t)
	for range max(1, *kills/50) {
		for _, stage := range []struct {
			op     fsnotify.Op
			suffix string
		}{{fsnotify.Create, ".tmp"}, {fsnotify.Write, ".tmp"}, {fsnotify.Create, ".db"}, {fsnotify.Remove, ".db"}} {
			s := w.launch().awaitReady()
			stop := w.feed(w.external.URL)
			natstest.WaitFor(t, "a checkpoint", func() bool { return s.status().Sources[0].Checkpoints.Completed > 1 })
			awaitCut(t, "a checkpoint", onFileEvent(t, checkpointFolder(w.dir), stage.op, stage.suffix, func() { s.signal(os.Kill) }))
			s.kill()
			stop()
		}
	}
	w.wantUninterrupted()
}

// onFileEvent calls act at the first op on a file with the suffix, and then closes the channel that it returned.
func onFileEvent(t *testing.T, folder string, op fsnotify.Op, suffix string, act func()) <-chan struct{} {
	watcher, err := fsnotify.NewWatcher()
	if err != nil || watcher.Add(folder) != nil {
		t.Fatal("cannot watch: ", err)
	}
	acted := make(chan struct{})
	go func() {
		defer watcher.Close()
		for event := range watcher.Events {
			if event.Has(op) && filepath.Ext(event.Name) == suffix {
				act()
				close(acted)
				return
			}
		}
	}()
	return acted
}
