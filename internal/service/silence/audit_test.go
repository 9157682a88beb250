package silence

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
)

func TestANarrowedCallerSilencesOnlyItsOwnRules(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ops := access.NewContext(t.Context(), access.Caller{Name: "ops", Can: []access.Right{access.Silence}, Rules: []string{"ops-*"}})
	wantDenied := func(_ model.Silence, err error) {
		t.Helper()
		if _, denied := errors.AsType[access.Denied](err); !denied {
			t.Errorf("got %v", err)
		}
	}
	for _, request := range []model.SilenceRequest{{Rule: "fraud-a"}, {Key: []byte(`"k"`)}, {Labels: map[string]string{"team": "ops"}}} {
		request.For = "1h"
		wantDenied(f.AddSilence(ops, request))
		theirs, err := f.AddSilence(t.Context(), request)
		f.check(err)
		wantDenied(f.EndSilence(ops, theirs.ID))
	}
	own, err := f.AddSilence(ops, model.SilenceRequest{Rule: "ops-a", For: "1h"})
	f.check(err)
	_, err = f.EndSilence(ops, own.ID)
	f.check(err)
	f.wantInForce(3)
}

func TestAChangeStaysInTheOutboxUntilTheTrailHasIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.AuditWith(func(context.Context) ([]model.Change, error) { return nil, errors.New("the trail is down") })
	added := 0
	for ; added < maxInForce; added++ {
		if _, err := f.add("r", strings.Repeat("x", 8000)); err != nil {
			break
		}
	}
	f.wantInForce(added)
	other := fixture{T: t, Store: NewStore(f.records)}
	if outbox, err := other.Outbox(t.Context()); err != nil || len(outbox) != added || added != maxOutboxBytes/8200 {
		t.Fatalf("%d of %d silences are in the outbox: %v", len(outbox), added, err)
	}
	other.AuditWith(other.Outbox)
	last, err := other.add("r", strings.Repeat("x", 8000))
	f.check(err)
	if outbox, err := f.Outbox(t.Context()); err != nil || len(outbox) != 1 || outbox[0].Silence.ID != last.ID {
		t.Errorf("%d changes are in the outbox: %v", len(outbox), err)
	}
}
