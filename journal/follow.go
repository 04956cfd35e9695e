package journal

import (
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file has the journals that keep no records: a follower's, and a scratch copy of one.

// Following returns a journal in memory that starts from a state, which it then owns, and takes its entries through
// [Journal.Follow]. reached is the latest moment that its leader is known to have had, in any history. archiveURL is
// where its files are, unless they are its own.
func Following(state *State, reached timeline.Moment, archiveURL string) *Journal {
	state.reached, state.readFrom = max(reached, state.moment), archiveURL
	return inMemory(state)
}

func inMemory(state *State) *Journal {
	j := &Journal{files: state.files, disk: noRecords{state.files.Disk()}}
	j.state.Store(state)
	return j
}

// Follow applies entries that another journal has stored. If check accepts the state after the last, it publishes each
// in turn, and tells published.
func (j *Journal) Follow(entries []op.Entry, check func(*State) error, published func(Applied)) error {
	steps, last := make([]*Step, len(entries)), j.State()
	for i, entry := range entries {
		step := Apply(last, entry, j.buffer)
		if cap(step.buffer) <= keptBuffer {
			j.buffer = step.buffer
		}
		step.Records, step.buffer = nil, nil
		steps[i], last = step, step.Next
	}
	if err := check(last); err != nil {
		return err
	}
	for _, step := range steps {
		j.publish(j.State(), step)
		published(step.Applied)
	}
	return nil
}

var errNotArrived = messages.ErrAhead.Errorf(
	"the cursor is later than all that has reached this read-only copy of the store: try again soon")

// mayArrive reports whether the state is a follower's, and a position may be of a commit that it has yet to get.
func (s *State) mayArrive(p timeline.Position) bool {
	if s.reached == 0 || p.Time <= max(s.reached, s.moment) {
		return false
	}
	knowsEpoch := s.epochs.Include(timeline.Position{Epoch: p.Epoch})
	return !knowsEpoch || s.epochs.Include(p)
}

// Scratch returns a journal in memory with a copy of the state, which must stay pinned. The copy shares the files and
// no cache, so whatever is appended to it changes no read of the original. filePrefix is as for [Open].
func (s *State) Scratch(filePrefix uint64) (*Journal, error) {
	records, err := s.imageRecords()
	if err != nil {
		return nil, err
	}
	files := extent.NewFileStore(s.files.Disk(), filePrefix)
	files.SetRemote(s.files.Remote())
	l := newLoader(files)
	for _, r := range records {
		if err := l.record(r.Bucket, r.Key, r.Value); err != nil {
			return nil, err
		}
	}
	l.finish()
	if len(l.damage) > 0 {
		return nil, messages.ErrCorrupt.Errorf("the store cannot be copied: %s", l.damage[0].Problem)
	}
	for _, r := range l.state.relations.Values() {
		r.stored = s.Relation(r.Generation())
	}
	return inMemory(l.state), nil
}

// Stored returns the relation or, if it is of a [State.Scratch], the one that it was copied from. Only the cursors of
// that mean anything to a store.
func (r *Relation) Stored() *Relation {
	if r.stored != nil {
		return r.stored
	}
	return r
}

// noRecords is a disk that has files, and forgets every record.
type noRecords struct{ files disk.Files }

func (noRecords) Load(func(disk.Bucket, []byte, []byte) error) error { return nil }
func (noRecords) Update(func(disk.Tx) error) error                   { return nil }
func (noRecords) Scrub() (bool, error)                               { return true, nil }
func (noRecords) Size() int64                                        { return 0 }
func (d noRecords) Files() disk.Files                                { return d.files }
func (noRecords) Space() disk.Space                                  { return disk.Space{} }
func (noRecords) Full() bool                                         { return false }
func (noRecords) Close() error                                       { return nil }
