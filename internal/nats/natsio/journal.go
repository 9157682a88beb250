package natsio

import (
	"cmp"
	"slices"
	"time"
)

// Mark is a place in a unit's list of steps, which are its stream's messages and the decisions between them.
type Mark struct {
	// Cursor is after the last message.
	Cursor
	// Messages and Decided count the steps of each sort.
	Messages uint64 `json:"messages"`
	Decided  uint64 `json:"decided"`
	// Silence is the largest total that was decided on since the last message.
	Silence time.Duration `json:"silence,omitempty"`
	// Left is how many of the last step's records are not stored yet. They are its last ones.
	Left int `json:"left,omitempty"`
}

// Before reports whether m comes earlier than other. A cursor goes back only by a decision.
func (m Mark) Before(other Mark) bool {
	return cmp.Or(cmp.Compare(m.Decided, other.Decided), cmp.Compare(m.Position, other.Position), cmp.Compare(other.Left, m.Left)) < 0
}

// Decision is a step that cepd has put between two messages: a silence, a generation, or a move, a gap or both.
type Decision struct {
	// Serial counts the unit's decisions from 1.
	Serial uint64 `json:"n"`
	// After is the position of the message before it.
	After      uint64        `json:"after"`
	Silence    time.Duration `json:"silence,omitempty"`
	Generation string        `json:"generation,omitempty"`
	Move       *Move         `json:"move,omitempty"`
	Gap        *Gap          `json:"gap,omitempty"`
}

// Move is a jump of the cursor, within its stream or to another.
type Move struct {
	From Cursor `json:"from"`
	To   Cursor `json:"to"`
}

// Gap is a loss that concerns the positions from First to Last.
type Gap struct {
	Reason string `json:"reason"`
	First  uint64 `json:"first"`
	Last   uint64 `json:"last"`
}

// Journal is what a commit says: how far a unit has come, and what a replay needs beside the stream to get there again.
type Journal struct {
	// History tells this list of steps from others of the same source. It is empty where there is no commit.
	History string `json:"history"`
	// Origin is where reading began in the cursor's epoch.
	Origin Mark `json:"origin"`
	// Decisions are those after the serial Since, at which Generation was in force.
	Since      uint64     `json:"since"`
	Generation string     `json:"generation"`
	Decisions  []Decision `json:"decisions,omitempty"`
	// Build is the cepd that counted Left. Another may make other records of a step.
	Build string `json:"build"`
	Mark
}

const (
	// crowdedBytes of decisions ask for a checkpoint. Past mostDecisionBytes the oldest go without one, so that commits fit.
	crowdedBytes      = 64 << 10
	mostDecisionBytes = 512 << 10
)

// enter moves the journal past a step. Its decisions stay under limit bytes.
func (j *Journal) enter(s Step, limit int) {
	j.Mark = s.Reached
	d := s.Decision
	if d == nil {
		return
	}
	if d.Move != nil && d.Move.To.Epoch != d.Move.From.Epoch {
		j.Origin = s.Reached
	}
	// A larger total stands for the smaller before it. The newest stays apart, since Left counts only its records.
	if n := len(j.Decisions); n >= 2 && d.continues(j.Decisions[n-1]) && d.continues(j.Decisions[n-2]) {
		j.Decisions = slices.Delete(j.Decisions, n-2, n-1)
	}
	j.Decisions = append(j.Decisions, *d)
	for j.decisionBytes() > limit && len(j.Decisions) > 1 {
		j.forget(j.Decisions[len(j.Decisions)/8].Serial)
	}
}

func (d Decision) continues(earlier Decision) bool {
	return d.Silence > 0 && earlier.Silence > 0 && d.After == earlier.After
}

// forget drops the decisions up to a serial.
func (j *Journal) forget(serial uint64) {
	for len(j.Decisions) > 0 && j.Decisions[0].Serial <= serial {
		j.Generation, j.Decisions = cmp.Or(j.Decisions[0].Generation, j.Generation), j.Decisions[1:]
	}
	j.Since = max(j.Since, serial)
}

// decisionBytes is no less than the size of the decisions as JSON.
func (j *Journal) decisionBytes() (bytes int) {
	for i := range j.Decisions {
		if d := &j.Decisions[i]; d.Move != nil || d.Gap != nil {
			bytes += 1536
		} else {
			bytes += 80 + len(d.Generation)
		}
	}
	return bytes
}

// generations returns those that the journal names.
func (j *Journal) generations() []string {
	names := []string{j.Generation}
	for _, d := range j.Decisions {
		if d.Generation != "" {
			names = append(names, d.Generation)
		}
	}
	return names
}
