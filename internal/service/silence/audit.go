package silence

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
)

// The audit trail is in another store. So the write that changes a silence also puts its record in an outbox beside the
// silences, where it stays until the trail is known to have it. A crash can delay a record, but not lose or repeat it.

const (
	// maxOutboxBytes is what one message of NATS has room for beside the silences.
	maxOutboxBytes = 192 << 10
	// collectTimeout bounds how long a silence, which is in force by then, waits for the trail.
	collectTimeout = 2 * time.Second
)

// AuditWith sets the function that moves the outbox to the audit trail, and returns what the trail then has of it.
// It must be called before any change. Without it, changes are not recorded.
func (s *Store) AuditWith(collect func(context.Context) ([]model.Change, error)) { s.collect = collect }

// Outbox returns the changes that the audit trail may lack, with the oldest first.
func (s *Store) Outbox(ctx context.Context) ([]model.Change, error) {
	set, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	return set.Outbox, nil
}

// audited is change for an edit of one silence, which the caller must have the right to.
func (s *Store) audited(ctx context.Context, action string, edit func(*document, time.Time) (model.Silence, error)) (silence model.Silence, err error) {
	caller := access.From(ctx)
	try := func(d *document, now time.Time) (err error) {
		silence, err = edit(d, now)
		if err == nil {
			err = caller.Permit(access.Silence, "rule", silence.Rule) // one without a rule fits those of every team
		}
		if err != nil || s.collect == nil {
			return err
		}
		if collected := s.collected.Load(); collected != nil {
			d.Outbox = without(d.Outbox, *collected)
		}
		d.Outbox = append(d.Outbox, model.Change{Time: now, By: caller.Name, Action: action, Target: silence.ID, Silence: new(silence)})
		if sizeOf(d.Outbox...) > s.fitted(maxOutboxBytes) {
			return errOutboxFull
		}
		return nil
	}
	err = s.change(ctx, try)
	for errors.Is(err, errOutboxFull) && s.emptyOutbox(ctx) {
		err = s.change(ctx, try)
	}
	if err == nil && s.collect != nil {
		s.emptyOutbox(ctx) // if it fails, the next change or the next reader of the trail does it
	}
	return silence, err
}

var errOutboxFull = errors.New("nothing was changed, since the audit trail cannot be written")

func (s *Store) emptyOutbox(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	collected, err := s.collect(ctx)
	if err == nil {
		s.collected.Store(&collected)
	}
	return err == nil
}

func without(changes, others []model.Change) []model.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c model.Change) bool {
		return slices.ContainsFunc(others, func(other model.Change) bool { return other.Target == c.Target && other.Action == c.Action })
	})
}
