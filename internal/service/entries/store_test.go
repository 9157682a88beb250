package entries

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

var quiet = slog.New(slog.DiscardHandler)

// fixture is a NATS server whose catalog has three lists.
type fixture struct {
	*testing.T
	conn *connection.Conn
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func newFixture(t *testing.T) (fixture, *Store) {
	f := fixture{T: t}
	conn, err := connection.Connect(t.Context(), config.NATS{URL: natstest.Start(t).URL}, quiet)
	f.must(err)
	t.Cleanup(conn.Close)
	f.conn = conn
	s := f.open(nil)
	for name, values := range map[string]string{"cards": `["a","b"]`, "numbers": `[1.5]`, "limits": `{"gold":"5"}`} {
		_, err := s.service.Catalog.PutList(t.Context(), name, []byte(values), model.Edit{})
		f.must(err)
	}
	return f, s
}

// open stands for a process that starts.
func (f fixture) open(backup []byte) *Store {
	f.Helper()
	s, err := Open(f.Context(), stores.NewEntryLog(f.conn), backup, quiet)
	f.must(err)
	stored, err := stores.OpenCatalog(f.Context(), f.conn)
	f.must(err)
	c, err := catalog.Open(f.Context(), stored, catalog.Settings{
		Rules: rules.Options{Sources: []string{"events"}}, Check: func(rules.Set) error { return nil }, Outbox: s.Outbox,
	}, quiet)
	f.must(err)
	s.Attach(f.Context(), Service{Catalog: c, Announce: func(cond.Entries) {}, Await: func(context.Context) error { return nil }})
	return s
}

func (f fixture) add(s *Store, values ...string) {
	f.Helper()
	for _, value := range values {
		_, err := s.AddEntry(f.Context(), model.EntryEdit{List: "cards", Value: value}, nil)
		f.must(err)
	}
}

// want checks the values that have entries in the list cards.
func (f fixture) want(s *Store, want string) {
	f.Helper()
	f.must(s.CatchUp(f.Context()))
	var got []string
	for _, e := range s.InForce().ChangesSince(cond.Entries{}) {
		got = append(got, e.Value)
	}
	if strings.Join(got, " ") != want {
		f.Errorf("got the entries %.200q, want %q", got, want)
	}
}

func (f fixture) stream() jetstream.Stream {
	stream, err := f.conn.Stream(f.Context(), stores.EntryStream)
	f.must(err)
	return stream
}

func (f fixture) audited(s *Store) []model.Change {
	page, err := s.service.Catalog.Changes(f.Context(), model.AuditQuery{Kind: "entry", Limit: 10_000})
	f.must(err)
	return page.Changes
}

func many(prefix string, count int) []byte {
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprint(prefix, i)
	}
	text, _ := json.Marshal(values)
	return text
}

func TestEachEditHasItsOutcomeOrItsRefusal(t *testing.T) {
	f, s := newFixture(t)
	ctx := access.NewContext(t.Context(), access.Unlimited("ann"))
	changes := 0
	for _, c := range []struct {
		verb, list, value string
		length            time.Duration
		data, want        string
	}{
		{"add", "cards", "c", time.Hour, "", "c added false  ann true"},
		{"add", "cards", "c", 0, "", "c added false  ann false"},
		{"remove", "cards", "c", time.Hour, "", "400 only an entry"},
		{"remove", "cards", "c", 0, "", "c absent false   false"},
		{"remove", "cards", "c", 0, "", "404 the list cards has no value"},
		{"remove", "cards", "a", time.Hour, "", "a hidden true  ann true"},
		{"reset", "cards", "a", 0, "", "a own true   false"},
		{"reset", "cards", "a", 0, "", "404 the list cards has no entry"},
		{"add", "cards", "1.50", 0, "", "1.50 added"},
		{"remove", "numbers", "1.50", 0, "", "1.5 hidden true"},
		{"add", "numbers", "007", 0, "", "007 added"},
		{"add", "numbers", "41111111111111111111111", 0, "", "41111111111111111111111 added"},
		{"add", "limits", "gold", 0, ` {"a": 1}`, `gold added true {"a":1} ann`},
		{"reset", "limits", "gold", 0, "", `gold own true "5"`},
		{"add", "limits", "x", 0, "", "400 limits is a lookup table"},
		{"add", "limits", "x", 0, "gold", "400 the data of"},
		{"add", "limits", "x", 0, `"` + strings.Repeat("x", maxDataBytes) + `"`, "400 the data of"},
		{"add", "cards", "x", 0, "1", "400 cards is a list and not"},
		{"add", "cards", "", 0, "", "400 the value is empty"},
		{"add", "cards", "\xff", 0, "", "400 the value"},
		{"add", "cards", strings.Repeat("x", maxValueBytes+1), 0, "", "400 the value"},
		{"add", "other", "x", 0, "", "404 there is no list"},
		{"import", "cards", "", 0, `["x", 7, "x"]`, "2"},
		{"import", "limits", "", 0, `{"x": null, "y": [1], "z": "a\"b"}`, "3"},
		{"import", "cards", "", 0, `["y", ""]`, "400 the value is empty"},
		{"import", "cards", "", 0, `[]`, "400 there are no values"},
		{"import", "cards", "", 0, `[[1]]`, "400 list cards: value 1"},
		{"import", "cards", "", 0, `{"a": 1}`, "400 cards is a list and not"},
		{"import", "limits", "", 0, `["a"]`, "400 limits is a lookup table"},
		{"import", "cards", "", 0, string(many("v", maxInList-1)), "409 a list can have 100000"},
	} {
		if testing.Short() && len(c.data) > maxInList {
			continue
		}
		var e model.Entry
		var imported model.EntryImport
		var err error
		switch edit := (model.EntryEdit{List: c.list, Value: c.value, For: c.length}); c.verb {
		case "add":
			e, err = s.AddEntry(ctx, edit, []byte(c.data))
		case "remove":
			e, err = s.RemoveEntry(ctx, edit)
		case "reset":
			e, err = s.ResetEntry(ctx, c.list, c.value)
		default:
			imported, err = s.ImportEntries(ctx, c.list, []byte(c.data), c.length)
			e.Value = fmt.Sprint(imported.Added)
		}
		got := fmt.Sprintln(e.Value, e.State, e.Own, string(e.Data), e.By, !e.Expires.IsZero())
		if refusal, refused := errors.AsType[model.Refusal](err); refused {
			got = fmt.Sprint(refusal.Status, " ", refusal.Detail)
		} else {
			f.must(err)
			changes++
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %s %.20q gave %q, want %q", c.verb, c.list, c.value, got, c.want)
		}
	}
	// Another process finds the records of one that never passed them on.
	if trail := f.audited(f.open(nil)); len(trail) != changes || len(f.audited(s)) != changes || trail[0].By != "ann" {
		t.Errorf("%d changes left the trail %+v", changes, trail)
	}
}

func TestPagesHaveEachValueOnceInOrder(t *testing.T) {
	f, s := newFixture(t)
	f.add(s, "b", "Ab", "c")
	_, err := s.RemoveEntry(t.Context(), model.EntryEdit{List: "cards", Value: "a"})
	f.must(err)
	_, err = s.service.Catalog.PutList(t.Context(), "cards", []byte(`["", "a", "b", "d"]`), model.Edit{})
	f.must(err)
	for q, want := range map[model.EntryQuery]string{
		{Limit: 1}:                    "6 :own Ab:added a:hidden b:added c:added d:own",
		{Limit: 3, Search: "A"}:       "2 Ab:added a:hidden",
		{Limit: 2, OnlyEntries: true}: "4 Ab:added a:hidden b:added c:added",
	} {
		q.List = "cards"
		got, total := "", 0
		for more := true; more; more = q.After != "" {
			page, err := s.Entries(t.Context(), q)
			f.must(err)
			for _, e := range page.Entries {
				got += " " + e.Value + ":" + e.State
			}
			total, q.After = page.Total, page.Next
		}
		if fmt.Sprint(total)+got != want {
			t.Errorf("%+v gave %d%s, want %s", q, total, got, want)
		}
	}
	if list := s.ListDetails([]model.List{{Name: "cards"}})[0]; list.Members != 5 || list.Entries != 4 {
		t.Errorf("got %+v", list)
	}
}

func TestProcessesAgreeThroughRacesAndAShortenedLog(t *testing.T) {
	f, first := newFixture(t)
	second, idle := f.open(nil), f.open(nil)
	const each = 50
	_, err := first.ImportEntries(t.Context(), "cards", many("large", 1000), 0)
	f.must(err)
	var racing sync.WaitGroup
	for i, s := range []*Store{first, second} {
		racing.Go(func() {
			for n := range each {
				if _, err := s.AddEntry(t.Context(), model.EntryEdit{List: "cards", Value: fmt.Sprint(i, "-", n)}, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	racing.Wait()
	for range 2 * spareRows / 1000 { // which makes the log long
		f.must(first.change(t.Context(), func(*state, time.Time) (body, error) {
			return body{Rows: slices.Repeat([]row{key{"cards", "none"}.removal()}, 1000)}, nil
		}))
	}
	f.must(first.shortenLog(t.Context()))
	f.add(second, "last")
	if items := f.stream().CachedInfo().State.Msgs; items != 2 {
		t.Errorf("the log has %d items", items)
	}
	for _, s := range []*Store{f.open(nil), first, second, idle} {
		f.must(s.CatchUp(t.Context()))
		if count, changes := s.InForce().Count("cards"), len(f.audited(s)); count != 1001+2*each || changes != 2+2*each {
			t.Errorf("a process has %d entries and %d changes", count, changes)
		}
	}
	objects, err := f.conn.JetStream.ObjectStore(t.Context(), stores.EntryStream)
	f.must(err)
	if left, err := objects.List(t.Context()); len(left) != 1 {
		t.Errorf("%d objects are left: %v", len(left), err)
	}
}

func TestWhatNATSLosesIsStoredAgain(t *testing.T) {
	f, s := newFixture(t)
	f.add(s, "1", "2")
	stale, err := s.Export()
	f.must(err)
	f.add(s, "3")
	f.want(f.open(stale), "1 2 3")

	f.must(f.stream().DeleteMsg(t.Context(), 3))
	f.want(s, "1 2 3")
	f.want(f.open(nil), "1 2 3")

	f.must(f.conn.JetStream.DeleteStream(t.Context(), stores.EntryStream))
	f.want(f.open(stale), "1 2")
	f.want(s, "1 2 3")
	f.want(f.open([]byte("{damaged")), "1 2 3")

	// The end is lost, and a process that never had it writes on.
	behind := f.open(nil)
	f.add(s, "4")
	f.must(f.stream().DeleteMsg(t.Context(), f.stream().CachedInfo().State.LastSeq))
	f.add(behind, "5")
	f.want(s, "1 2 3 4 5")
	f.want(behind, "1 2 3 4 5")
}

func TestEntriesEndWithTheirTimeOrTheirList(t *testing.T) {
	f, s := newFixture(t)
	add := func(list, value string, length time.Duration) {
		_, err := s.AddEntry(t.Context(), model.EntryEdit{List: list, Value: value, For: length}, nil)
		f.must(err)
	}
	add("cards", "overdue", time.Nanosecond)
	add("cards", "stays", time.Hour)
	f.want(f.open(nil), "stays")

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { s.Run(ctx) })
	add("cards", "renewed", 150*time.Millisecond)
	add("cards", "renewed", 0)
	add("cards", "brief", 200*time.Millisecond)
	add("numbers", "2", 0)
	_, err := s.service.Catalog.DeleteList(t.Context(), "numbers", model.Edit{})
	f.must(err)
	natstest.WaitFor(t, "two entries to end", func() bool { return s.current.Load().rows.Len() == 2 })
	f.want(f.open(nil), "renewed stays")
}

func TestASavepointReplacesTheEntriesOnce(t *testing.T) {
	golden.Covers[export](t, "export-*.json")
	saved, err := os.ReadFile("testdata/export-v1.json")
	f, s := newFixture(t)
	f.must(err)
	f.add(s, "earlier")
	f.must(s.Import(t.Context(), saved, "one"))
	f.add(s, "later")
	s = f.open(nil)
	f.must(s.Import(t.Context(), saved, "one"))
	f.want(s, "4111 a later gold")
	if trail := f.audited(s); len(trail) != 5 {
		t.Errorf("the trail is %+v", trail)
	}
	f.must(s.Import(t.Context(), nil, "two"))
	f.want(f.open(saved), "")
	if err := s.Import(t.Context(), []byte(`{"version":2,"rows":1}`), "three"); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
}
