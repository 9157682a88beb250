// Package host runs the units and sinks of one cepd process, and answers the API's requests about them. Start with [Host].
//
// A host has a slot for every unit of the configuration. Starting units, applying rules, status, checkpoints and
// savepoints all work on the slots. Only a coordinator knows whether other processes share the work: standalone keeps
// every slot filled, and member fills those that the cluster's roster gives to this node.
package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/embedded"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/pace"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/entries"
	"github.com/cepd/cepd/internal/service/silence"
	"github.com/cepd/cepd/internal/service/sink"
	"github.com/cepd/cepd/rules"
)

const (
	// findTimeout bounds the lookup of one source's stream in NATS.
	findTimeout = 30 * time.Second
	// sinkOpenTimeout bounds the setting up of all sinks in NATS.
	sinkOpenTimeout = 30 * time.Second
)

// Options set a host up.
type Options struct {
	// Config must have passed [Options.Check], and the caller must have locked its data folder.
	Config config.Config
	// Seed is added to the stored rules as if it had been sent to the API.
	Seed rules.Set
	// Savepoint, if it is not zero, holds the rules and the state to start from.
	Savepoint checkpoint.Savepoint
	// HTTP is the URL of this process's API, which a cluster shows in its status.
	HTTP string
	Log  *slog.Logger
	// ReloadTokens reads this process's tokens again.
	ReloadTokens func() error
}

// Host is the running service behind the API. Call Open, Run and Close in that order.
// The other methods are for any goroutine between Open and Close.
type Host struct {
	config  config.Config
	log     *slog.Logger
	started time.Time
	// reloadTokens is that of the options.
	reloadTokens func() error
	// from is the savepoint to start from, until the units have taken it.
	from checkpoint.Savepoint
	// accepting is closed once events that are published will be matched, recovered once they are, and ended when Run stops.
	accepting, recovered, ended chan struct{}

	embedded  *embedded.Server // nil with an external server
	natsURL   string
	conn      *source.Client
	records   *output.Records
	index     *output.Index
	silences  *silence.Store
	catalog   *catalog.Catalog
	entries   *entries.Store
	revisions *revisions
	inputs    inputs
	processor pace.Group
	// shareCheckpoints says that checkpoints are also kept in NATS.
	shareCheckpoints bool
	watcher          *rulefiles.Watcher // nil without rule files

	// slots are in the order of the configuration's sources, and then by partition.
	slots []*slot
	// sinks are by name. A sink's failure never stops the service or makes it unready.
	sinks       map[string]*sink.Sink
	coordinator coordinator
	node        *cluster.Node // nil without a cluster
}

// coordinator is what differs between a process that works alone and a member of a cluster.
type coordinator interface {
	// run starts this process's share of the units and sinks, and runs them until ctx ends.
	// It closes accepting and then recovered on the way, unless it fails before.
	run(ctx context.Context) error
	// awaitRules returns nil once every unit runs the rules and entries that were stored before the call, or else why one does not.
	awaitRules(ctx context.Context) error
	// reports returns the report of every process, by the name of its node.
	reports(cluster.Roster) map[string]report
	// withFixedRules calls work with the rules that every unit runs from the start of the call to its end.
	withFixedRules(ctx context.Context, work func(*catalog.State) error) error
	// holdsBack reports whether rule files that have just been read must wait.
	holdsBack(files catalog.Preview, starting bool) bool
}

// Open gets the host as far as it can answer requests. The units recover in Run. After an error, it has released everything.
func Open(ctx context.Context, options Options) (*Host, error) {
	h := &Host{
		config: options.Config, log: options.Log, sinks: map[string]*sink.Sink{}, inputs: inputs{bySource: map[string]cachedInput{}},
		reloadTokens: options.ReloadTokens, accepting: make(chan struct{}), recovered: make(chan struct{}), ended: make(chan struct{}),
	}
	if err := h.open(ctx, options); err != nil {
		h.Close()
		return nil, h.withDenied(err)
	}
	h.started = time.Now().UTC()
	return h, nil
}

// open joins the cluster before it changes any rule, and claims no source. So a process that cannot start
// disturbs none that is running.
func (h *Host) open(ctx context.Context, options Options) (err error) {
	if err := h.connect(ctx); err != nil {
		return err
	}
	h.index = h.records.Index(filepath.Join(h.config.Data, "index"))
	h.silences = silence.NewStore(h.records)
	h.slots = h.newSlots()
	var peers catalog.Peers
	if h.config.Cluster == "" {
		h.coordinator, err = newStandalone(ctx, h)
	} else {
		m := &member{Host: h, tick: time.Tick}
		h.coordinator, peers = m, m
		err = m.join(ctx, options)
	}
	if err != nil {
		return err
	}
	from := options.Savepoint
	if h.node != nil && !h.node.Founded() {
		from = checkpoint.Savepoint{} // the cluster has started from it already
	}
	if h.node == nil || h.node.Founded() {
		for _, s := range h.slots {
			s.setRecovering()
		}
	}
	if err := h.openSinks(ctx); err != nil {
		return err
	}
	if err := h.restoreSilences(ctx, from); err != nil {
		return err
	}
	if err := h.openEntries(ctx); err != nil {
		return err
	}
	if err := h.openCatalog(ctx, peers, options.Seed, from); err != nil {
		return err
	}
	h.silences.AuditWith(h.catalog.CollectOutbox)
	state := h.catalog.State()
	h.from, h.revisions = from, newRevisions(state)
	h.catalog.Attach(state, h.revisions.announce)
	if err := h.attachEntries(ctx, from); err != nil {
		return err
	}
	// On a node's data folder, even a standalone process uses the cluster's checkpoints, which may be newer.
	node, err := readNodeFile(h.config.Data)
	if err != nil {
		return err
	}
	h.shareCheckpoints = node != ""
	for _, s := range h.config.Sources {
		if err := h.lookUpInput(ctx, s.Name); err != nil {
			return sourceError(s.Name, err)
		}
	}
	return nil
}

func (h *Host) connect(ctx context.Context) (err error) {
	settings := h.config.NATS
	if settings.URL == "" {
		h.embedded, err = embedded.Start(h.config, h.log)
		if err != nil {
			return err
		}
		settings.URL = h.embedded.URL()
	}
	h.natsURL = connection.Redact(settings.URL)
	conn, err := connection.Connect(ctx, settings, h.log)
	if err != nil {
		return err
	}
	h.conn = source.NewClient(conn)
	conn.Watch(h.embedded)
	if err := conn.Expect(ctx, h.config.Sources); err != nil {
		return err
	}
	h.records, err = output.OpenRecords(ctx, conn, h.config.Records)
	return err
}

// openSinks must come before the sources are claimed, so that a new sink also gets the records that recovery writes.
func (h *Host) openSinks(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, sinkOpenTimeout)
	defer cancel()
	service := sink.Service{Records: h.records, Index: h.index, Silences: h.silences, Rules: h, PublicURL: h.config.HTTP.PublicURL}
	for _, settings := range h.config.Sinks {
		h.sinks[settings.Name], err = sink.Open(ctx, settings, service, h.log)
		if err != nil {
			return fmt.Errorf("sink %s: %w", settings.Name, err)
		}
	}
	return nil
}

// Run works until ctx ends, which is no error, or until the host cannot go on. It also runs serve, which answers
// requests, and stops it in the same way. It returns once everything has stopped.
func (h *Host) Run(ctx context.Context, serve func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	copier := &silencesCopier{Host: h, copying: retry.New("copying the silences to the data folder", h.log)}
	defer copier.finish()
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { copier.run(ctx) })
	// An open request can still change the rules during a stop, so copying goes on until serve has returned.
	copying, stopCopying := context.WithCancel(context.WithoutCancel(ctx))
	background.Go(func() { h.catalog.KeepCopied(copying) })
	background.Go(func() { h.keepEntriesCopied(copying) })
	group.Go(func() error {
		defer stopCopying()
		return serve(ctx)
	})
	background.Go(func() { h.records.KeepTrimmed(ctx) })
	background.Go(func() { h.index.KeepUp(ctx) })
	background.Go(func() { h.catalog.Run(ctx) })
	background.Go(func() { h.entries.Run(ctx) })
	if h.watcher != nil {
		background.Go(func() { h.watchRuleFiles(ctx) })
	}
	if h.embedded != nil {
		background.Go(func() { h.embedded.KeepWorking(ctx) })
	}
	background.Go(func() {
		<-ctx.Done()
		close(h.ended)
		h.revisions.update(func() { h.revisions.stopping = true })
	})
	group.Go(func() error {
		err := h.coordinator.run(ctx)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) { // a unit was still recovering
			return nil
		}
		return h.withDenied(err)
	})
	return group.Wait()
}

func (h *Host) withDenied(err error) error {
	if h.conn == nil {
		return err
	}
	return h.conn.WithDenied(err)
}

// Recovered is closed once the units that start in this process have recovered, and match events. It stays open if Run fails first.
func (h *Host) Recovered() <-chan struct{} { return h.recovered }

// takeSavepoint hands the savepoint to start from over, since it can be large.
func (h *Host) takeSavepoint() checkpoint.Savepoint {
	from := h.from
	h.from = checkpoint.Savepoint{}
	return from
}

// Close releases the units, the cluster's lease and NATS.
func (h *Host) Close() {
	for _, s := range h.slots {
		s.clear()
	}
	if h.node != nil {
		h.node.Leave()
	}
	if h.conn != nil {
		h.conn.Close()
	}
	if h.embedded != nil {
		h.embedded.Close()
	}
}

// NATSURL returns the URL of NATS, without any credentials.
func (h *Host) NATSURL() string { return h.natsURL }

// Conn returns the connection to NATS.
func (h *Host) Conn() *source.Client { return h.conn }

// Processor returns the group in which all work that is not live matching is paced.
func (h *Host) Processor() *pace.Group { return &h.processor }

// Catalog returns the rules and lists. A change to them returns once the units run it, or says that it is pending.
func (h *Host) Catalog() *catalog.Catalog { return h.catalog }

// sourceError puts the name of a source, or of one of its units, in front of an error that may be nil.
func sourceError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("source %s: %w", name, err)
}
