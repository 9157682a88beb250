package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

var byUser = engine.Partition{By: "user", Token: 2}

func TestRulesMustKeepAPartitionTogether(t *testing.T) {
	for keys, fine := range map[string]bool{
		`key: user`: true, `key: [shop, user]`: true, `key: shop`: false, `description: no key`: false,
		`key: user, suppress: 1m`: true, `key: user, suppress: {for: 1m, by: [x.shop]}`: false,
		`key: user, suppress: {for: 1m, by: [x.shop, x.user]}`: true, `key: user, suppress: {for: 1m, by: [key]}`: true,
		`key: [shop, user], suppress: {for: 1m, by: ["key[0]"]}`: false, `key: [shop, user], suppress: {for: 1m, by: ["key[1]"]}`: true,
	} {
		config := configOf(t, `{id: a, pattern: [{begin: x}], `+keys+`}`)
		config.Partition = byUser
		if _, err := engine.New(config); (err == nil) != fine {
			t.Errorf("%s gave %v", keys, err)
		}
	}
}

func TestAnEventOnTheWrongSubjectIsInvalid(t *testing.T) {
	config := configOf(t, `{id: a, key: user, pattern: [{begin: x}]}`)
	config.Partition = byUser
	f := newFeeder(t, config)
	for subject, kind := range map[string]string{"e.7.x": `"match"`, "e.7": `"match"`, "e.8.7": `"invalid"`, "e": `"invalid"`} {
		expect(t, subject+pick(t, f.message(engine.Message{Data: eventAt(0, `"user":7`), Subject: subject}), "kind"), subject+kind)
	}
}

func TestAPartitionKeyMayBeFlatOrInTheFieldNamedEvent(t *testing.T) {
	for by, shapes := range map[string][2]string{
		"user.id":  {`"user.id":7`, `"user":{"id":7}`},
		"event.id": {`"event.id":7`, `"event":{"id":7}`},
	} {
		config := configOf(t, `{id: a, key: `+by+`, pattern: [{begin: x}, {next: y}], within: 1m, timeouts: false}`)
		config.Partition = engine.Partition{By: by, Token: 2}
		f := newFeeder(t, config)
		expect(t, pick(t, f.message(engine.Message{Data: eventAt(0, shapes[0]), Subject: "e.8"}), "kind"), `"invalid"`)
		f.message(engine.Message{Data: eventAt(0, shapes[0]), Subject: "e.7"})

		other := config
		other.Partition.Index = 1
		moved, _, err := engine.Redistribute([]*engine.Engine{f.Engine}, []engine.Config{config, other}, func(text string) int { return strings.Count(text, "7") })
		must(t, err)
		records, err := moved[1].Process([]engine.Message{{Data: eventAt(1, shapes[1]), Subject: "e.7", Position: 9}})
		must(t, err)
		expect(t, pick(t, append(records, moved[1].End()...), "key"), `"7"`)
	}
}

func TestRedistributingChangesNoRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	messages, times := traffic(random, 3000)
	messages = shuffled(random, messages, times, disorder)
	for i := range messages {
		var event struct{ User string }
		must(t, json.Unmarshal(messages[i].Data, &event))
		messages[i].Position, messages[i].Subject = uint64(i+1), "e."+event.User
	}
	config := mixedConfig(t)
	config.Rules = parseRules(t, strings.Replace(mixedRules, "by: [a.shop]", "by: [a.shop, a.user]", 1))
	config.Rules = slices.DeleteFunc(config.Rules, func(r engine.Rule) bool { return byUser.Check(r) != nil })
	run := func(counts ...int) (lines []string) {
		engines := []*engine.Engine{newFeeder(t, config).Engine}
		collect := func(records []engine.Record, err error) {
			must(t, err)
			for _, record := range records {
				lines = append(lines, string(record.JSON))
			}
		}
		for round, count := range counts {
			partitionOf := func(user string) int { return int(user[len(user)-1]) % count }
			configs := slices.Repeat([]engine.Config{config}, count)
			for i := range configs {
				configs[i].Partition, configs[i].Workers = engine.Partition{By: "user", Token: 2, Index: i}, 1+i%2
			}
			moved, records, err := engine.Redistribute(engines, configs, partitionOf)
			collect(records, err)
			engines = moved
			for _, m := range messages[round*len(messages)/len(counts) : (round+1)*len(messages)/len(counts)] {
				collect(engines[partitionOf(m.Subject)].Process([]engine.Message{m}))
			}
		}
		for _, e := range engines {
			collect(e.End(), nil)
		}
		slices.Sort(lines)
		return lines
	}
	counts := []int{1, 3, 2, 5, 1, 4}
	sameLines(t, fmt.Sprint("through ", counts, " partitions"), run(counts...), run(1))
}
