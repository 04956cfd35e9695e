package extent

import (
	"encoding/json"
	"errors"
	"sort"

	"github.com/leatdb/leat/journal/catalog"
)

// CheckpointRecord is what is stored of a checkpoint, as JSON.
type CheckpointRecord struct {
	Seq           uint64          `json:"seq"`
	VersionNumber int             `json:"version"`
	Rows          int             `json:"rows"`
	Files         []SegmentRecord `json:"files"`
	Cleared       int             `json:"cleared,omitempty"` // as in a [SegmentRecord]
	// Erased is the relation's last erasure when it was begun. It has no row of any up to that.
	Erased uint64 `json:"erased,omitempty"`
}

// Encode returns the record as it is stored.
func (r *CheckpointRecord) Encode() []byte {
	encoded, _ := json.Marshal(r) // it has no type that can fail
	return encoded
}

// Check refuses a record that cannot be of a relation.
func (r *CheckpointRecord) Check(e *catalog.Entry) error {
	if !e.HasRows() || r.VersionNumber < 0 || r.VersionNumber >= len(e.Versions()) {
		return errors.New("its version cannot be")
	}
	return nil
}

// Checkpoint is a table's current rows after some commit, in files. A table keeps the last one that is not
// after what is trimmed, and all since, so that any point of its history costs about the rows that it had then.
type Checkpoint struct {
	CheckpointRecord
	Segments []*Segment
}

// CheckpointAt returns the last checkpoint that is not after a sequence number, or that of the empty table.
func (s *Set) CheckpointAt(seq uint64) *Checkpoint {
	if i := s.checkpointsThrough(seq); i > 0 {
		return s.Checkpoints[i-1]
	}
	return new(Checkpoint)
}

func (s *Set) checkpointsThrough(seq uint64) int {
	return sort.Search(len(s.Checkpoints), func(i int) bool { return s.Checkpoints[i].Seq > seq })
}

// Reclaimable returns the last row that nothing needs. A table needs its changes since a checkpoint, trimmed or not.
func (s *Set) Reclaimable() uint64 {
	if s.HasRows() {
		return s.CheckpointAt(s.Trimmed.Last).Seq
	}
	return s.Trimmed.Last
}
