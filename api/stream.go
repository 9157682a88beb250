package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	// maxFollowers bounds the open streams, each of which has a consumer in NATS.
	maxFollowers = 256
	// frameTimeout is how long a client may leave a frame unread. It is then cut off, and can resume where it was.
	frameTimeout = 30 * time.Second
)

func (h handlers) followRecords(w http.ResponseWriter, r *http.Request) error {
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
		return writeFrame(w, cursor, record)
	})
	if began { // the status has been sent, and a client resumes however the stream ends
		return nil
	}
	return err
}

// writeFrame sends one server-sent event. Without a record it sends only the id, so that a client can resume before its first record.
func writeFrame(w http.ResponseWriter, cursor uint64, record json.RawMessage) error {
	frame := bytes.NewBuffer(fmt.Appendf(nil, "id: %d\n", cursor))
	if record != nil {
		frame.WriteString("data: ")
		if err := json.Compact(frame, record); err != nil { // a line break would end the field
			return err
		}
		frame.WriteByte('\n')
	}
	frame.WriteByte('\n')
	controller := http.NewResponseController(w)
	if err := controller.SetWriteDeadline(time.Now().Add(frameTimeout)); err != nil {
		return err
	}
	if _, err := frame.WriteTo(w); err != nil {
		return err
	}
	return controller.Flush()
}
