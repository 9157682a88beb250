package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

type texts = map[string]string

// load reads a service's settings, with the file (if any) at etc/cepd.yaml.
func load(t *testing.T, file string, env, flags texts) (Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("etc", 0o700), os.WriteFile("etc/cepd.yaml", []byte(file), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Load(Inputs{Flags: flags, Serve: true, LookupEnv: func(name string) (string, bool) {
		if name == "CEPD_CONFIG" && file != "" {
			return "etc/cepd.yaml", true
		}
		value, set := env[name]
		return value, set
	}})
}

func mustLoad(t *testing.T, file string, env, flags texts) Config {
	t.Helper()
	c, err := load(t, file, env, flags)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryKey(t *testing.T) {
	elsewhere := t.TempDir()
	got := mustLoad(t, `
nats: {url: "nats://a:4222,nats://b:4222", user: me, password: "${PASSWORD}", tls: {ca: ca.pem, cert: n.pem, key: n.key}}
http: {listen: "0.0.0.0:9090", token: 007, tls: {cert: c.pem, key: k.pem}}
data: ${ELSEWHERE}
rules: [rules/, ../more.yaml]
workers: 3
limits: {eventBytes: 2KiB, eventDepth: 5, ruleFileBytes: 1MB, steps: 6, count: 7, attempts: 8, bufferBytes: 1GiB, stateBytes: 3GiB, burstBytes: 1MiB, listBytes: 9}
checkpoint: {interval: 1m, minPause: 0s, timeout: 1h, keep: 2, failOnError: true}
sinks:
  - {name: plain, url: "http://localhost:1/a"}
  - {name: all, url: "https://localhost", kinds: gap, rules: [a, b], labels: {tier: 01}, secret: "${PASSWORD}", headers: {x-key: k}, timeout: 1s}
  - {name: chat, url: "http://localhost:2", format: slack}
records: {maxAge: 2d, maxBytes: 5MiB}
sources:
  - name: pay
    subjects: [pay.>, refunds.*]
    create: true
    start: 1h
    dedupe: {by: id, for: 10m}
    redact: [card.number, cvv]
    time: &time {field: at, unit: ms, format: "2006-01-02", zone: UTC, outOfOrderness: 2s, idle: off, maxFuture: 5m, lanes: [pay.eu.>]}
  - {name: ops, stream: CEP, start: all, time: {<<: *time, lanes: ops.*}}
  - time: {mode: processing, stallAfter: 2m}
`, texts{"PASSWORD": "a: #b, ${c}", "ELSEWHERE": elsewhere}, nil)

	etc := func(name string) string { return filepath.Join("etc", name) }
	payTime := engine.Time{
		Mode: engine.EventTime, Field: "at", Unit: "ms", Format: "2006-01-02", Zone: "UTC",
		OutOfOrderness: 2 * time.Second, Idle: engine.Forever, MaxFuture: 5 * time.Minute, Lanes: []string{"pay.eu.>"},
	}
	opsTime, events, steps := payTime, defaultSource(), pattern.Limits{Steps: 6, Count: 7}
	opsTime.Lanes, events.Time.Mode = []string{"ops.*"}, engine.IngestionTime
	events.Time.StallAfter = 2 * time.Minute
	want := Config{
		File: "etc/cepd.yaml",
		NATS: NATS{
			URL: "nats://a:4222,nats://b:4222", Listen: "127.0.0.1:4222", User: "me", Password: "a: #b, ${c}",
			TLS: TLS{CA: etc("ca.pem"), Cert: etc("n.pem"), Key: etc("n.key")},
		},
		HTTP: HTTP{Listen: "0.0.0.0:9090", Token: "007", TLS: TLS{Cert: etc("c.pem"), Key: etc("k.pem")}},
		Data: elsewhere, Rules: []string{etc("rules"), "more.yaml"}, Workers: 3,
		Limits: Limits{
			Engine: engine.Limits{EventBytes: 2048, EventDepth: 5, Attempts: 8, BufferBytes: 1 << 30, StateBytes: 3 << 30, BurstBytes: 1 << 20, Pattern: steps},
			Rules:  rules.Limits{FileBytes: 1e6, ListBytes: 9, Pattern: steps},
		},
		Records:    Records{MaxAge: 48 * time.Hour, MaxBytes: 5 << 20},
		Checkpoint: Checkpoint{Interval: time.Minute, Timeout: time.Hour, Keep: 2, FailOnError: true},
		Sinks: []Sink{
			{Name: "plain", URL: "http://localhost:1/a", Format: "json", Kinds: []string{"match", "resolved"}, Timeout: 10 * time.Second},
			{
				Name: "all", URL: "https://localhost", Format: "json", Kinds: []string{"gap"}, Rules: []string{"a", "b"},
				Labels: texts{"tier": "01"}, Secret: "a: #b, ${c}", Headers: texts{"X-Key": "k"}, Timeout: time.Second,
			},
			{Name: "chat", URL: "http://localhost:2", Format: "slack", Kinds: []string{"match", "resolved"}, Timeout: 10 * time.Second},
		},
		Sources: []Source{
			{
				Name: "pay", Subjects: []string{"pay.>", "refunds.*"}, Create: true, Start: Start{Back: time.Hour}, Time: payTime,
				Dedupe: engine.Dedupe{By: "id", For: 10 * time.Minute}, Redact: []string{"card.number", "cvv"},
			},
			{Name: "ops", Stream: "CEP", Start: Start{All: true}, Time: opsTime},
			events,
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Sink{}, "RulePlaces")); diff != "" {
		t.Error(diff)
	}
}

func TestEmptySectionsKeepTheDefaults(t *testing.T) {
	want := Default()
	want.File = "etc/cepd.yaml"
	for _, file := range []string{"# nothing\n", "---\nnats:\nlimits: {}\nsources:\n---\n"} {
		if diff := cmp.Diff(want, mustLoad(t, file, nil, nil)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	c := mustLoad(t, "workers: 1\ndata: file\nlimits: {attempts: 1}\nhttp: {token: file}\nsources: [{name: a, stream: A}, {name: b, stream: B}]",
		texts{"CEPD_WORKERS": "bad", "CEPD_DATA": "env", "CEPD_TOKEN": "env", "CEPD_IDLE": "5s", "CEPD_MAX_ATTEMPTS": ""}, texts{"workers": "3"})
	if c.Workers != 3 || c.Data != "env" || c.HTTP.Token != "env" || c.Limits.Engine.Attempts != 1 {
		t.Errorf("got %+v", c)
	}
	for _, s := range c.Sources {
		if s.Time.Idle != 5*time.Second {
			t.Errorf("source %s is idle after %v", s.Name, s.Time.Idle)
		}
	}
}

func TestChoiceOfServer(t *testing.T) {
	if c := mustLoad(t, "nats: {url: a}", nil, texts{"nats-listen": "127.0.0.1:1"}); c.NATS.URL != "" {
		t.Error("--nats-listen left the file's URL in place")
	}
	if c := mustLoad(t, "nats: {sync: always}", nil, nil); !c.NATS.SyncAlways {
		t.Error("sync is off")
	}
	for file, want := range (texts{"nats: {url: a, sync: always}": "nats.sync", "nats: {creds: c}": "nats.creds"}) {
		if _, err := load(t, file, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func TestBadFlagsAndVariables(t *testing.T) {
	_, err := load(t, "", nil, texts{"workers": "x", "time-unit": "weeks"})
	if _, misuse := errors.AsType[FlagError](err); !misuse || !strings.Contains(err.Error(), "--workers") || !strings.Contains(err.Error(), "--time-unit") {
		t.Errorf("bad flags give %v", err)
	}
	_, err = load(t, "", texts{"CEPD_HTTP": "8080"}, nil)
	if _, misuse := errors.AsType[FlagError](err); err == nil || misuse || !strings.HasPrefix(err.Error(), "CEPD_HTTP: write HOST:PORT") {
		t.Errorf("a bad variable gives %v", err)
	}
	_, err = load(t, "", nil, texts{"config": "gone.yaml"})
	if err == nil || !strings.HasPrefix(err.Error(), "gone.yaml: cannot read it") {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestVariablesInValues(t *testing.T) {
	for written, want := range (texts{
		"${A}-${A}": "x-x", "${NONE:-d}": "d", "${EMPTY:-d}": "d", "${A:-d}": "x", "a${EMPTY}": "a", "$${A}": "${A}", "pa$$word$A": "pa$$word$A",
	}) {
		if got := mustLoad(t, "http:\n  token: "+written, texts{"A": "x", "EMPTY": ""}, nil).HTTP.Token; got != want {
			t.Errorf("%s gives %q, want %q", written, got, want)
		}
	}
}

func TestFileProblems(t *testing.T) {
	for file, want := range (texts{
		"worker: 2\nhttp: {listen: 80}":                                  "1:1: did you mean workers? | 2:16: HOST:PORT",
		"workers: 1.9":                                                   "1:10: whole number",
		"workers: 1\nworkers: 2":                                         "2:1: duplicate key",
		"workers: 1\n---\ndata: d":                                       "3:1: one document",
		"nats: nats://a":                                                 "1:7: expected keys",
		"nats: {url: a, listen: ':1'}":                                   "1:16: keep one",
		"nats: {token: t, user: u}":                                      "1:18: two ways",
		"nats: {password: p}":                                            "1:8: needs user",
		"http: {tls: {cert: c}}":                                         "1:14: needs key",
		"http: {token: '${NONE}'}":                                       "1:15: no NONE",
		"http: {token: '${EMPTY}'}":                                      "1:15: is empty",
		"http: {token: '${1}'}":                                          "1:15: starts a variable",
		"http: {token: ${A}}":                                            "1:16: in quotes",
		"records: {maxAge: 7, maxBytes: 0}":                              "1:19: needs a unit | 1:32: from 1 byte",
		"checkpoint: {interval: 0s, keep: 0}":                            "1:24: longer than zero | 1:34: from 1",
		"sources: [{dedupe: {by: id}}]":                                  "1:20: how long",
		"sources: [{dedupe: {by: f(), for: 1m}}]":                        "1:25: by:",
		"sources: [{redact: [card.*]}]":                                  "1:21: dots between",
		"sinks: [{}]":                                                    "1:9: no name | 1:9: no url",
		"sinks: [{name: a, url: localhost:1}]":                           "1:24: http://HOST",
		"sinks: [&a {name: a, url: 'http://a'}, *a]":                     "1:9: same name",
		"sinks:\n- {name: a, url: 'http://a', format: slack, secret: s}": "2:45: only the format json",
		"sinks:\n- {name: a, url: 'http://a', format: teams, kinds: [alert]}":  "2:38: json, slack | 2:53: match, resolved",
		"sinks:\n- {name: a, url: 'http://a', headers: {a b: c, d: \"\\n.\"}}": "2:40: header's name | 2:51: line break",
		"sources: [{time: {stallAfter: 1m, idle: off}}]":                       "1:31: with idle off",
		"nats: {replicas: 6}":                 "1:18: replicas: write a whole number from 1 to 5",
		"sources: [{partitions: {count: 2}}]": "1:24: partitions needs how many",
		"cluster: a.b":                        "1:10: cluster: write 1 to 64",
		"sources: [{subjects: a.*, partitions: {count: 2, token: 3, by: k}}]": "1:39: the subject a.* has no token 3",
		"sources: [{stream: a.b}]":                 "1:20: a stream's name",
		"sources: [{name: a.b}]":                   "1:18: 1 to 64",
		"sources: [{name: a}]":                     "1:11: reads nothing",
		"sources: [{}, {}]":                        "1:15: same name",
		"sources: [{stream: S, create: true}]":     "1:23: needs subjects",
		"sources: [{subjects: []}]":                "1:22: is empty",
		"sources: [{subjects: [a..b, a.>.b, a*]}]": "1:23: dots between | 1:29: at the end | 1:36: word of its own",
		"sources: [{subjects: [a, a]}]":            "1:26: twice",
		"sources: [{start: old}]":                  "1:19: new, all",
		"sources: [{time: {zone: Mars/Base}}]":     "1:25: zone",
		"sources: [{time: {lanes: [a..b, ok]}}]":   "1:27: lanes",
	}) {
		_, err := load(t, file, texts{"EMPTY": ""}, nil)
		problems, _ := errors.AsType[yamlfile.Problems](err)
		wanted := strings.Split(want, " | ")
		if len(problems) != len(wanted) {
			t.Errorf("%s\ngot %v\nwant %s", file, err, want)
			continue
		}
		for i, p := range problems {
			place, part, _ := strings.Cut(wanted[i], " ")
			if !strings.HasPrefix(p.String(), "etc/cepd.yaml:"+place) || !strings.Contains(p.Message, part) {
				t.Errorf("%s\ngot %s\nwant %s", file, p, wanted[i])
			}
		}
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	for _, file := range []string{
		"nats: {url: 'http://me:hunter2@a'}", "nats: {url: 'nats://me:hunter2%@a'}", "nats: {url: nats://a,nats://me:hunter2@b}",
		"http: {token: x,hunter2}", "http: {token:hunter2}", "http: {token: *hunter2}", "http: {token: !hunter2 }", "http: {token: '${hunter2'}",
		"http: {token: [hunter2]}", "http: {tokn: hunter2}", "http: hunter2", "http:\n  token: 'hunter2", "http:\n  token:hunter2",
		"sinks: [{name: a, url: 'htp://a/hunter2'}]", "sinks: [{name: a, url: 'http://a', headers: {'Bearer hunter2': x}}]",
		"workers: ${SECRET}", "sources: [{time: {zone: '${SECRET}', unit: '${SECRET}'}}]",
	} {
		if _, err := load(t, file, texts{"SECRET": "hunter2"}, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func TestEngineGetsItsSourcesRules(t *testing.T) {
	set := rules.Set{Rules: []rules.Definition{{Rule: engine.Rule{ID: "a", Source: "other"}}, {Rule: engine.Rule{ID: "b", Source: "events"}}}}
	set.Lists = []rules.ListDefinition{{List: &engine.List{}}}
	c := mustLoad(t, "sources: [{dedupe: {by: id, for: 1m}, redact: pin}]", nil, nil)
	got := c.Engine(c.Sources[0], set)
	if got.Source != "events" || len(got.Rules) != 1 || got.Rules[0].ID != "b" {
		t.Errorf("got %+v", got)
	}
	if len(got.Lists) != 1 || got.Dedupe.By != "id" || len(got.Redact) != 1 {
		t.Errorf("the lists or the source's settings are missing: %+v", got)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	limits, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	page = append(page, limits...)
	for _, s := range Settings() {
		if !strings.Contains(string(page), "`--"+s.Flag+"`") || !strings.Contains(string(page), s.key+"`") {
			t.Errorf("the pages lack --%s or its key %s", s.Flag, s.key)
		}
	}
}
