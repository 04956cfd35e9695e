package web

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

const (
	sharedBytes = 32 << 20
	// entryOverhead is about the memory of an entry beside its lines.
	entryOverhead = 256
)

// sharedLines lets followers share the encoding of the changes that they have in common. It goes
// by sequence numbers, so one that has fallen behind and reads from storage shares too.
//
// It keeps two sets of entries, and forgets the old set when the young one fills half of the budget.
type sharedLines struct {
	budget  int
	encoded atomic.Uint64 // rows

	mu         sync.Mutex
	followers  int
	young, old map[linesKey]*sharedEntry
	size       int // of young
}

// linesKey determines the lines of a piece, since a stored change never alters.
type linesKey struct {
	generation, first uint64
	rows              int
	// choice is a digest of the numbers and operations. A filter leaves changes out, and
	// shows an update that crosses it as an insert or a delete.
	choice       xxh3.Uint128
	ends, quoted bool
}

type sharedEntry struct {
	once  sync.Once
	lines []byte
	err   error
}

func linesKeyOf(generation uint64, piece *messages.Commit, quoted bool) linesKey {
	key := linesKey{
		generation: generation, first: piece.Seq(0), rows: piece.Rows.Len(), ends: piece.Cursor != "", quoted: quoted,
	}
	if piece.Seqs != nil || piece.Ops != nil {
		choice := make([]byte, 0, 9*key.rows)
		for i := range key.rows {
			choice = append(binary.LittleEndian.AppendUint64(choice, piece.Seq(i)), byte(piece.Op(i)))
		}
		key.choice = xxh3.Hash128(choice)
	}
	return key
}

// of returns the lines of a piece of a relation's changes. They are shared: do not change them.
func (s *sharedLines) of(generation uint64, piece *messages.Commit, speller *jsonlines.Speller) ([]byte, error) {
	// Current rows have no numbers to go by, and the cursors of several relations depend on which those are.
	if piece.Rows.Len() == 0 || piece.Last == 0 || piece.Relation != "" {
		return speller.Append(nil, piece)
	}
	entry := s.entry(linesKeyOf(generation, piece, speller.Quote))
	entry.once.Do(func() {
		const lineOverhead = 160
		room := make([]byte, 0, 2*len(piece.Rows.Bytes())+lineOverhead*piece.Rows.Len()+len(piece.Cursor))
		entry.lines, entry.err = speller.Append(room, piece)
		s.encoded.Add(uint64(piece.Rows.Len()))
		s.charge(cap(entry.lines) + entryOverhead)
	})
	return entry.lines, entry.err
}

func (s *sharedLines) entry(key linesKey) *sharedEntry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.young[key]; entry != nil {
		return entry
	}
	if entry := s.old[key]; entry != nil {
		return entry
	}
	if s.young == nil {
		s.young = map[linesKey]*sharedEntry{}
	}
	entry := new(sharedEntry)
	s.young[key] = entry
	return entry
}

func (s *sharedLines) charge(bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += bytes
	if s.size > s.budget/2 {
		s.old, s.young, s.size = s.young, nil, 0
	}
}

func (s *sharedLines) join() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers++
}

// leave frees everything after the last follower.
func (s *sharedLines) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers--
	if s.followers == 0 {
		s.old, s.young, s.size = nil, nil, 0
	}
}
