package api

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/internal/budget"
)

const (
	// readersBytes bounds the records that all pages and streams hold together.
	readersBytes = 64 << 20
	// frameTimeout is how long a client may leave a piece of pieceBytes unread. It is then cut off, and can resume where it was.
	frameTimeout = 30 * time.Second
	pieceBytes   = 32 << 10
)

// recordWriter writes records to one client, which is cut off if it stalls while others need the memory that it holds.
type recordWriter struct {
	w          http.ResponseWriter
	controller *http.ResponseController
	share      *budget.Share
	isCutOff   atomic.Bool
	// left is how many more bytes the write deadline is meant for.
	left int
	// err is why a write has failed. No more are tried.
	err error
}

// newRecordWriter also returns the context in which the records must be loaded. The caller releases the writer's share.
func (h handlers) newRecordWriter(ctx context.Context, w http.ResponseWriter) (context.Context, *recordWriter) {
	out := &recordWriter{w: w, controller: http.NewResponseController(w)}
	ctx, out.share = h.readers.Join(ctx, func() {
		out.isCutOff.Store(true)
		writeBy(w, time.Now())
	})
	return ctx, out
}

func (out *recordWriter) write(parts ...[]byte) {
	for _, part := range parts {
		for piece := range slices.Chunk(part, pieceBytes) {
			if out.err != nil {
				return
			}
			if out.left < len(piece) {
				out.allowPiece()
			}
			out.left -= len(piece)
			_, out.err = out.w.Write(piece)
		}
	}
}

// allowPiece gives the client time for another pieceBytes.
func (out *recordWriter) allowPiece() {
	out.left = pieceBytes
	out.share.Writing()
	writeBy(out.w, time.Now().Add(frameTimeout))
	if out.isCutOff.Load() { // the line above may have replaced the deadline that cut it off
		writeBy(out.w, time.Now())
	}
}

func (out *recordWriter) flush() error {
	if out.err != nil {
		return out.err
	}
	out.left = 0
	return out.controller.Flush()
}
