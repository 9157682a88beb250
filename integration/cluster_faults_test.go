package integration

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/partition"
)

var (
	clusterRounds = flag.Int("cluster-rounds", 5, "how many rounds of faults TestClusterFaultsChangeNoRecord applies; 5 cover each once")
	clusterSeed   = flag.Uint64("cluster-seed", 1, "the seed of its events, victims and moments")
)

const takeoverLimit = 15 * time.Second

var faultRunPartitions = config.Partitions{Count: 5, Token: 2, By: "user"}

const faultRunSource = `sources: [{name: events, subjects: [events.>], start: all, time: {idle: "off"}, partitions: {count: 5, token: 2, by: user}}]`

// faultRun is three NATS servers and three nodes under load. It keeps what is needed to repeat the run without faults.
type faultRun struct {
	*workload
	choose *rand.Rand
	nats   *natsCluster
	nodes  []*node
	disks  int
	// edits has the position of every partition at each edit of the rules.
	edits   [][]uint64
	slowest time.Duration
	// delivered counts the sink's requests by record.
	mu        sync.Mutex
	delivered map[string]int
}

func TestClusterFaultsChangeNoRecord(t *testing.T) {
	t.Parallel()
	c := newFaultRun(t)
	faults := []struct {
		name  string
		apply func()
	}{
		{"kill a node", c.killNode}, {"kill a NATS leader", c.killLeader}, {"stop a node", c.stopNode}, {"freeze a node", c.freezeNode},
		{"lose the quorum", c.loseQuorum}, {"crash and restart a node", c.restartNode}, {"kill a node and a NATS leader", c.killBoth},
		{"stop a node", c.stopNode},
	}
	for round := range *clusterRounds {
		fault := faults[round%len(faults)]
		began := time.Now()
		c.choose.Shuffle(len(c.nodes), func(i, j int) { c.nodes[i], c.nodes[j] = c.nodes[j], c.nodes[i] })
		stopFeeding := c.feedPartitions()
		sleepUpTo(c.choose, time.Second)
		fault.apply()
		awaitShare(t, c.nodes...)
		stopFeeding()
		c.edits = append(c.edits, c.drainPartitions(c.nodes[0]))
		editRules(c.nodes[1].service, len(c.edits))
		t.Logf("round %d: %s, %v", round+1, fault.name, time.Since(began).Round(100*time.Millisecond))
	}
	c.now = c.now.Add(time.Hour) // every deadline passes
	c.edits = append(c.edits, c.drainPartitions(c.nodes[0]))
	editRules(c.nodes[1].service, len(c.edits))
	t.Logf("the slowest takeover after a kill took %v", c.slowest.Round(100*time.Millisecond))
	c.wantUndisturbed()
}

func newFaultRun(t *testing.T) *faultRun {
	c := &faultRun{nats: startNATSCluster(t, 3), choose: rand.New(rand.NewPCG(*clusterSeed, 1)), delivered: map[string]int{}}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.delivered[strings.Trim(r.Header.Get("Idempotency-Key"), `"`)]++
	}))
	t.Cleanup(receiver.Close)
	c.workload = &workload{t: t, random: rand.New(rand.NewPCG(*clusterSeed, 0)), now: time.Now().AddDate(-1, 0, 0)}
	c.dir = folderWith(t, map[string]string{"alone.yaml": faultRunSource, "cepd.yaml": faultRunSource + fmt.Sprintf(`
nats: {replicas: 3}
checkpoint: {interval: 2s}
sinks: [{name: hook, url: %q, rules: [tumbling]}]`, receiver.URL)})
	for range 3 {
		c.nodes = append(c.nodes, c.startEmptyNode())
	}
	editRules(c.nodes[0].service, 0)
	awaitShare(t, c.nodes...)
	return c
}

func (c *faultRun) startEmptyNode() *node {
	c.disks++
	return startNode(c.t, c.dir, c.nats.url(), fmt.Sprint("data", c.disks))
}

// editRules changes a time limit, which keeps the rule's attempts, and every fourth time a count, which drops them.
func editRules(s *service, edit int) {
	rules := strings.NewReplacer("within: 5s", fmt.Sprintf("within: %ds", 5+edit%3), "timesOrMore: 2", fmt.Sprint("timesOrMore: ", 2+edit/4%2))
	// Events can flow again while the store of rules is still electing a leader. A repeated PUT changes nothing more,
	// and succeeds only once every unit has the rules.
	natstest.WaitFor(s.t, "the edit", func() bool {
		status := s.statusOf(http.MethodPut, "/v1/rules", rules.Replace(workloadRules))
		if status != http.StatusOK && status != http.StatusServiceUnavailable {
			s.t.Fatalf("PUT /v1/rules: %d", status)
		}
		return status == http.StatusOK
	})
}

func (c *faultRun) killNode() {
	killed := time.Now()
	c.nodes[0].kill()
	awaitShare(c.t, c.nodes[1:]...)
	c.slowest = max(c.slowest, time.Since(killed))
	if time.Since(killed) > takeoverLimit {
		c.t.Errorf("the takeover took %v", time.Since(killed))
	}
	c.nodes[0] = c.startEmptyNode()
}

func (c *faultRun) restartNode() {
	c.nodes[0].kill()
	c.nodes[0] = startNode(c.t, c.dir, c.nats.url(), c.nodes[0].data)
}

// stopNode stops a node cleanly and starts it again, by which time its own checkpoints are stale.
func (c *faultRun) stopNode() {
	c.nodes[0].stop()
	awaitShare(c.t, c.nodes[1:]...)
	c.nodes[0] = startNode(c.t, c.dir, c.nats.url(), c.nodes[0].data)
}

func (c *faultRun) freezeNode() {
	c.nodes[0].signal(syscall.SIGSTOP)
	awaitShare(c.t, c.nodes[1:]...)
	c.awaitProgress(c.nodes[1])
	c.nodes[0].signal(syscall.SIGCONT)
	awaitShare(c.t, c.nodes[1], c.nodes[2], c.nodes[0])
}

func (c *faultRun) someLeader() int {
	streams := []string{"EVENTS", "CEP", "CEPD_PARTS", "KV_CEPD_MEMBERS"}
	return c.nats.leaderOf(streams[c.choose.IntN(len(streams))])
}

func (c *faultRun) killLeader() {
	leader := c.someLeader()
	c.nats.kill(leader)
	c.awaitProgress(c.nodes[0])
	c.nats.start(leader)
}

func (c *faultRun) killBoth() {
	leader := c.someLeader()
	c.nats.kill(leader)
	c.nodes[0].kill()
	awaitShare(c.t, c.nodes[1:]...)
	c.nats.start(leader)
	c.nats.leaderOf("CEP")
	c.nodes[0] = c.startEmptyNode()
}

func (c *faultRun) loseQuorum() {
	first := c.someLeader()
	second := (first + 1) % 3
	c.nats.kill(first)
	c.nats.kill(second)
	for _, n := range c.nodes {
		eventually(c.t, func() error {
			if code, reply := n.request(http.MethodGet, "/readyz", ""); code != http.StatusServiceUnavailable || !strings.Contains(reply, "no quorum") {
				return fmt.Errorf("/readyz says %d %s", code, reply)
			}
			return nil
		})
	}
	c.nats.start(first)
	c.nats.start(second)
	c.awaitProgress(c.nodes[0])
}

// awaitProgress waits until every partition has finished an event that is stored from now on.
func (c *faultRun) awaitProgress(n *node) {
	now := c.nats.store("events.nobody", `{"ts":1000000000,"user":"nobody"}`)
	awaitPositions(n.service, slices.Repeat([]uint64{now}, faultRunPartitions.Count))
}

func awaitPositions(s *service, positions []uint64) {
	s.t.Helper()
	eventually(s.t, func() error {
		for i, source := range s.status().Sources {
			if source.Position < positions[i] {
				return fmt.Errorf("partition %d is not at %d: %+v", i, positions[i], source)
			}
		}
		return nil
	})
}

var userOfEvent = regexp.MustCompile(`"user":"([^"]+)"`)

// feedPartitions is feed for a partitioned source. It publishes until stop is called.
func (c *faultRun) feedPartitions() (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for pace := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-pace {
			for _, event := range c.burst() {
				user := userOfEvent.FindStringSubmatch(event)[1]
				if c.random.IntN(300) == 0 {
					user = "another"
				}
				_ = c.nats.js.Conn().Publish("events."+user, []byte(event))
			}
		}
	})
	return func() {
		cancel()
		feeding.Wait()
	}
}

// drainPartitions ends each partition with an event, waits until all are finished, and returns their positions.
func (c *faultRun) drainPartitions(n *node) []uint64 {
	positions := make([]uint64, faultRunPartitions.Count)
	for i := 0; slices.Contains(positions, 0); i++ {
		user := fmt.Sprint("end", i)
		if at := partition.OfToken(faultRunPartitions, user); positions[at] == 0 {
			positions[at] = c.nats.store("events."+user, userEvent(user, "z", c.now))
		}
	}
	awaitPositions(n.service, positions)
	return positions
}

var idsInRecord = regexp.MustCompile(`"(id|match)":"[^"]*"`)

// wantUndisturbed gives a lone process on another NATS the stored events, and the edits at the same positions.
func (c *faultRun) wantUndisturbed() {
	t := c.t
	events := readAll(t, c.nats.js, "EVENTS", "")
	records := readAll(t, c.nats.js, "CEP", "cep.>")
	url := natstest.Start(t).URL
	js := natstest.Connect(t, url)
	natstest.CreateStream(t, js, "EVENTS", "events.>")
	alone := startServe(t, c.dir, "--config", "alone.yaml", "--data", "alone", "--nats", url)
	sent := uint64(0)
	editRules(alone, 0)
	for i, positions := range c.edits {
		for ; sent < slices.Max(positions); sent++ {
			if _, err := js.PublishAsync(events[sent].Subject(), events[sent].Data(), jetstream.WithStallWait(time.Minute)); err != nil {
				t.Fatal(err)
			}
		}
		awaitPositions(alone, positions)
		editRules(alone, i+1)
	}
	surplus, kinds := map[string]int{}, map[string]int{}
	var owed []string
	for _, msg := range records {
		surplus[idsInRecord.ReplaceAllString(string(msg.Data()), "")]++
		kinds[msg.Subject()]++
		if msg.Subject() == "cep.match.tumbling" {
			var r storedRecord
			_ = json.Unmarshal(msg.Data(), &r) // without an id it is never delivered
			owed = append(owed, r.ID)
		}
	}
	for _, msg := range readAll(t, js, "CEP", "cep.>") {
		surplus[idsInRecord.ReplaceAllString(string(msg.Data()), "")]--
	}
	differences := 0
	for record, n := range surplus {
		if n != 0 {
			differences++
			if differences <= 10 {
				t.Errorf("the cluster has %+d of %s", n, record)
			}
		}
	}
	if differences > 0 || len(kinds) < 9 {
		t.Fatalf("%d of %d records differ: %v", differences, len(records), kinds)
	}
	t.Logf("%d events gave the same %d records: %v", len(events), len(records), kinds)
	c.wantDelivered(owed)
}

// wantDelivered allows a repeat each time that the sink moves to another node. Two nodes sending at once would give many more.
func (c *faultRun) wantDelivered(ids []string) {
	repeats := 0
	eventually(c.t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		repeats = 0
		for _, id := range ids {
			if c.delivered[id] == 0 {
				return fmt.Errorf("the sink has %d of %d records, and not %s", len(c.delivered), len(ids), id)
			}
			repeats += c.delivered[id] - 1
		}
		return nil
	})
	c.t.Logf("the sink got its %d records, with %d repeats", len(ids), repeats)
	if repeats > 2**clusterRounds {
		c.t.Error("that is too many")
	}
}

func TestAnElectionIsNoSilence(t *testing.T) {
	t.Parallel()
	t.Run("whole", func(t *testing.T) { wantNoSilenceInAnElection(t, "") })
	t.Run("partitioned", func(t *testing.T) { wantNoSilenceInAnElection(t, ", partitions: {count: 1, token: 2, by: user}") })
}

func wantNoSilenceInAnElection(t *testing.T, partitions string) {
	t.Parallel()
	servers := startNATSCluster(t, 3)
	dir := folderWith(t, map[string]string{
		"rules.yaml": `{id: unpaid, key: user, within: 2s, pattern: [{begin: order, where: type == "order"}, {notFollowedBy: paid, where: type == "paid"}]}`,
		"cepd.yaml":  "{rules: [rules.yaml], nats: {replicas: 3}, sources: [{name: events, time: {idle: 200ms, outOfOrderness: 100ms}" + partitions + "}]}",
	})
	leader := servers.leaderOf("EVENTS")
	n := startNode(t, dir, servers.urls[(leader+1)%3], "data") // not the leader, so that the node keeps its connection
	ordered := time.Now()
	servers.store("events.payer", userEvent("payer", "order", ordered))
	servers.kill(leader)
	servers.store("events.payer", userEvent("payer", "paid", ordered.Add(time.Second)))
	servers.store("events.debtor", userEvent("debtor", "order", ordered.Add(time.Second)))
	eventually(t, func() error {
		if rules := n.status().Rules; len(rules) == 0 || rules[0].Matches == 0 || n.status().Sources[0].Position < 3 {
			return fmt.Errorf("no absence yet: %+v", rules)
		}
		return nil
	})
	wantKeys(t, n.awaitRecords("", 1), "debtor")
}
