package sink

import "context"

// formats has each kind of sink, by the name that the configuration gives as its format.
var formats = map[string]format{
	"json":         jsonFormat,
	"slack":        slackFormat,
	"alertmanager": alertmanagerFormat,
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
