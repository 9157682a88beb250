package journal

import (
	"cmp"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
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
	Timeline   *Timeline
	unit       UnitSettings
	// restore makes the engine as it was at first. It is kept until the machine has recovered.
	restore func(engine.Config) (*engine.Engine, error)
}

// NewMachine returns a machine with the state of the images, or with no state if there are none.
func NewMachine(unit UnitSettings, g *Generation, mark Mark, images ...engine.Image) (*Machine, error) {
	if len(images) == 0 {
		return RestoreMachine(unit, g, mark, engine.New)
	}
	return RestoreMachine(unit, g, mark, func(config engine.Config) (*engine.Engine, error) { return engine.Restore(config, images...) })
}

// RestoreMachine returns a machine with the engine that restore makes. [Recover] calls restore again if a replay starts over.
func RestoreMachine(unit UnitSettings, g *Generation, mark Mark, restore func(engine.Config) (*engine.Engine, error)) (*Machine, error) {
	e, err := restore(unit.Config(g, mark.Cursor))
	m := &Machine{Engine: e, Generation: g, Mark: mark, unit: unit, restore: restore}
	if err == nil {
		m.beginTimeline(Unknown)
	}
	return m, err
}

func (m *Machine) pipeline() *pipeline.Pipeline { return (*pipeline.Pipeline)(m.Engine) }

// An emitter takes at least one entry from a machine, and may keep it waiting. Its error makes the machine useless.
type emitter func(...Entry) error

// call hands take the records of one call of the engine, a piece at a time. An interrupted call has no last piece.
func (m *Machine) call(run func() ([]engine.Record, error), take func(records []engine.Record, more bool) error) error {
	p := m.pipeline()
	p.SetFlush(func(records []engine.Record) error { return take(records, true) })
	defer p.SetFlush(nil)
	records, err := run()
	if err := cmp.Or(p.Err(), err); err != nil {
		return err
	}
	return take(records, false)
}

// applyMessages emits an entry for each message that caused records, and for the last message.
func (m *Machine) applyMessages(messages []engine.Message, batch *engine.Batch, emit emitter) error {
	before, last := m.Mark.Messages, len(messages)-1
	entryOf := func(cause int, records []engine.Record) Entry {
		m.Mark.Position, m.Mark.Stamp = messages[cause].Position, messages[cause].Stamp.UTC()
		m.Mark.Messages, m.Mark.Silence = before+uint64(cause)+1, 0
		return Entry{Records: records, Reached: m.Mark}
	}
	return m.call(func() ([]engine.Record, error) { return m.Engine.Apply(batch) }, func(records []engine.Record, more bool) error {
		var entries []Entry
		cause := -1
		for len(records) > 0 {
			cause = records[0].Cause
			caused := 0
			for caused < len(records) && records[caused].Cause <= cause {
				caused++
			}
			entries = append(entries, entryOf(cause, records[:caused]))
			records = records[caused:]
		}
		if more {
			entries[len(entries)-1].More = true
		} else if cause < last {
			entries = append(entries, entryOf(last, nil))
		}
		return emit(entries...)
	})
}

// applyDecision needs the generation that the decision names, if any. If the engine refuses that, nothing has changed.
func (m *Machine) applyDecision(d Decision, g *Generation, emit emitter) error {
	if cursor := d.cursorAfter(m.Mark); g == nil && !cursor.Created.Equal(m.Mark.Created) { // the ids of records depend on the stream
		g = m.Generation
	}
	return m.call(func() (records []engine.Record, err error) {
		if g != nil {
			settings := g.Settings
			settings.Created, settings.Partition = d.cursorAfter(m.Mark).Created, m.unit.Partition
			settings.RulesElsewhere = strings.Fields(d.MovedRules)
			records, err = m.Engine.Update(settings)
			if err != nil {
				return nil, err
			}
			if d.Generation != "" {
				m.setGeneration(g)
			}
		}
		if d.Silence > 0 {
			records = m.Engine.Silence(d.Silence)
		}
		if d.Gap != nil {
			records = append(records, m.Engine.Gap(d.Gap.Reason, d.Gap.First, d.Gap.Last))
		}
		return records, nil
	}, m.piecesOf(d, emit))
}

// piecesOf returns a function that moves the mark past a decision and emits a piece of its records.
func (m *Machine) piecesOf(d Decision, emit emitter) func(records []engine.Record, more bool) error {
	unsent := &d
	return func(records []engine.Record, more bool) error {
		epoch := m.Mark.Epoch
		m.Mark.Cursor, m.Mark.Decided, m.Mark.Silence = d.cursorAfter(m.Mark), d.Serial, cmp.Or(d.Silence, m.Mark.Silence)
		if m.Mark.Epoch != epoch { // positions have started over
			m.beginTimeline(Unknown)
		}
		e := Entry{Records: records, Reached: m.Mark, Decision: unsent, More: more}
		unsent = nil
		return emit(e)
	}
}

// applySilence tells the engine of a silence, which becomes a decision only if it changes something.
func (m *Machine) applySilence(total time.Duration, emit emitter) error {
	watermark := m.Engine.Watermark()
	d := Decision{Serial: m.Mark.Decided + 1, After: m.Mark.Position, Silence: total}
	take := m.piecesOf(d, emit)
	return m.call(func() ([]engine.Record, error) { return m.Engine.Silence(total), nil }, func(records []engine.Record, more bool) error {
		if m.Mark.Decided < d.Serial && len(records) == 0 && m.Engine.Watermark().Equal(watermark) {
			return nil
		}
		return take(records, more)
	})
}
