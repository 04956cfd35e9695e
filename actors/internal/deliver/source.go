package deliver

import (
	"cmp"
	"math"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// never is when a source is due that has nothing more in the state.
const never timeline.Moment = math.MaxInt64

// source is one of a merger's relations, and how far it has been read.
type source struct {
	target  messages.Target
	label   string // for its steps; empty if it is the only one
	bound   binding
	version *catalog.Version  // the last one announced
	at      read.Page         // up to its position, every matching change is in steps or has left it
	steps   []messages.Commit // at most a page
	taken   read.Page         // from where steps could be read again
	erased  uint64            // the relation's last erasure when they were read
	due     timeline.Moment   // nothing of it comes before this
	gauge   gauge
}

// greet chooses the columns with which it starts at its position. It stops short of a migration that will end the
// subscription, so that the other relations' earlier commits come first.
func (s *source) greet(relation *journal.Relation) messages.Commit {
	s.version = relation.VersionOf(s.at.Position + 1)
	for s.checkVersion(s.version) != nil {
		s.version = relation.Versions()[s.version.Number-1]
	}
	s.bound.leaveOutCleared(relation.Entry, s.version)
	return s.schemaMarker()
}

// checkVersion returns an error if a version has lost a column that the subscription names.
func (s *source) checkVersion(v *catalog.Version) error {
	if v.Number <= s.bound.version.Number {
		return nil
	}
	return read.CheckMigration(s.bound.projection, s.bound.selector, s.bound.version, v)
}

// schemaMarker announces its version, for which it first widens the columns that were asked for.
func (s *source) schemaMarker() messages.Commit {
	s.bound.projection = s.bound.projection.For(s.version)
	return messages.Commit{Marker: messages.SchemaMarker, Relation: s.label, Schema: s.bound.schema(s.version)}
}

// endOfVersion returns the last row that has the announced columns, and the version after those, if any.
func (s *source) endOfVersion(relation *journal.Relation) (through uint64, next *catalog.Version) {
	if next = relation.VersionAfter(s.version); next != nil {
		return next.Since.Last, next
	}
	return relation.Head(), nil
}

// findDue sets the moment of its next step, unread commit or migration.
func (s *source) findDue(relation *journal.Relation) error {
	through, next := s.endOfVersion(relation)
	switch {
	case len(s.steps) > 0:
		s.due = timeline.MomentOf(s.steps[0].Time)
	case s.at.Position < relation.Trimmed.Last:
		return relation.ErrTrimmed()
	case s.at.Position < through:
		commit, err := relation.Extents().CommitOf(s.at.Position + 1)
		s.due = commit.Time
		return err
	case next != nil:
		s.due = next.Since.Time
	default:
		s.due = never
	}
	return nil
}

// refill reads a page, of the commits after a moment. At the end of a version it moves to the next instead, and
// returns the marker for that, if one is needed.
func (s *source) refill(relation *journal.Relation, after timeline.Moment, budget int) ([]messages.Commit, error) {
	through, next := s.endOfVersion(relation)
	if s.at.Position >= through {
		s.version = next
		s.bound.leaveOutCleared(relation.Entry, next)
		p := s.bound.projection
		if err := s.checkVersion(next); err != nil || p != nil && p.For(next) == p {
			return nil, err
		}
		return []messages.Commit{s.schemaMarker()}, nil
	}
	if err := s.bound.checkCleared(relation.Entry, s.version); err != nil {
		return nil, err
	}
	if s.bound.leaveOutCleared(relation.Entry, s.version) {
		return []messages.Commit{s.schemaMarker()}, nil
	}
	page, err := read.Follow(relation, s.bound.selector, s.at, through, budget)
	if err != nil {
		return nil, err
	}
	// A commit gets its time before it is synced, so one that was in flight at the start may be earlier than that.
	s.steps = slices.DeleteFunc(page.Steps, func(step messages.Commit) bool {
		return step.Rows.Len()+len(step.Erased) == 0 || timeline.MomentOf(step.Time) <= after
	})
	page.Steps = nil
	s.at, s.taken, s.erased = page, s.at, relation.Erased
	return nil, nil
}

// dropIfErased has it read its steps again if some of their rows may have been erased since.
func (s *source) dropIfErased(relation *journal.Relation) {
	if len(s.steps) > 0 && s.erased != relation.Erased {
		s.steps, s.at = nil, s.taken
	}
}

// take removes its next step.
func (s *source) take() (*messages.Commit, error) {
	step := s.steps[0]
	s.steps[0], s.steps = messages.Commit{}, s.steps[1:]
	if !step.More {
		s.taken = read.Page{Position: step.Last}
	}
	return &step, s.dress(&step)
}

// dress gives a step of the announced version its label, and the columns that were asked for.
func (s *source) dress(step *messages.Commit) error {
	step.Relation = s.label
	if p := s.bound.applied(); p != nil && !p.Keeps(s.version) {
		return p.Step(s.version, step)
	}
	return nil
}

// report tells the gauge how far its steps have been taken.
func (s *source) report() {
	if len(s.steps) > 0 {
		s.gauge.position.Store(cmp.Or(s.steps[0].Seq(0), s.steps[0].Last) - 1)
	} else {
		s.gauge.position.Store(s.at.Position)
	}
}
