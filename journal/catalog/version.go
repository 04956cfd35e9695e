package catalog

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Version is the columns that a relation has for a stretch of its history. It is immutable.
type Version struct {
	Number int // from 0
	// Since has the relation's last sequence number before this version, and the moment that it began.
	Since    timeline.Stamp
	Schema   *messages.Schema
	IDs      []ColumnID    // of Schema's columns
	Key      *keys.Columns // the routing key; nil if there is none
	Identity *keys.Columns // nil if there is none

	// Stored is the columns of its runs and segments. Those of a table or a view have two more: see [AppendChange].
	Stored  *messages.Schema
	Indexes []IndexKind // that each of its segments has

	// These are set for a relation with current rows.
	RowKey       *keys.Columns // nil if its rows may repeat: it is a view, or is Keyless
	Keyless      bool          // it is a table with no primary key
	KeyPositions []int         // of the routing key
	rowKeyOnly   *Version
	checkpoint   func() *Version

	columns   []Column // of Schema
	widened   bool     // one of those has had another type
	ofView    bool
	layouts   func() *layouts
	numbering func() *numbering
}

// Position returns where a column is in the version's rows, or -1.
func (v *Version) Position(id ColumnID) int { return slices.Index(v.IDs, id) }

// Column returns the column at a position.
func (v *Version) Column(position int) Column { return v.columns[position] }

// Columns returns them all. The slice is shared.
func (v *Version) Columns() []Column { return v.columns }

// Input returns the version whose columns a write's rows have: for a delete, only the row key's. In a table with
// no primary key those of the routing key stand in, if it has one, as a row is found by them and its sequence number.
func (v *Version) Input(action messages.Action) *Version {
	if action == messages.DeleteRows && v.rowKeyOnly != nil {
		return v.rowKeyOnly
	}
	return v
}

// Checkpoint returns the version of a checkpoint's rows: each is followed by its number, commit and time.
func (v *Version) Checkpoint() *Version { return v.checkpoint() }

// Digest returns the digest of rows of this version that follow others with the digest before (0 for none).
// It covers only the cells that are not NULL, by column id, so a write repeated across a migration still matches.
func (v *Version) Digest(before uint64, rows *messages.Batch) uint64 {
	cells, encoded := make([][]byte, len(v.IDs)), make([]byte, 0, 256)
	for row := range rows.Len() {
		rows.Cells(row, cells)
		encoded = binary.LittleEndian.AppendUint64(encoded[:0], before)
		for i, cell := range cells {
			if cell != nil {
				if v.widened {
					cell = v.columns[i].Canonical(cell)
				}
				encoded = fields.Append(encoded, uint64(v.IDs[i]), uint64(len(cell)))
				encoded = append(encoded, cell...)
			}
		}
		before = xxh3.Hash(encoded)
	}
	return before
}

// DigestNulls is Digest for the cells that are given as NULL, and not left out. Only a write that replaces
// rows tells those apart.
func (v *Version) DigestNulls(before uint64, batch *messages.Batch) uint64 {
	cells, encoded := make([][]byte, len(v.IDs)), make([]byte, 0, 64)
	for row := range batch.Len() {
		batch.Cells(row, cells)
		encoded = binary.LittleEndian.AppendUint64(encoded[:0], before)
		for i, cell := range cells {
			if cell == nil && !rows.IsAbsent(batch, row, i) {
				encoded = fields.Append(encoded, uint64(v.IDs[i]))
			}
		}
		before = xxh3.Hash(encoded)
	}
	return before
}

func (e *Entry) newVersion(number int, stored VersionRecord) (*Version, error) {
	v := &Version{Number: number, Since: stored.Since, ofView: e.Kind == messages.View}
	columns := make([]messages.Column, len(stored.Columns))
	for i, c := range stored.Columns {
		columns[i] = c.Column
		c.earlier = e.earlierTypes(number, c)
		v.IDs, v.columns, v.widened = append(v.IDs, c.ID), append(v.columns, c), v.widened || c.Widenings() > 0
	}
	var err error
	if v.Schema, err = messages.NewSchema(columns...); err != nil {
		return nil, err
	}
	v.Stored = v.Schema
	v.setNumbering(e.versions[:number])
	v.setLayouts(e.Identity)
	if err := v.setKeys(e); err != nil {
		return nil, err
	}
	if e.HasRows() {
		err = v.setCurrentRows(e)
	}
	return v, err
}

// earlierTypes returns those that a column of a new version has been widened from.
func (e *Entry) earlierTypes(version int, c Column) []messages.Type {
	if version == 0 {
		return nil
	}
	previous := e.versions[version-1]
	position := previous.Position(c.ID)
	if position < 0 {
		return nil
	}
	before := previous.columns[position]
	if before.Type.Equal(c.Type) {
		return before.earlier
	}
	return append(slices.Clip(before.earlier), before.Type)
}

func (v *Version) setKeys(e *Entry) (err error) {
	if len(e.Identity) > 0 {
		if v.Identity, err = keys.NewColumns(v.Schema, e.Identity); err != nil {
			return err
		}
		v.Indexes = append(v.Indexes, ByIdentity)
	}
	key := e.RoutingKey()
	if len(key) == 0 {
		return nil
	}
	if e.KeyIndex() == ByKey {
		v.Indexes = append(v.Indexes, ByKey)
	}
	for _, name := range key {
		v.KeyPositions = append(v.KeyPositions, v.Schema.Index(name))
	}
	if e.Kind != messages.View {
		v.Key, err = keys.NewColumns(v.Schema, key)
		return err
	}
	earlier := make([][]messages.Type, len(key))
	for i, name := range key {
		if position := v.Schema.Index(name); position >= 0 {
			earlier[i] = v.columns[position].earlier
		}
	}
	v.Key, err = keys.NewNullableColumns(v.Schema, key, earlier...)
	return err
}

func (v *Version) setCurrentRows(e *Entry) (err error) {
	v.Keyless = e.Kind == messages.Table && len(e.PrimaryKey) == 0
	v.checkpoint = sync.OnceValue(v.newCheckpointVersion)
	if e.Kind != messages.AttributeTable { // which stores its observations as they came
		outsidePrimaryKey := func(name string) bool { return !slices.Contains(e.PrimaryKey, name) }
		keyCanChange := slices.ContainsFunc(e.Key, outsidePrimaryKey)
		if keyCanChange {
			v.Indexes = append(v.Indexes, ByOldKey)
		}
		if v.Stored, err = changeSchema(v.Schema, v.Keyless); err != nil {
			return err
		}
	}
	switch {
	case e.Kind == messages.View, v.Keyless && v.Key == nil:
	case v.Keyless:
		v.rowKeyOnly, err = v.only(e.Key)
	default:
		err = v.setRowKey(e.RowKey())
	}
	return err
}

func (v *Version) setRowKey(names []string) (err error) {
	if v.RowKey, err = keys.NewColumns(v.Schema, names); err != nil {
		return err
	}
	v.rowKeyOnly, err = v.only(names)
	return err
}

// only returns a version that has nothing but the columns of a key.
func (v *Version) only(names []string) (_ *Version, err error) {
	only := &Version{Number: v.Number}
	var columns []messages.Column
	for _, name := range names {
		c := v.Column(v.Schema.Index(name))
		c.Default = "" // a key that finds a row is always given
		columns = append(columns, c.Column)
		only.IDs, only.columns = append(only.IDs, c.ID), append(only.columns, c)
	}
	if only.Schema, err = messages.NewSchema(columns...); err != nil {
		return nil, err
	}
	only.RowKey, err = keys.NewColumns(only.Schema, names)
	return only, err
}

func (v *Version) newCheckpointVersion() *Version {
	columns := v.Schema.Columns()
	for _, c := range systemColumns {
		if c.ID != IDColumn {
			columns = append(columns, c.Column)
		}
	}
	schema, _ := messages.NewSchema(columns...) // each was in a schema before
	checkpoint := &Version{
		Number: v.Number, Schema: schema, Stored: schema, IDs: v.IDs, columns: v.columns, ofView: v.ofView,
		numbering: unnumbered,
	}
	checkpoint.setLayouts(nil)
	return checkpoint
}

// TrustedBatch returns rows whose bytes came from batches with the same columns, and so were checked before.
func TrustedBatch(schema *messages.Schema, data []byte) *messages.Batch {
	rows, err := messages.NewBatch(schema, data)
	if err != nil {
		panic("catalog: rows that were checked are malformed: " + err.Error())
	}
	return rows
}
