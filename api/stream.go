package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// maxFollowers bounds the open streams, each of which has a consumer in NATS.
const maxFollowers = 256

// retryMillis is how long a browser waits before it tries again to open a stream.
const retryMillis = 2000

// followRecords gives an EventSource an empty stream in place of a 503, at which it would give up for good.
func (h handlers) followRecords(w http.ResponseWriter, r *http.Request) error {
	err := h.streamRecords(w, r)
	if err == nil || statusOf(err) != http.StatusServiceUnavailable || r.Header.Get("Accept") != "text/event-stream" {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w, ": %s\nretry: %d\n\n", strings.Join(strings.Fields(err.Error()), " "), retryMillis) // the client may have gone
	return nil
}

func (h handlers) streamRecords(w http.ResponseWriter, r *http.Request) error {
	p := readParameters(r)
	query := p.recordQuery()
	last := r.Header.Get("Last-Event-ID")
	query.After = p.cursor(last, query.After, "Last-Event-ID must be the id of an event of this stream")
	query.Newest = last == "" && p.query.Get("after") == ""
	if p.err != nil {
		return p.err
	}
	select {
	case h.followers <- struct{}{}:
		defer func() { <-h.followers }()
	default:
		return fmt.Errorf("%d streams are open already; close one, or read the records from NATS", maxFollowers)
	}
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	defer context.AfterFunc(h.stopping, stop)()
	ctx, out := h.newRecordWriter(ctx, w)
	defer out.share.Release()

	began := false
	err := h.Records.Follow(ctx, query, func(cursor uint64, record json.RawMessage) error {
		if !began {
			began = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("X-Accel-Buffering", "no") // for proxies
			if r.Method == http.MethodHead {
				return http.ErrBodyNotAllowed
			}
		}
		return writeFrame(out, cursor, record)
	})
	if began { // the status has been sent, and a client resumes however the stream ends
		return nil
	}
	if h.stopping.Err() != nil {
		return errStopping
	}
	return err
}

// writeFrame sends one server-sent event. Without a record it sends only the id, so that a client can resume before its first record.
func writeFrame(w *recordWriter, cursor uint64, record json.RawMessage) error {
	defer w.share.Release()
	w.write(fmt.Appendf(nil, "id: %d\n", cursor))
	if bytes.ContainsAny(record, "\r\n") { // a line break would end the field
		var compact bytes.Buffer
		if err := json.Compact(&compact, record); err != nil {
			return err
		}
		record = compact.Bytes()
	}
	if record != nil {
		w.write([]byte("data: "), record, []byte("\n"))
	}
	w.write([]byte("\n"))
	return w.flush()
}
