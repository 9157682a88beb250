package unit

import (
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// machine is an engine and its place in the list of steps. It does no I/O, and is the same live and in a replay.
type machine struct {
	engine     *engine.Engine
	generation *generation
	mark       natsio.Mark
	// part is no setting of a generation: it lasts as long as the unit.
	part engine.Partition
}

// newMachine returns one at mark, in the state of the images, or with none if there are none.
func newMachine(o Options, g *generation, mark natsio.Mark, images ...engine.Image) (m *machine, err error) {
	settings := o.engineSettings(g, mark.Cursor)
	m = &machine{generation: g, mark: mark, part: settings.Partition}
	if len(images) == 0 {
		m.engine, err = engine.New(settings)
	} else {
		m.engine, err = engine.Restore(settings, images...)
	}
	return m, err
}

func (o Options) engineSettings(g *generation, at natsio.Cursor) engine.Config {
	settings := g.settings
	settings.Source, settings.Workers, settings.Created = o.Source.Name, o.workers(), at.Created
	settings.Partition = o.Source.Partitions.Part(o.Partition)
	return settings
}

// apply takes a batch of messages, and returns a step for each that caused records and for the last.
func (m *machine) apply(messages []engine.Message, batch *engine.Batch) ([]natsio.Step, error) {
	records, err := m.engine.Apply(batch)
	if err != nil {
		return nil, err
	}
	before := m.mark.Messages
	var steps []natsio.Step
	for cause := -1; cause < len(messages)-1; {
		if cause = len(messages) - 1; len(records) > 0 {
			cause = records[0].Cause
		}
		caused := 0
		for caused < len(records) && records[caused].Cause <= cause {
			caused++
		}
		m.mark.Position, m.mark.Stamp = messages[cause].Position, messages[cause].Stamp.UTC()
		m.mark.Messages, m.mark.Silence = before+uint64(cause)+1, 0
		steps, records = append(steps, natsio.Step{Records: records[:caused], Reached: m.mark}), records[caused:]
	}
	return steps, nil
}

// obey takes a decision. The generation is the one that it names, if any. After an error nothing has changed.
func (m *machine) obey(d natsio.Decision, g *generation) (records []engine.Record, err error) {
	cursor := m.mark.Cursor
	if d.Move != nil {
		cursor = d.Move.To
	}
	if g == nil && !cursor.Created.Equal(m.mark.Created) {
		g = m.generation
	}
	if g != nil {
		settings := g.settings
		settings.Created, settings.Partition = cursor.Created, m.part
		if records, err = m.engine.Update(settings); err != nil {
			return nil, err
		}
		m.generation = g
	}
	if d.Silence > 0 {
		records, m.mark.Silence = m.engine.Silence(d.Silence), d.Silence
	}
	if d.Gap != nil {
		records = append(records, m.engine.Gap(d.Gap.Reason, d.Gap.First, d.Gap.Last))
	}
	m.mark.Cursor, m.mark.Decided = cursor, d.Serial
	return records, nil
}

// silence tells the engine of a silence. That is a step only if it changes something.
func (m *machine) silence(total time.Duration) (step natsio.Step, changed bool) {
	watermark := m.engine.Watermark()
	records := m.engine.Silence(total)
	if len(records) == 0 && m.engine.Watermark().Equal(watermark) {
		return natsio.Step{}, false
	}
	m.mark.Decided, m.mark.Silence = m.mark.Decided+1, total
	return natsio.Step{
		Records: records, Reached: m.mark, Decision: &natsio.Decision{Serial: m.mark.Decided, After: m.mark.Position, Silence: total},
	}, true
}
