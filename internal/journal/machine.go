package journal

import (
	"time"

	"github.com/cepd/cepd/engine"
)

// UnitSettings are the engine's settings that last as long as the unit, and so are in no generation.
type UnitSettings struct {
	Source    string
	Partition engine.Partition
	Workers   int
}

// Config returns the settings of an engine that runs a generation over the cursor's stream.
func (u UnitSettings) Config(g *Generation, at Cursor) engine.Config {
	settings := g.Settings
	settings.Source, settings.Partition, settings.Workers, settings.Created = u.Source, u.Partition, u.Workers, at.Created
	return settings
}

// Machine is an engine at a mark. It does no I/O, and is the same live and in a replay.
type Machine struct {
	Engine     *engine.Engine
	Generation *Generation
	Mark       Mark
	unit       UnitSettings
}

// NewMachine returns a machine with the state of the images, or with no state if there are none.
func NewMachine(unit UnitSettings, g *Generation, mark Mark, images ...engine.Image) (m *Machine, err error) {
	m = &Machine{Generation: g, Mark: mark, unit: unit}
	if len(images) == 0 {
		m.Engine, err = engine.New(unit.Config(g, mark.Cursor))
	} else {
		m.Engine, err = engine.Restore(unit.Config(g, mark.Cursor), images...)
	}
	return m, err
}

// applyMessages returns an entry for each message that caused records, and for the last message.
func (m *Machine) applyMessages(messages []engine.Message, batch *engine.Batch) ([]Entry, error) {
	records, err := m.Engine.Apply(batch)
	if err != nil {
		return nil, err
	}
	before, last := m.Mark.Messages, len(messages)-1
	var entries []Entry
	for cause := -1; cause < last; {
		cause = last
		if len(records) > 0 {
			cause = records[0].Cause
		}
		caused := 0
		for caused < len(records) && records[caused].Cause <= cause {
			caused++
		}
		m.Mark.Position, m.Mark.Stamp = messages[cause].Position, messages[cause].Stamp.UTC()
		m.Mark.Messages, m.Mark.Silence = before+uint64(cause)+1, 0
		entries = append(entries, Entry{Records: records[:caused], Reached: m.Mark})
		records = records[caused:]
	}
	return entries, nil
}

// applyDecision needs the generation that the decision names, if any. After an error nothing has changed.
func (m *Machine) applyDecision(d Decision, g *Generation) (records []engine.Record, err error) {
	cursor := m.Mark.Cursor
	if d.Move != nil {
		cursor = d.Move.To
	}
	if g == nil && !cursor.Created.Equal(m.Mark.Created) { // the ids of records depend on the stream
		g = m.Generation
	}
	if g != nil {
		settings := g.Settings
		settings.Created, settings.Partition = cursor.Created, m.unit.Partition
		records, err = m.Engine.Update(settings)
		if err != nil {
			return nil, err
		}
		m.Generation = g
	}
	if d.Silence > 0 {
		records = m.Engine.Silence(d.Silence)
		m.Mark.Silence = d.Silence
	}
	if d.Gap != nil {
		records = append(records, m.Engine.Gap(d.Gap.Reason, d.Gap.First, d.Gap.Last))
	}
	m.Mark.Cursor, m.Mark.Decided = cursor, d.Serial
	return records, nil
}

// applySilence tells the engine of a silence, which becomes a decision only if it changes something.
func (m *Machine) applySilence(total time.Duration) (e Entry, changed bool) {
	watermark := m.Engine.Watermark()
	records := m.Engine.Silence(total)
	if len(records) == 0 && m.Engine.Watermark().Equal(watermark) {
		return Entry{}, false
	}
	m.Mark.Decided++
	m.Mark.Silence = total
	return Entry{Records: records, Reached: m.Mark, Decision: &Decision{Serial: m.Mark.Decided, After: m.Mark.Position, Silence: total}}, true
}
