package journal

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
)

// State is the current rows of a table or an attribute table, after some sequence number.
// It is immutable once it is shared, and successive states share most of their memory.
type State struct {
	seq  uint64
	rows *btree.Map[string, currentRow] // by the encoding of the row key
	mu   sync.Mutex                     // copying the tree writes to it
}

// currentRow keeps the columns that it was written with, so a migration touches no row.
type currentRow struct {
	data    []byte
	version *Version
	seq     uint64
	commit  *Stamp // shared by a commit's rows, and filled in before any reader sees them
}

func newState() *State { return &State{rows: btree.NewMap[string, currentRow](12)} }

func (s *State) fork() *State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &State{seq: s.seq, rows: s.rows.Copy()}
}

// as returns the row's bytes with another version's columns.
func (c currentRow) as(v *Version) []byte {
	if c.version == v {
		return c.data
	}
	cells := make([][]byte, len(c.version.ids))
	for i, rest := 0, c.data; i < len(cells); i++ {
		cells[i], rest = framing.Next(rest)
	}
	var data []byte
	for _, id := range v.ids {
		if i := c.version.position(id); i >= 0 {
			data = framing.Append(data, cells[i])
		} else {
			data = framing.Append(data, nil)
		}
	}
	return data
}

// fold applies a run of a table's changes, or of an attribute table's observations. If
// effects is set, it is given what each of those did to its current row.
func (s *State) fold(run *Run, effects *changeList) {
	v := run.Version
	var key []byte
	var commit *Stamp
	for i := range run.Rows.Len() {
		if s.seq = run.Seq(i); commit == nil || commit.Last < s.seq {
			commit = new(run.Commits[run.commitIndex(s.seq)])
		}
		if v.rowKey == nil {
			op, row, old := run.change(i)
			s.changeView(v, op, row, old, commit)
			continue
		}
		key = v.rowKey.AppendRow(key[:0], run.Rows, i)
		op, row, old := messages.Insert, run.Rows.EncodedRow(i), []byte(nil)
		if run.hasChanges() {
			op, row, _ = run.change(i)
		} else if earlier, ok := s.rows.Get(string(key)); ok {
			op, old = messages.Update, earlier.as(v)
			row = overlay(old, row)
		}
		if op == messages.Delete {
			s.rows.Delete(string(key))
		} else {
			s.rows.Set(string(key), currentRow{data: bytes.Clone(row), version: v, seq: s.seq, commit: commit})
		}
		if effects != nil {
			effects.add(op, row, old)
		}
	}
}

// overlay returns a row with each cell that an observation has in place of its own.
func overlay(row, observed []byte) (merged []byte) {
	for len(row) > 0 {
		var cell, newer []byte
		cell, row = framing.Next(row)
		if newer, observed = framing.Next(observed); newer != nil {
			cell = newer
		}
		merged = framing.Append(merged, cell)
	}
	return merged
}

// stateCache holds the last state that a reader had to work out. A generation has one.
type stateCache struct {
	turn    sync.Mutex
	last    atomic.Pointer[State]
	indexes sync.Map // of each secondary index's generation, its last *rowIndex
}

// HasRows reports whether the relation has current rows, apart from its changes.
func (s *shape) HasRows() bool { return s.Kind != messages.Stream && !s.rowless() }

// LoadedState returns the state at the head, or nil if that takes reading.
func (r *Relation) LoadedState() *State {
	if r.head.Last == 0 {
		return newState()
	}
	return r.state
}

// StateAt returns the state after a commit that is not before the last one trimmed. It
// costs the rows of the nearest checkpoint, and the changes since.
func (r *Relation) StateAt(seq uint64) (*State, error) {
	if r.state != nil && r.state.seq == seq {
		return r.state, nil
	}
	if seq < r.Trimmed.Last {
		return nil, r.ErrTrimmed()
	}
	if !r.shelf.reentrant { // so that many readers at once do the work once
		r.states.turn.Lock()
		defer r.states.turn.Unlock()
	}
	from, cached := r.checkpointAt(seq), r.states.last.Load()
	var s *State
	var err error
	switch {
	case cached != nil && cached.seq == seq:
		return cached, nil
	case cached != nil && cached.seq < seq && cached.seq >= r.Reclaimed && cached.seq+uint64(from.Rows) >= from.Seq:
		s = cached.fork()
	default:
		if s, err = r.restore(from); err != nil {
			return nil, err
		}
	}
	err = r.read(s.seq+1, seq, new(Selector)).each(func(run *Run) error {
		s.fold(run, nil)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if cached == nil || cached.seq < seq || r.state != nil {
		r.states.last.Store(s)
	}
	return s, nil
}

// Merger turns an attribute table's observations into changes of its current rows.
type Merger struct{ state *State }

// Merger returns one for the commits after a sequence number. It must be given every
// observation of each entity that it is given any of.
func (r *Relation) Merger(after uint64) (*Merger, error) {
	s, err := r.StateAt(after)
	if err != nil {
		return nil, err
	}
	return &Merger{s.fork()}, nil
}

// Merge changes a step whose rows are of a version.
func (m *Merger) Merge(v *Version, step *messages.Commit) {
	var effects changeList
	m.state.fold(RunOf(v, step, step.Rows), &effects)
	effects.fill(step)
}
