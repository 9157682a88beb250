package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/audit"
)

// NATS can lose parts, lose the head, or go back to an earlier head. A repair takes what is whole from NATS and the rest
// from a backup, and stores the result as the next revision. A part's name has its digest, which tells whether the backup
// has what the part held. If it does not, other processes get a chance first, and then the head records a loss.
// A process that turns up later with the damaged revision makes the loss good.

const (
	// patienceAlone is for a process that this one is taking over from. patienceInCluster outlasts a poll, which is how
	// another node finds that the head is gone.
	patienceAlone     = time.Second
	patienceInCluster = pollInterval + 2*time.Second
	patiencePause     = 100 * time.Millisecond
	// maxSuspects bounds the names in a loss.
	maxSuspects = 20
)

// repair is what one refresh remembers from round to round.
type repair struct {
	// copied is the copy in the data folder, once it has been read, and copyErr why it could not be.
	copied  *backup
	copyErr error
	// waitedFor is the head that other processes have had their chance to repair.
	waitedFor *string
	// wentBack is a head that NATS is known to have had a later one than.
	wentBack string
}

// adopt makes the head that NATS has the current one and reports true, or else takes a step to repair it.
func (c *Catalog) adopt(ctx context.Context, encoded []byte, sequence uint64, r *repair) (done bool, err error) {
	var found head
	if err := decodeVersioned(encoded, &found); errors.Is(err, errDamaged) {
		found = head{}
	} else if err != nil {
		return false, err
	}
	current := c.current.Load()
	known := current.head
	if c.IsNew() {
		known = r.readCopy(c).Head
	}
	if c.IsNew() && found.Format != 0 {
		lost, err := c.store.LostLaterHead(ctx, sequence)
		if err != nil {
			return false, err
		}
		if lost {
			r.wentBack = string(encoded)
		}
	}
	if found.Format != 0 && !known.supersedes(found) && r.wentBack != string(encoded) {
		next, err := current.load(ctx, c.store, encoded, sequence, c.settings)
		if err == nil {
			if found.Revision < known.Revision {
				c.log.Warn("NATS has other rules than this process had, at an earlier revision; taking those of NATS",
					"revision", found.Revision, "had", known.Revision)
			}
			c.current.Store(next)
		}
		if !errors.Is(err, errDamaged) {
			return err == nil, err
		}
	}
	return c.repair(ctx, found, encoded, sequence, r)
}

// readCopy reads the copy only once.
func (r *repair) readCopy(c *Catalog) *backup {
	if r.copied == nil {
		r.copied, r.copyErr = readCopy(c.settings.Copy)
	}
	return r.copied
}

// supersedes reports whether h has changes that the head in NATS has lost.
func (h head) supersedes(found head) bool {
	related := h.History != "" && h.History == found.History
	if lost := found.Loss; lost != nil && h.Revision >= lost.Revision && h.Revision > lost.Kept {
		// A head that has a loss as grave may stem from the same repair.
		if h.Loss == nil || h.Loss.Unlikely && !lost.Unlikely {
			return related || found.History == ""
		}
	}
	return related && h.Revision > found.Revision
}

// repair takes one step to replace found, which is zero if NATS has no head that can be read.
// It reports true only if there is nothing to repair, since nothing has ever been stored.
func (c *Catalog) repair(ctx context.Context, found head, encoded []byte, sequence uint64, r *repair) (isNew bool, err error) {
	current, from := c.current.Load(), "the running rules"
	s := salvage{store: c.store, backup: current.backup(), all: shard{LastVersions: map[string]int{}}}
	if c.IsNew() {
		s.backup, from = r.readCopy(c), "the copy in the data folder"
	}
	if r.copyErr != nil && !errors.Is(r.copyErr, errDamaged) {
		return false, r.copyErr
	}
	// A block that is cut off can bring an earlier head back, which says as little of the newest as none does.
	if own := s.backup.Head; found.Format == 0 || own.supersedes(found) && found.Loss == nil {
		err = s.withoutHead(ctx)
		// A copy can be of any age if other nodes went on without it, or if NATS has lost the newest parts too.
		s.lossy = s.lossy || c.IsNew() && s.backup.exists() && (c.settings.Peers != nil || !s.confirmed)
	} else {
		err = s.under(ctx, found)
		s.wentBack = r.wentBack == string(encoded) && !s.lossy
		s.lossy = s.lossy || s.wentBack
	}
	if err != nil {
		return false, err
	}
	// Parts of the first revision alone are what a first change leaves that is under way, or was cut short.
	isNew = encoded == nil && !s.backup.exists() && r.copyErr == nil && s.head.Revision <= 1
	waited := r.waitedFor != nil && *r.waitedFor == string(encoded)
	if s.lossy && !waited && (!isNew || c.settings.Peers != nil) {
		r.waitedFor = new(string(encoded))
		return false, c.awaitOthers(ctx, encoded, sequence)
	}
	if isNew {
		return true, nil
	}
	if r.copyErr != nil {
		s.lossy = s.lossy || found.Format == 0
		c.log.Warn("the copy of the rules is damaged too; keeping it beside the next", "file", c.settings.Copy+".damaged")
		_ = os.Rename(c.settings.Copy, c.settings.Copy+".damaged") // nothing depends on it
	}
	state, err := s.state(current.state, c.settings)
	if err != nil {
		return false, err
	}
	next, err := (&stored{state: state, head: s.head}).unsaved().save(ctx, c.store, state, sequence)
	if err != nil {
		return false, err
	}
	c.current.Store(next)
	if !s.lossy {
		c.log.Warn("NATS has lost or damaged the stored rules; they were restored from "+from, "revision", next.head.Revision)
	} else if c.apply != nil { // Open logs it at a start
		c.log.Error(state.Warning())
	}
	return false, nil
}

// awaitOthers returns when the head has changed, or other processes have had their time. It first stores the same head
// again, which asks them to verify its parts.
func (c *Catalog) awaitOthers(ctx context.Context, encoded []byte, sequence uint64) error {
	if encoded != nil {
		if _, err := c.store.Head.Swap(ctx, encoded, sequence); err != nil && !errors.Is(err, stores.ErrMoved) {
			return err
		}
	}
	patience := patienceAlone
	if c.settings.Peers != nil {
		patience = patienceInCluster
	}
	for began := time.Now(); time.Since(began) < patience; {
		now, _, err := c.store.Head.Read(ctx)
		if err != nil || string(now) != string(encoded) {
			return err
		}
		if err := retry.Sleep(ctx, patiencePause); err != nil {
			return err
		}
	}
	return nil
}

// verifyIfInDoubt reads every part after an outage, or when another process has asked for that. If one is damaged, it
// stores the running state again.
func (c *Catalog) verifyIfInDoubt(ctx context.Context) error {
	link := c.store.Link()
	sequence, err := c.refresh(ctx)
	current := c.current.Load()
	asked := sequence != current.sequence && sequence != c.verifiedSequence
	if err != nil || !asked && !c.verifiedLink.Broken() {
		return err
	}
	for part := range current.parts() {
		_, err = readPart(ctx, c.store, part)
		if err != nil {
			break
		}
	}
	if errors.Is(err, errDamaged) {
		_, err = c.repair(ctx, current.head, current.encoded, sequence, &repair{})
	}
	if errors.Is(err, stores.ErrMoved) {
		return c.verifyIfInDoubt(ctx)
	}
	if err == nil {
		c.verifiedSequence, c.verifiedLink = sequence, link
	}
	return err
}

// reportLaterParts logs what is the only trace of a change if both the head and the copy have gone back to before it.
func (c *Catalog) reportLaterParts(ctx context.Context) {
	parts, err := c.store.PartNames(ctx)
	revision := c.current.Load().head.Revision
	if err == nil && revision > 0 && newestRevision(slices.Values(parts)) > revision {
		c.log.Warn("NATS has parts of a later change to the rules than the one in force; "+
			"that change is under way, was never confirmed, or is lost", "revision", revision)
	}
}

// salvage puts a catalog together from NATS and a backup.
type salvage struct {
	store  *stores.Catalog
	backup *backup
	// head is what the result is to follow.
	head head
	// all has the rules, and the lists with their values.
	all   shard
	trail audit.Trail
	// lossy says that the backup is not known to have all that NATS has lost.
	lossy    bool
	suspects []string
	// headless says that NATS has lost its newest head, and confirmed that its newest parts are the backup's.
	headless, confirmed bool
	// wentBack says that all of the head's revision was salvaged, but that there was a later one.
	wentBack bool
}

// takeBackup takes all of the backup, to follow at least a revision.
func (s *salvage) takeBackup(revision uint64) {
	s.head, s.trail = s.backup.Head, s.backup.Trail
	s.head.Origin, s.head.Revision = s.backup.Origin, max(s.head.Revision, revision)
	for _, own := range s.backup.split() {
		s.add(own)
	}
}

func (s *salvage) add(more shard) {
	s.all.Rules = append(s.all.Rules, more.Rules...)
	s.all.Lists = append(s.all.Lists, more.Lists...)
	maps.Copy(s.all.LastVersions, more.LastVersions)
}

// withoutHead takes the backup. The newest parts in NATS tell whether there was a change that the backup lacks.
func (s *salvage) withoutHead(ctx context.Context) error {
	parts, err := s.store.PartNames(ctx)
	if err != nil {
		return err
	}
	newest := newestRevision(slices.Values(parts))
	s.takeBackup(newest)
	shards, segments := s.backup.split(), s.backup.segmentsByDigest()
	foreign := slices.ContainsFunc(parts, func(part string) bool {
		revision, _ := revisionOf(part)
		return revision == newest && segments[digestOf(part)] == nil &&
			!slices.ContainsFunc(shards[:], func(own shard) bool { return own.isPart(part) }) &&
			!slices.ContainsFunc(s.backup.Lists, func(own storedList) bool { return holds(part, []byte(own.Values)) })
	})
	s.headless, s.lossy = true, foreign && newest > s.backup.Head.Revision
	s.confirmed = !foreign && newest > 0 && newest >= newestRevision(maps.Values(s.backup.Head.Shards))
	return nil
}

// under takes what a head refers to, unless the backup has all that or more.
func (s *salvage) under(ctx context.Context, found head) error {
	own := s.backup.Head
	if own.supersedes(found) || own.Revision == found.Revision && maps.Equal(own.Shards, found.Shards) {
		s.takeBackup(found.Revision)
		s.headless = own.supersedes(found)
		return nil
	}
	s.head = found
	for i, own := range s.backup.split() {
		if part := found.Shards[i]; part != "" {
			if err := s.addShard(ctx, part, own); err != nil {
				return fmt.Errorf("part %s: %w", part, err)
			}
		}
	}
	return s.addTrail(ctx, found.Trail)
}

func (s *salvage) addShard(ctx context.Context, part string, own shard) error {
	data, err := readPart(ctx, s.store, part)
	if errors.Is(err, errDamaged) {
		if !own.isPart(part) {
			s.lossy = true
			for _, rule := range own.Rules {
				s.suspects = append(s.suspects, "rule "+rule.ID)
			}
			for _, list := range own.Lists {
				s.suspects = append(s.suspects, "list "+list.Name)
			}
		}
		s.add(own)
		return nil
	}
	var read shard
	if err == nil {
		err = json.Unmarshal(data, &read)
	}
	if err != nil {
		return err
	}
	s.add(shard{Rules: read.Rules, LastVersions: read.LastVersions})
	for _, list := range read.Lists {
		if err := s.addList(ctx, list, own.Lists); err != nil {
			return err
		}
	}
	return nil
}

// addList leaves out a list whose values are nowhere. The rules that need it are then stopped, where an empty list
// would have them give false alerts.
func (s *salvage) addList(ctx context.Context, list storedList, own []storedList) error {
	values, err := readPart(ctx, s.store, list.Part)
	if errors.Is(err, errDamaged) {
		at := slices.IndexFunc(own, func(other storedList) bool { return other.Name == list.Name })
		if at >= 0 {
			values = []byte(own[at].Values)
		}
		if !holds(list.Part, values) {
			s.lossy, s.suspects = true, append(s.suspects, "list "+list.Name)
		}
	} else if err != nil {
		return err
	}
	if values != nil {
		s.all.Lists = append(s.all.Lists, storedList{Name: list.Name, File: list.File, Values: string(values)})
	}
	return nil
}

// state returns what was salvaged. It parses only the rules that differ from those in known.
func (s *salvage) state(known *State, settings Settings) (*State, error) {
	state := emptyState()
	state.origin, state.files, state.loss = s.head.Origin, s.head.Files, s.head.Loss
	state.trail = s.trail
	if err := state.addAll(s.all, known, settings); err != nil {
		return nil, err
	}
	state.review(settings)
	if !s.lossy {
		kept := s.head.Revision
		if s.headless {
			kept = s.backup.Head.Revision
		}
		if state.Warning() == "" {
			state.loss = &loss{Time: time.Now().UTC(), Revision: kept, Kept: kept, Unlikely: true}
		}
		return state, nil
	}
	slices.Sort(s.suspects)
	state.loss = &loss{Time: time.Now().UTC(), Revision: s.head.Revision, Suspects: s.suspects[:min(len(s.suspects), maxSuspects)]}
	if own := s.backup.Head; s.wentBack {
		state.loss.Kept = s.head.Revision
	} else if own.Revision <= s.head.Revision && (own.History == s.head.History || own.History == "") {
		state.loss.Kept = own.Revision
	}
	// Each lost change may have used a version number of any suspect, and no number may repeat.
	for id := range state.lastVersions {
		if state.rules[id] == nil || s.suspects == nil || slices.Contains(s.suspects, "rule "+id) {
			state.lastVersions[id] += int(s.head.Revision - state.loss.Kept)
		}
	}
	if earlier := s.head.Loss; earlier != nil && !earlier.Unlikely { // nobody has seen to it yet
		state.loss.Kept = min(state.loss.Kept, earlier.Kept)
	}
	return state, nil
}

// Warning says that a repair may have lost changes, until a user next changes the rules or lists. Otherwise it is empty.
func (s *State) Warning() string {
	if s.loss == nil || s.loss.Unlikely {
		return ""
	}
	changes := "changes"
	if s.loss.Kept > 0 && s.loss.Kept == s.loss.Revision {
		changes = fmt.Sprintf("any changes after the first %d", s.loss.Kept)
	} else if s.loss.Kept > 0 {
		changes = fmt.Sprintf("the last %d of %d changes", s.loss.Revision-s.loss.Kept, s.loss.Revision)
	}
	var suspects string
	if s.loss.Suspects != nil {
		suspects = ", as in " + strings.Join(s.loss.Suspects, ", ")
	}
	return fmt.Sprintf("the rules in NATS were found lost or damaged at %s, and no copy is known to be current: %s may be lost%s; "+
		"check the rules, lists and pauses, and send again what is missing", s.loss.Time.Format(time.RFC3339), changes, suspects)
}
