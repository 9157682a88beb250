package pipeline_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/rules"
)

const listReaders = `
- {id: filter, filter: 'host in list("hosts")', key: host, pattern: [{begin: a}], emit: {size: 'len(list("hosts"))'}}
- {id: start, key: host, pattern: [{begin: a, where: 'n not in list("numbers")'}, {followedBy: b, where: 'n in list("numbers")'}], within: 5s}
- {id: loop, key: host, pattern: [{begin: a, where: 'any(list("numbers"), # == n + 1)'}]}
- {id: ranges, key: host, pattern: [{begin: a, where: 'inCIDR(ip, list("ranges"))'}]}
- {id: table, key: 'lookup("table", host)?.team', pattern: [{begin: a}], emit: {all: 'map(list("table"), #)'}}
- {id: expected, key: host, keys: hosts, window: {tumbling: 1s, empty: 1h}, aggregate: {n: count()}, having: n == 0, resolve: true}
- {id: feature, filter: 'host in list("hosts")', key: host, feature: {over: 1h}, aggregate: {n: count()}}
- {id: reader, key: host, pattern: [{begin: a, where: 'feature("feature").n % 3 == 1 && n in list("numbers")'}]}
`

// candidates are the values that each list may have. Its own are the first two.
var candidates = map[string][]string{
	"hosts":   {"h0", "h1", "h2", "h3", "h4"},
	"table":   {"h0", "h1", "h2", "h3", "h4"},
	"numbers": {"0", "1", "2", "3"},
	"ranges":  {"10.0.0.0/8", "10.9.9.9/8", "11.1.0.0/16", "12.1.1.1", "no range"},
}

// members has the data of each list's members, which is empty except in the table.
type members map[string]map[string]string

func ownMembers() members {
	own := members{}
	for name, values := range candidates {
		own[name] = map[string]string{values[0]: "", values[1]: ""}
	}
	own["table"]["h0"], own["table"]["h1"] = `{"team":"a"}`, `{"team":"b"}`
	return own
}

func (m members) lists(t *testing.T) (lists []*rule.List) {
	for name, values := range m {
		keys := append([]string{}, slices.Sorted(maps.Keys(values))...)
		text, _ := json.Marshal(keys)
		switch name {
		case "numbers":
			text = []byte("[" + strings.Join(keys, ",") + "]")
		case "table":
			for i, key := range keys {
				keys[i] = fmt.Sprintf("%q:%s", key, values[key])
			}
			text = []byte("{" + strings.Join(keys, ",") + "}")
		}
		lists = append(lists, must(rule.NewList(name, text))(t))
	}
	return lists
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// The twin gets whole new lists. The other also prepares batches ahead of a change, and is updated and restored at random.
func TestEntriesGiveTheRecordsOfListsWithTheSameMembers(t *testing.T) {
	config := plan.DefaultConfig()
	config.Lists, config.Time.OutOfOrderness = ownMembers().lists(t), 2*time.Second
	for _, d := range must(rules.Parse("rules.yaml", []byte(listReaders), rules.Options{Lists: config.Lists}))(t).Rules {
		config.Rules = append(config.Rules, d.Rule)
	}
	seen := map[string]bool{}
	for seed := range uint64(20) {
		random, own, current := rand.New(rand.NewPCG(seed, 0)), ownMembers(), ownMembers()
		p, twin := must(pipeline.New(config))(t), must(pipeline.New(config))(t)
		var entries cond.Entries
		agree := func(got, want []record.Record) {
			t.Helper()
			texts := func(records []record.Record) (texts []string) {
				for _, r := range records {
					texts = append(texts, string(r.JSON))
					seen[r.Name], seen["unlisted"] = true, seen["unlisted"] || strings.Contains(string(r.JSON), "unlisted")
				}
				return texts
			}
			if got, want := texts(got), texts(want); !slices.Equal(got, want) {
				t.Fatalf("seed %d: got\n%s\nwant\n%s", seed, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
		for i := range 150 {
			batch := []plan.Message{{Position: uint64(i + 1), Data: fmt.Appendf(nil, `{"ts":%d,"host":"h%d","n":%d,"ip":"1%d.1.1.1"}`,
				1_700_000_000_000+300*i+random.IntN(1500), random.IntN(5), random.IntN(4), random.IntN(4))}}
			prepared := p.Plan().Prepare(batch)
			for random.IntN(3) == 0 {
				list := slices.Sorted(maps.Keys(candidates))[random.IntN(len(candidates))]
				e := cond.Entry{List: list, Value: candidates[list][random.IntN(len(candidates[list]))]}
				e.State = []cond.EntryState{cond.Added, cond.Hidden, ""}[random.IntN(3)]
				data, listed := own[list][e.Value]
				if e.State == cond.Added && list == "table" {
					e.Data = fmt.Sprintf(`{"team":"t%d"}`, random.IntN(3))
					data = e.Data
				}
				delete(current[list], e.Value)
				if e.State == cond.Added || e.State == "" && listed {
					current[list][e.Value] = data
				}
				whole := config
				entries, whole.Lists = entries.With(e), current.lists(t)
				agree(p.SetEntries(entries), must(twin.Update(whole))(t))
			}
			switch random.IntN(30) {
			case 0:
				p = must(pipeline.Restore(plan.WithEntries(config, entries), p.Snapshot(true).Encode()))(t)
			case 1:
				agree(must(p.Update(config))(t), nil)
			}
			agree(must(p.Apply(prepared))(t), must(twin.Apply(twin.Plan().Prepare(batch)))(t))
		}
		agree(p.EndAtLastEvent(), twin.EndAtLastEvent())
	}
	for _, name := range []string{"filter", "start", "loop", "ranges", "table", "expected", "reader", "unlisted"} {
		if !seen[name] {
			t.Errorf("no record was of %s", name)
		}
	}
}
