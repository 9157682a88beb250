package sink

import "context"

var jsonFormat = format{open: webhookWith(func(r record) []byte { return r.json })}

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
