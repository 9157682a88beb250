package source

import (
	"context"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
)

// A sample is some runs of messages. A run ends at either limit.
const (
	sampleRuns  = 4
	runMessages = 500
	runBytes    = 2 << 20
)

// Sample hands take some of the input's messages that come after a sequence, and returns the stream's last sequence.
// After 0 they are from all over the stream, and otherwise the newest. Up to runMessages small ones, they are all there are.
func (c *Client) Sample(ctx context.Context, in Input, after uint64, take func(*engine.Message)) (last uint64, err error) {
	stream, err := c.Stream(ctx, in.Stream)
	if err != nil {
		return after, err
	}
	state := stream.CachedInfo().State
	if state.Msgs == 0 || state.LastSeq <= after {
		return state.LastSeq, nil
	}
	first := max(state.FirstSeq, after+1)
	newest := max(first, state.LastSeq-min(state.LastSeq, runMessages-1))
	starts := []uint64{newest}
	if after == 0 {
		starts = nil
		for i := range uint64(sampleRuns) {
			starts = append(starts, first+(newest-first)*i/(sampleRuns-1))
		}
	}
	for _, start := range starts {
		if after >= state.LastSeq {
			break
		}
		after, err = c.sampleRun(ctx, in, max(start, after+1), take)
		if err != nil {
			return after, err
		}
	}
	return max(after, state.LastSeq), nil
}

// sampleRun returns the sequence up to which it has read.
func (c *Client) sampleRun(ctx context.Context, in Input, start uint64, take func(*engine.Message)) (end uint64, err error) {
	end = start - 1
	h, err := c.openHistory(ctx, in, func(settings *jetstream.ConsumerConfig, _ jetstream.StreamState) {
		settings.DeliverPolicy, settings.OptStartSeq = jetstream.DeliverByStartSequencePolicy, start
	})
	if err != nil {
		return end, err
	}
	h.Total = min(h.Total, runMessages)
	bytes := 0
	err = h.Read(ctx, func(messages []engine.Message) error {
		for i := range messages {
			take(&messages[i])
			end, bytes = messages[i].Position, bytes+len(messages[i].Data)
			if bytes > runBytes {
				return io.EOF
			}
		}
		return nil
	})
	return end, err
}
