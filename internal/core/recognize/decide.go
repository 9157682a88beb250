package recognize

import (
	"errors"
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/sql"
)

// This file takes attempts out of a state: as matches, as failures, by a skip, at a deadline or under a limit.

var (
	errSkipToNothing  = errors.New("AFTER MATCH SKIP names a variable that took no row of the match, so the search went on at the next row")
	errSkipToFirstRow = errors.New("AFTER MATCH SKIP leads to the first row of the match, so the search went on at the next row")
)

// decide follows a row.
func (m *Machine) decide() {
	if m.program.Skip == sql.PastLastRow {
		for _, head := range m.completed {
			m.skipAfterOldest(head)
		}
	}
	clear(m.completed)
	m.observeOutcomes()
	finished := int32(0)
	for _, head := range m.heads {
		if len(head.ways) == 0 {
			finished += head.members
		}
	}
	justFinished := func(a *attempt) bool { return a.head().members > 0 && !a.isOpen() }
	m.removeAmong(finished, justFinished, func(a *attempt) bool {
		switch {
		case a.finder() == nil:
		case m.program.reportsInOrder():
			a.head().members--
			return false
		default:
			m.report(a)
		}
		return true
	})
	m.reportFinished()
}

// skipAfterOldest removes the attempts after the oldest member of a head that has just found a match. Either that member
// or an older attempt will have a match that reaches this far, so there is no need to wait for which.
func (m *Machine) skipAfterOldest(head *attempt) {
	for head.members > 0 {
		last := len(m.attempts) - 1
		a := m.attempts[last]
		if head.members == 1 && a.head() == head {
			return
		}
		m.note(Skipped, a)
		m.attempts[last], m.attempts = nil, m.attempts[:last]
		m.remove(a)
	}
}

// removeAmong finds so many attempts that are wanted, and removes those for which goes, asked oldest first, is true.
// It searches from the newest, and so takes no longer than the oldest of them has been open.
func (m *Machine) removeAmong(count int32, wanted, goes func(*attempt) bool) {
	from := len(m.attempts)
	for ; count > 0; from-- {
		if wanted(m.attempts[from-1]) {
			count--
		}
	}
	kept := slices.DeleteFunc(m.attempts[from:], func(a *attempt) bool {
		gone := wanted(a) && goes(a)
		if gone {
			m.remove(a)
		}
		return gone
	})
	m.attempts = m.attempts[:from+len(kept)]
}

// remove does the rest for an attempt that has left m.attempts.
func (m *Machine) remove(a *attempt) {
	head := a.head()
	head.members = max(0, head.members-1)
	if !a.led {
		m.removed = append(m.removed, a)
	}
}

func (m *Machine) removeOldest() {
	m.remove(m.attempts[0])
	if len(m.attempts) <= len(m.fewAttempts) {
		m.attempts = slices.Delete(m.attempts, 0, 1)
	} else {
		m.attempts[0], m.attempts = nil, m.attempts[1:]
	}
}

// reportFinished reports the matches that no open attempt is older than.
func (m *Machine) reportFinished() {
	for len(m.attempts) > 0 && !m.attempts[0].isOpen() {
		m.concludeOldest()
	}
}

// concludeOldest ends the oldest attempt with its best match, if it has any.
func (m *Machine) concludeOldest() {
	resume := m.report(m.attempts[0])
	for m.removeOldest(); len(m.attempts) > 0 && m.attempts[0].first < resume; m.removeOldest() {
		m.note(Skipped, m.attempts[0])
	}
}

// report reports an attempt's best match, if it has any, and returns the row at which the search goes on.
func (m *Machine) report(a *attempt) (resume int64) {
	spans := a.spansOfMatch()
	if spans == nil {
		return a.first + 1
	}
	m.matches++
	m.match.reset(m, a.first, m.rowsOf(a.first, spans))
	m.host.Match(&m.match)
	m.match.Rows = Rows{}
	return a.first + int64(m.skipped(spans))
}

// skipped returns how many of a match's rows start no other match.
func (m *Machine) skipped(spans []Span) int {
	p, rows, target := m.program, 0, -1
	for _, span := range spans {
		switch {
		case p.Skip == sql.ToFirst && p.SkipTo[span.Variable] && target < 0:
			target = rows
		case p.Skip == sql.ToLast && p.SkipTo[span.Variable]:
			target = rows + span.Rows - 1
		}
		rows += span.Rows
	}
	switch {
	case p.Skip == sql.PastLastRow:
		return rows
	case p.Skip == sql.ToNextRow:
	case target < 0:
		m.host.Fail(errSkipToNothing)
	case target == 0:
		m.host.Fail(errSkipToFirstRow)
	}
	return max(1, target)
}

// Expire passes a state's deadline.
func (m *Machine) Expire(p *Program, s *State) {
	m.begin(p, s)
	now := m.deadline
	for p.Within > 0 && len(m.attempts) > 0 && nanos.Add(m.row(m.attempts[0].first).Time, int64(p.Within)) <= now {
		m.note(Expired, m.attempts[0])
		m.concludeOldest()
		m.reportFinished()
	}
	if (p.Within == 0 || len(m.attempts) == 0) && nanos.Add(m.latest, int64(p.TTL)) <= now {
		m.end(Forgotten)
	}
	m.finish(s)
}

// WaitsForTTL reports whether the state's deadline is the one at which a silent key is forgotten.
func (s State) WaitsForTTL(p *Program) bool { return p.Within == 0 || len(s.attempts) == 0 }

// Postpone takes a state's deadline away, until the state next changes.
func (s State) Postpone() { s.deadline = nanos.Never }

// End empties a state because no row will follow, and reports the best matches that its attempts have.
func (m *Machine) End(p *Program, s *State) {
	m.begin(p, s)
	m.end(Ended)
	m.finish(s)
}

func (m *Machine) end(why NoteKind) {
	for len(m.attempts) > 0 {
		if a := m.attempts[0]; a.isOpen() && (why != Ended || a.finder() == nil) {
			m.note(why, a)
		}
		m.concludeOldest()
	}
	m.forgetKey()
}

func (m *Machine) forgetKey() {
	m.matches = 0
	m.keepRows(0)
}

// Evict drops the oldest of a state's [State.Pieces], and reports the matches that have waited for them.
func (m *Machine) Evict(p *Program, s *State, pieces int) {
	open, _ := s.Attempts()
	m.begin(p, s)
	for range min(pieces, open) {
		m.dropOldest()
	}
	if pieces > open {
		m.forgetKey()
	}
	m.finish(s)
}

// dropOldest drops the oldest attempt, if there is one. A match that it has found may not be the right one, and goes too.
func (m *Machine) dropOldest() {
	if len(m.attempts) > 0 {
		m.removeOldest()
		m.reportFinished()
	}
}

// dropCohort drops a head's members.
func (m *Machine) dropCohort(head *attempt) {
	m.host.Dropped(int(head.members), WayLimit)
	m.removeAmong(head.members, func(a *attempt) bool { return a.head() == head }, func(*attempt) bool { return true })
}

func (m *Machine) enforceLimits() {
	var dropped [2]int
	for ways, bytes := m.measureHeads(); ; {
		limit := ByteLimit
		if ways > m.MaxWays || len(m.attempts) > m.MaxWays && m.program.Skip != sql.PastLastRow {
			limit = WayLimit
		} else if bytes <= m.MaxBytes {
			break
		}
		dropped[limit]++
		head, before := m.attempts[0].head(), len(m.attempts)
		m.dropOldest()
		if len(m.attempts) < before-1 { // a match has come out, and may have skipped others
			ways, bytes = m.measureHeads()
		} else if head.members == 0 {
			ways, bytes = ways-len(head.ways), bytes-head.size()
		}
	}
	for limit, attempts := range dropped {
		if attempts > 0 {
			m.host.Dropped(attempts, Limit(limit))
		}
	}
}

func (m *Machine) measureHeads() (ways int, bytes int64) {
	for _, head := range m.heads {
		if head.members > 0 {
			ways, bytes = ways+len(head.ways), bytes+head.size()
		}
	}
	return ways, bytes
}
