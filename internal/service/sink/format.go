package sink

import "context"

// formats has each kind of sink, by the name that the configuration gives as its format.
var formats = map[string]format{
	"json":         {open: webhookWith(func(r record) []byte { return r.json })},
	"slack":        {open: webhookWith(slackMessage), errorCode: slackErrorCode},
	"alertmanager": {open: openAlertmanager, path: alertsPath, readsResolved: true},
}

// format is all that differs between the kinds of sink. Only open is required.
type format struct {
	// open is called each time the sink starts or resumes sending.
	open func(context.Context, *Sink) (writer, error)
	// path is added to the configured URL, unless the URL already ends in it.
	path string
	// readsResolved gives the writer every resolved record, even if the sink's kinds leave them out.
	readsResolved bool
	// errorCode finds the receiver's own code in the body of an error reply. It also reports whether that code blames
	// the sink's settings rather than the record.
	errorCode func(reply []byte) (code string, blamesSettings bool)
}

// writer turns a sink's records into requests, which it sends with [Sink.postUntilAnswered].
// A format that keeps no state between records can use [webhook].
type writer interface {
	// write returns nil once the receiver has accepted the record, or a refusal if it never will.
	write(ctx context.Context, r record) error
	// skip is given the records that were read but that the sink's filter does not pick.
	skip(ctx context.Context, r record) error
	// recordsLost is called after records have left the stream unsent.
	recordsLost(ctx context.Context) error
	// tick is called between records, and about once a second while there are none.
	tick(ctx context.Context, caughtUp bool) error
}

// webhook is the writer that makes one request for each record, and keeps no state.
type webhook struct {
	sink *Sink
	body func(record) []byte
}

// webhookWith returns the open function of a format that posts body(r) for each record r.
func webhookWith(body func(record) []byte) func(context.Context, *Sink) (writer, error) {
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
	body := w.body(r)
	return w.sink.postUntilAnswered(ctx, r, func() []byte { return body })
}

func (webhook) skip(context.Context, record) error { return nil }
func (webhook) recordsLost(context.Context) error  { return nil }
func (webhook) tick(context.Context, bool) error   { return nil }
