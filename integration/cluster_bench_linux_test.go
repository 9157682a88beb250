package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
)

const (
	clusterCostEvents = 500_000
	clusterCostRule   = `{id: cash-out, key: card, within: 1m, timeouts: false, pattern: [{begin: probe, where: amount == 0}, {followedBy: cashout, where: amount == 1}]}`
)

var (
	costCards   = flag.Int("cost-cards", 100_000, "how many cards, and so subjects, BenchmarkClusterCost publishes on")
	costRate    = flag.Int("cost-rate", 30_000, "its equal rate, in events a second")
	costSubject = flag.String("cost-subject", "events.*", "the subject of its source")
)

// BenchmarkClusterCost compares the CPU time that an event costs, in cepd and in NATS: on one node without partitions,
// and on two nodes with 16. Checkpoints and waking up cost by the second, so only equal rates compare like with like.
// Flat out, NATS takes a partitioned source's events at a third of the other's rate.
func BenchmarkClusterCost(b *testing.B) {
	b.Run("equal-rate", func(b *testing.B) { compareClusterCost(b, time.Second/time.Duration(*costRate)) })
	b.Run("flat-out", func(b *testing.B) { compareClusterCost(b, 0) })
}

func compareClusterCost(b *testing.B, pace time.Duration) {
	for range b.N {
		aloneCepd, aloneNATS := measureClusterCost(b, pace, 1, "")
		clusterCepd, clusterNATS := measureClusterCost(b, pace, 2, ", partitions: {count: 16, token: 2, by: card}")
		b.ReportMetric(aloneCepd, "alone-cepd-ns/event")
		b.ReportMetric(aloneNATS, "alone-nats-ns/event")
		b.ReportMetric(clusterCepd, "cluster-cepd-ns/event")
		b.ReportMetric(clusterNATS, "cluster-nats-ns/event")
		b.ReportMetric(clusterCepd/aloneCepd, "cepd-ratio")
	}
}

// measureClusterCost counts all that NATS does too: storing the events, mirroring them, delivering them and storing the records.
func measureClusterCost(b *testing.B, pace time.Duration, nodes int, partitions string) (cepdNanos, natsNanos float64) {
	servers := startNATSCluster(b, 1)
	dir := b.TempDir()
	defer servers.kill(0)
	settings := `{rules: [rule.yaml], sources: [{name: events, subjects: [` + *costSubject + `], start: all, time: {idle: "off"}` + partitions + "}]}"
	for name, content := range map[string]string{"rule.yaml": clusterCostRule, "cepd.yaml": settings} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	var processes []*exec.Cmd
	addresses := freeAddresses(b, nodes)
	for i, address := range addresses {
		cmd := exec.Command(binary, "serve", "--config", "cepd.yaml", "--nats", servers.url(), "--http", address, "--data", fmt.Sprint("data", i))
		cmd.Dir = dir
		if nodes > 1 {
			cmd.Args = append(cmd.Args, "--cluster", "bench")
		}
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // the error only says that it was killed
		processes = append(processes, cmd)
	}
	awaitStatus(b, addresses[0], func(s api.Status) bool {
		return s.Ready && (nodes == 1 || len(s.Nodes) == nodes && len(s.Nodes[0].Units) == len(s.Nodes[1].Units))
	})
	cepdBefore, natsBefore := cpuTime(b, processes), cpuTime(b, servers.servers)
	publishPayments(b, servers, pace)
	awaitStatus(b, addresses[0], func(s api.Status) bool {
		var read, pending uint64
		for _, source := range s.Sources {
			read, pending = read+source.Messages, pending+source.Pending
		}
		return read >= clusterCostEvents && pending == 0
	})
	perEvent := func(d time.Duration) float64 { return float64(d) / clusterCostEvents }
	return perEvent(cpuTime(b, processes) - cepdBefore), perEvent(cpuTime(b, servers.servers) - natsBefore)
}

// publishPayments sends 130-byte events, at the given pace or else as fast as NATS stores them. One in a hundred ends a match.
func publishPayments(b *testing.B, servers *natsCluster, pace time.Duration) {
	now := time.Now()
	began := now.Add(-time.Hour)
	for n := range clusterCostEvents {
		time.Sleep(time.Until(now.Add(time.Duration(n) * pace)))
		card := fmt.Sprintf("card-%06d", n/2%*costCards)
		event := fmt.Sprintf(`{"ts":%d,"type":"payment","card":%q,"amount":%d,"merchant":"corner-shop-17","country":"DE","channel":"terminal"}`,
			began.Add(time.Duration(n)*10*time.Microsecond).UnixNano(), card, n%100)
		if n%5000 == 4999 { // waiting now and then keeps the server from dropping any
			servers.store("events."+card, event)
		} else if err := servers.js.Conn().Publish("events."+card, []byte(event)); err != nil {
			b.Fatal(err)
		}
	}
}

func awaitStatus(b *testing.B, address string, holds func(api.Status) bool) {
	eventually(b, func() error {
		response, err := http.Get("http://" + address + "/v1/status")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var status api.Status
		if err := json.NewDecoder(response.Body).Decode(&status); err != nil || holds(status) {
			return err
		}
		time.Sleep(200 * time.Millisecond) // asking costs CPU time too
		return fmt.Errorf("the status is %+v", status)
	})
}

// cpuTime adds up the user and system time of running processes.
func cpuTime(b *testing.B, processes []*exec.Cmd) (total time.Duration) {
	const tick, userField = 10 * time.Millisecond, 11
	for _, cmd := range processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", cmd.Process.Pid))
		if err != nil {
			b.Fatal(err)
		}
		var user, system int64
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		if _, err := fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system); err != nil {
			b.Fatal(err)
		}
		total += time.Duration(user+system) * tick
	}
	return total
}
