package catalog

import (
	"encoding/json"
	"time"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// ColumnID names a column for the life of a generation. None is reused, so a column
// that takes a dropped one's name has none of its values.
type ColumnID int32

// The system columns have negative ids.
const (
	SeqColumn ColumnID = -1 - iota
	CommitColumn
	TimeColumn
	IDColumn
)

// Column is a column with its id.
type Column struct {
	ID ColumnID `json:"id"`
	messages.Column
	// Fill is the cell that rows from before the column was added have for it, or nil for NULL.
	Fill []byte `json:"fill,omitzero"`

	earlier []messages.Type // those that it has been widened from, oldest first; set in a [Version]
}

var systemColumns = []Column{
	systemColumn(SeqColumn, messages.SeqColumn, messages.Type{Kind: messages.KindBigInt}),
	systemColumn(CommitColumn, messages.CommitColumn, messages.Type{Kind: messages.KindBigInt}),
	systemColumn(TimeColumn, messages.TimeColumn, messages.Type{Kind: messages.KindTimestampTZ}),
	systemColumn(IDColumn, messages.IDColumn, messages.Type{Kind: messages.KindBytes, Size: 16}),
}

func systemColumn(id ColumnID, name string, t messages.Type) Column {
	return Column{ID: id, Column: messages.Column{Name: name, Type: t, NotNull: true}}
}

// Record is what is stored of a relation, as JSON.
type Record struct {
	Name       string                `json:"name"`
	Kind       messages.RelationKind `json:"kind"`
	Key        []string              `json:"key,omitempty"`
	Identity   []string              `json:"identity,omitempty"`
	PrimaryKey []string              `json:"primary_key,omitempty"`
	Axis       string                `json:"axis,omitempty"`
	History    []VersionRecord       `json:"versions"`         // the keys above have the names of the last
	Former     []FormerName          `json:"former,omitempty"` // oldest first

	Derived *Derivation `json:"derived,omitempty"`
	Indexes []Index     `json:"indexes,omitempty"` // among them those of unique constraints
	Checks  []Check     `json:"checks,omitempty"`
	// Uniques counts the unique constraints that it has ever had.
	Uniques uint64 `json:"uniques,omitempty"`
	// Hidden is set for the table of a view's groups, which has no name that users can give.
	Hidden bool `json:"hidden,omitempty"`

	Retired   bool           `json:"retired,omitempty"`
	Retention time.Duration  `json:"retention,omitempty"`
	Owner     messages.Owner `json:"owner,omitempty"`

	RetentionBytes int64    `json:"retention_bytes,omitempty"`
	Recovery       Recovery `json:"recovery,omitzero"`

	// Trimmed is the last commit that is no longer held. The rows up to Reclaimed, which
	// is never after it, are no longer stored either.
	Trimmed   timeline.Stamp `json:"trimmed,omitzero"`
	Reclaimed uint64         `json:"reclaimed,omitempty"`
	// Forced is the last row of a trim with FORCE. Keys up to there lose their last numbers if no file can give them.
	Forced uint64 `json:"forced,omitempty"`
	// Cleared is the number of a version. Files may have lost the values of the columns that were dropped by then.
	Cleared int `json:"cleared,omitempty"`

	// Erased is the sequence number of its last erasure. No listed file has the rows of those up to Purged, and no
	// file at all has the rows of those up to Wiped.
	Erased uint64 `json:"erased,omitempty"`
	Purged uint64 `json:"purged,omitempty"`
	Wiped  uint64 `json:"wiped,omitempty"`
	// ErasedRows counts the rows of all its erasures.
	ErasedRows uint64 `json:"erased_rows,omitempty"`
	// Losses has the numbers of those erasures that a salvage made, whose holes stand for rows that it did not find.
	Losses []uint64 `json:"losses,omitempty"`
	// FirstEpoch, unless it is 0, is the id of the epoch of a salvage that lost some of its history. Cursors from
	// earlier epochs are refused.
	FirstEpoch uint64 `json:"first_epoch,omitempty"`
}

// VersionRecord is what is stored of a [Version].
type VersionRecord struct {
	Since   timeline.Stamp `json:"since"`
	Columns []Column       `json:"columns"`
}

// NewRecord returns the record of a relation that is created at a moment.
func NewRecord(d messages.Definition, created timeline.Moment) Record {
	columns := make([]Column, len(d.Columns))
	for i, c := range d.Columns {
		columns[i] = Column{ID: ColumnID(i + 1), Column: c}
	}
	record := Record{
		Name: d.Name, Kind: d.Kind, Key: d.Key, Identity: d.Identity, PrimaryKey: d.PrimaryKey, Axis: d.Axis,
		History: []VersionRecord{{Since: timeline.Stamp{Time: created}, Columns: columns}},
	}
	record.addConstraints(d.Constraints)
	return record
}

// Encode returns the record as it is stored.
func (r *Record) Encode() []byte {
	encoded, _ := json.Marshal(r) // it has no type that can fail
	return encoded
}

// Decode returns the entry that a stored record stands for.
func Decode(generation uint64, encoded []byte) (*Entry, error) {
	var record Record
	if err := json.Unmarshal(encoded, &record); err != nil {
		return nil, err
	}
	return NewEntry(generation, record)
}
