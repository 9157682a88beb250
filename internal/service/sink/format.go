package sink

import (
	"context"
	"time"
)

// formats has each kind of sink, by the name that the configuration gives as its format.
var formats = map[string]format{
	"json":         {open: webhookWith(func(r record, _ links) []byte { return r.json })},
	"slack":        {open: webhookWith(slackMessage), errorCode: slackErrorCode, interval: time.Second, digest: slackDigest},
	"alertmanager": {open: openAlertmanager, path: alertsPath, keepsAlerts: true},
}

// format is all that differs between the kinds of sink. Only open is required.
type format struct {
	// open is called each time the sink starts or resumes sending.
	open func(context.Context, *Sink) (writer, error)
	// path is added to the configured URL, unless the URL already ends in it.
	path string
	// keepsAlerts says that the receiver repeats firing alerts by itself, and so needs no reminders.
	// Its writer is an [alertKeeper], and is given every gap record, even if the sink's kinds leave them out.
	keepsAlerts bool
	// interval is the least time between two requests.
	interval time.Duration
	// digest returns the body of one request that stands for a flood of records.
	digest func(summary, links) []byte
	// errorCode finds the receiver's own code in the body of an error reply. It also reports whether that code blames
	// the sink's settings rather than the record.
	errorCode func(reply []byte) (code string, blamesSettings bool)
}

// writer turns a sink's records into requests, which it sends with [Sink.postUntilAnswered].
// A format that keeps no state between records can use [webhook].
type writer interface {
	// write returns nil once the receiver has accepted the record, or a refusal if it never will.
	write(ctx context.Context, r record) error
	// skip is given the records that were read but are not to be sent, which includes all other resolved records.
	skip(ctx context.Context, r record) error
	// recordsLost is called after records have left the stream unsent.
	recordsLost(ctx context.Context) error
	// tick is called between records, and about once a second while there are none.
	tick(ctx context.Context, caughtUp bool) error
}

// alertKeeper is a writer whose receiver must know all that is firing.
type alertKeeper interface {
	// raised reports whether the receiver has the alert of a match.
	raised(match string) bool
}

// webhook is the writer that makes one request for each record, and keeps no state.
type webhook struct {
	sink *Sink
	body func(record, links) []byte
}

// webhookWith returns the open function of a format that posts body(r) for each record r.
func webhookWith(body func(record, links) []byte) func(context.Context, *Sink) (writer, error) {
	return func(ctx context.Context, s *Sink) (writer, error) {
		// The sink may once have had the format alertmanager. A webhook does not end those alerts,
		// so they would fire for ever if the format were changed back.
		firing, err := s.loadFiringAlerts(ctx)
		if err != nil {
			return nil, err
		}
		return webhook{s, body}, firing.removeIf(ctx, func(firingAlert) bool { return true })
	}
}

func (w webhook) write(ctx context.Context, r record) error {
	body := w.body(r, w.sink.links)
	return w.sink.postUntilAnswered(ctx, r, func() []byte { return body })
}

func (webhook) skip(context.Context, record) error { return nil }
func (webhook) recordsLost(context.Context) error  { return nil }
func (webhook) tick(context.Context, bool) error   { return nil }
