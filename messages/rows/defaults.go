package rows

import (
	"crypto/sha256"
	"encoding/binary"
	"reflect"
	"slices"
	"time"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

// A builder only notes that a column with a default is absent, and takes its NULL even if the column is NOT NULL.
// The store gives it its value, since only the store has the time, and must first see the rows as they were sent.

// Filler gives the absent columns of one write's rows their defaults.
type Filler struct {
	Now    time.Time
	Seed   [32]byte // secret, and another for each write
	Limits Limits
	uuids  uint64 // made so far
}

// HasDefaults reports whether any of a schema's columns has a default.
func HasDefaults(s *schema.Schema) bool { return schema.LayoutOf(s).HasDefaults }

// Fill returns rows in which each absent column has its default, or NULL if it has none, whatever it had before.
// The columns still count as absent.
func (f *Filler) Fill(b *Batch) (*Batch, error) {
	if len(b.absent) == 0 {
		return b, nil
	}
	defaults, err := f.sharedValues(b.layout())
	if err != nil {
		return nil, err
	}
	filled := NewBuilder(b.schema, f.Limits)
	filled.Grow(b.Len(), len(b.Bytes())+16*b.Len())
	for row := range b.Len() {
		rest := Encoded(b, row)
		for i := range defaults {
			var cell []byte
			cell, rest = codec.NextCell(rest)
			if IsAbsent(b, row, i) {
				if cell, err = f.value(&b.layout().Columns[i], defaults[i]); err != nil {
					return nil, filled.refuse(i, err)
				}
			}
			filled.w.Data = codec.AppendCell(filled.w.Data, cell)
		}
		if err := filled.endRow(); err != nil {
			return nil, err
		}
	}
	filled.absent = b.absent
	return filled.Batch(), nil
}

// sharedValues returns the defaults, with the time worked out once for all rows.
func (f *Filler) sharedValues(layout *schema.Layout) ([]schema.Default, error) {
	defaults, err := layout.Defaults()
	if err != nil {
		return nil, err
	}
	defaults = slices.Clone(defaults)
	for i, d := range defaults {
		if d.Generated() && !d.IsUUID() {
			defaults[i].Source = schema.Constant
			if defaults[i].Cell, err = d.Value(layout.Columns[i].Type, f.Now, [16]byte{}); err != nil {
				return nil, fault.Locate(err, 0, layout.Columns[i].Name)
			}
		}
	}
	return defaults, nil
}

func (f *Filler) value(c *schema.Column, d schema.Default) ([]byte, error) {
	switch {
	case d.IsUUID():
		f.uuids++
		var input [len(f.Seed) + 8]byte
		binary.LittleEndian.PutUint64(input[copy(input[:], f.Seed[:]):], f.uuids)
		random := sha256.Sum256(input[:])
		return d.Value(c.Type, f.Now, [16]byte(random[:]))
	case d.Cell == nil && c.NotNull:
		return nil, schema.ErrMissing()
	}
	return d.Cell, nil
}

// MostFilled returns about the most bytes by which a row grows when it is filled.
func MostFilled(s *schema.Schema) (bytes int) {
	const longestGenerated = 36
	defaults, _ := schema.LayoutOf(s).Defaults() // filling reports an error
	for _, d := range defaults {
		bytes += len(d.Cell)
		if d.Generated() {
			bytes += longestGenerated
		}
	}
	return bytes
}

// WithoutAbsent returns a batch's rows, with no column counted as absent.
func WithoutAbsent(b *Batch) *Batch {
	if len(b.absent) == 0 {
		return b
	}
	whole := *b
	whole.absent = nil
	return &whole
}

// awaitsDefault reports whether a column of the row in progress has been marked as absent, and has a default.
func (b *Builder) awaitsDefault(column int) bool {
	return b.layout().Columns[column].Default != "" && hasBit(b.absent, b.schema.Len(), b.Len(), column)
}

// takesAbsentOf reports whether the builder can take the absent columns of rows whose schema equals its own.
func (b *Builder) takesAbsentOf(rows *Batch) bool {
	if len(rows.absent) == 0 || rows.schema == b.schema || !rows.layout().HasDefaults {
		return true
	}
	return slices.EqualFunc(rows.layout().Columns, b.layout().Columns, func(given, own schema.Column) bool {
		return schema.Required(given) || !schema.Required(own)
	})
}

// NewPartialBatch is [NewBatch] and [WithAbsent], for rows that are yet to be given their defaults.
func NewPartialBatch(s *schema.Schema, data, bitmap []byte) (*Batch, error) {
	layout := schema.LayoutOf(s)
	if len(bitmap) == 0 || !layout.HasDefaults {
		b, err := NewBatch(s, data)
		if err != nil {
			return nil, err
		}
		return WithAbsent(b, bitmap)
	}
	b, err := NewPartialBatch(nullableIfDefault(s), data, bitmap)
	if err != nil {
		return nil, err
	}
	b.schema = s
	cells := make([][]byte, s.Len())
	for row := range b.Len() {
		b.Cells(row, cells)
		for i, cell := range cells {
			if cell == nil && layout.Columns[i].NotNull && !IsAbsent(b, row, i) {
				return nil, fault.Locate(errNull(), row+1, layout.Columns[i].Name)
			}
		}
	}
	return b, nil
}

type nullableKey struct{}

// nullableIfDefault returns a schema with no defaults, in which the columns that had one are nullable.
func nullableIfDefault(s *schema.Schema) *schema.Schema {
	cache := &schema.LayoutOf(s).Cache
	if cached, ok := cache.Load(nullableKey{}); ok {
		return cached.(*schema.Schema)
	}
	columns := s.Columns()
	for i, c := range columns {
		columns[i] = schema.Column{Name: c.Name, Type: c.Type, NotNull: schema.Required(c)}
	}
	nullable, _ := schema.New(columns...) // they were in a schema before
	cache.Store(nullableKey{}, nullable)
	return nullable
}

// leavesOut reports whether a value of a field that is tagged default= asks for the default. One that would be NULL
// does. So does a zero, if the default is generated: otherwise false, 0 and "" are values like any other.
func leavesOut(f *codec.GoField, v reflect.Value) bool {
	return !v.IsValid() || v.IsZero() && (codec.CanBeNull(f.GoType) || schema.IsGenerated(f.Default))
}
