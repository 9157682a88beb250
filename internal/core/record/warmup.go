package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/core/state"
)

// KeepUnreported keeps the record of a match with the alert that it has begun, if that is still firing.
// It returns by how many bytes the state has grown.
func (e *Encoder) KeepUnreported(r *Result) (growth int64) {
	if r.Kind() != KindMatch || !r.Rule.FiresOnce() {
		return 0
	}
	firing := r.Rule.Alerts.Firing.Get(r.Key)
	if firing == nil || firing.State.Since != r.Time {
		return 0
	}
	alert := *firing.State.Alert
	alert.Unreported = string(e.Encode(r).JSON)
	r.Rule.Alerts.Firing.Put(r.Key, state.Value{Since: r.Time, Alert: &alert})
	return int64(len(alert.Unreported))
}

// Reissue gives other ids to the alerts that began up to a time. Each time and round gives different ones.
func (a *Alerts) Reissue(upTo int64, round int) {
	for _, e := range a.Firing.Entries() {
		if e.State.Since > upTo {
			continue
		}
		alert := *e.State.Alert
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", alert.MatchID, upTo, round))
		id := hex.EncodeToString(sum[:])[:len(alert.MatchID)]
		alert.MatchID, alert.Unreported = id, strings.Replace(alert.Unreported, alert.MatchID, id, 1)
		a.Firing.Put(e.Key(), state.Value{Since: e.State.Since, Alert: &alert})
	}
}
