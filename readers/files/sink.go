package files

import (
	"errors"
	"math"

	"github.com/leatdb/leat/messages"
)

// chunkBytes is about how much is yielded at a time.
const chunkBytes = 4 << 20

// chunksAhead covers the time that the store takes to write what it has gathered.
const chunksAhead = 8

var errStopped = errors.New("the consumer wants no more rows")

// sink gathers rows into chunks, and passes each on.
type sink struct {
	*messages.Builder
	emit func(*messages.Batch) bool
	// found, if set, surveys the rows of texts as they are loaded.
	found *survey
}

func newSink(schema *messages.Schema, limits messages.Limits, emit func(*messages.Batch) bool) *sink {
	limits.Commit = math.MaxInt64 // a chunk is not a commit
	return &sink{Builder: messages.NewBuilder(schema, limits), emit: emit}
}

// add takes the row that a pass over a text is at.
func (s *sink) add(r rows) error {
	if err := r.add(s.Builder); err != nil {
		return err
	}
	return s.spill()
}

// spill passes the rows on if there are enough of them.
func (s *sink) spill() error {
	if s.Size() < chunkBytes {
		return nil
	}
	rows := s.Len()
	err := s.flush()
	s.Grow(rows+rows/8, chunkBytes+chunkBytes/16)
	return err
}

func (s *sink) flush() error {
	if s.Len() == 0 || s.pass(s.Batch()) {
		return nil
	}
	return errStopped
}

// pass emits a batch, in parts if a run of large rows has taken it far past a chunk.
func (s *sink) pass(b *messages.Batch) bool {
	if n := b.Len(); n > 1 && len(b.Bytes()) > 2*chunkBytes {
		return s.pass(b.Slice(0, n/2)) && s.pass(b.Slice(n/2, n))
	}
	return s.emit(b)
}
