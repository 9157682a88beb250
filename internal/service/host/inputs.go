package host

import (
	"context"
	"sync"
	"time"

	"github.com/cepd/cepd/internal/nats/source"
)

// inputLifetime is how long a lookup of a source's stream is trusted.
const inputLifetime = 10 * time.Second

// inputs has each source's stream, for when no unit in this process can tell.
type inputs struct {
	mu       sync.Mutex
	bySource map[string]cachedInput
}

// cachedInput is a source's stream, and when it was looked up.
type cachedInput struct {
	source.Input
	at time.Time
}

// Input returns the stream that a source's units read.
func (h *Host) Input(sourceName string) source.Input {
	if u := h.slotsOf(sourceName)[0].get(); u != nil && h.node == nil {
		return u.Input()
	}
	h.inputs.mu.Lock()
	cached := h.inputs.bySource[sourceName]
	stale := time.Since(cached.at) > inputLifetime
	if stale { // only this caller looks it up
		h.inputs.bySource[sourceName] = cachedInput{Input: cached.Input, at: time.Now()}
	}
	h.inputs.mu.Unlock()
	if stale && h.lookUpInput(context.Background(), sourceName) == nil {
		return h.Input(sourceName)
	}
	return cached.Input
}

func (h *Host) lookUpInput(ctx context.Context, sourceName string) error {
	input, err := h.findInput(ctx, h.slotsOf(sourceName)[0].source)
	if err == nil {
		h.inputs.mu.Lock()
		defer h.inputs.mu.Unlock()
		h.inputs.bySource[sourceName] = cachedInput{Input: input, at: time.Now()}
	}
	return err
}
