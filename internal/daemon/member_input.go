package daemon

import (
	"context"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// inputLife is how long a node trusts what it has found out about a source's stream.
const inputLife = 10 * time.Second

// foundInput is a source's stream, and when that was looked up.
type foundInput struct {
	natsio.Input
	at time.Time
}

func (m *member) findInput(ctx context.Context, s config.Source) error {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	input, err := m.conn.FindInput(ctx, s)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.inputs[s.Name] = foundInput{Input: input, at: time.Now()}
	}
	return err
}

// input looks the stream up again now and then, since no unit here may be there to notice that it was replaced.
func (m *member) input(source string) natsio.Input {
	m.mu.Lock()
	known := m.inputs[source]
	stale := time.Since(known.at) > inputLife
	if stale {
		m.inputs[source] = foundInput{Input: known.Input, at: time.Now()}
	}
	m.mu.Unlock()
	if stale && m.findInput(context.Background(), m.sources.named(source).Source) == nil {
		return m.input(source)
	}
	return known.Input
}
