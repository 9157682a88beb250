package output

import (
	"bytes"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

// StoreGap stores a gap record about the stream itself, unless an earlier try has done so. The record must hold its id.
func (r *Records) StoreGap(ctx context.Context, id string, record []byte) error {
	stream, err := r.stream(ctx)
	if err != nil {
		return err
	}
	for after := uint64(0); ; {
		msg, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(RecordSubject(engine.Gap, RecordStream)))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
		if err != nil || bytes.Contains(msg.Data, []byte(id)) {
			return err
		}
		after = msg.Sequence
	}
	// The message's id stops a try that is still on its way, or that another process makes at this moment.
	_, err = r.conn.JetStream.Publish(ctx, outPrefix+string(engine.Gap)+"."+RecordStream, record, jetstream.WithMsgID(id))
	return err
}
