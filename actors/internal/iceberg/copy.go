package iceberg

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

const (
	// A copy is made in memory, of about copyBytes of rows at most.
	copyBytes = 64 << 20
	// The copies that follow a trim double in size from firstCopyBytes, so the next trim has little to write again.
	firstCopyBytes = 1 << 20
)

var errUnreadable = errors.New("the rows cannot be copied")

// copier writes rows of any version as Parquet files that have exactly a table's columns.
type copier struct {
	*draft
	columns *catalog.Version
	layout  *segment.Layout
	stored  []messages.Column
	recast  []*messages.Type // for each stored column, its type in the copy, or nil if that is the same

	open        *segment.Writer
	span        timeline.Span // of the open file
	size, limit int
	finished    []piece
}

// copy uploads copies of the rows of a span, if it has any.
func (d *draft) copy(ctx context.Context, span timeline.Span) ([]piece, error) {
	set := d.relation.Extents()
	if rowsIn(set, span) == 0 {
		return nil, nil
	}
	c, err := d.newCopier(span.From)
	if err != nil {
		return nil, err
	}
	err = set.Each(span, func(run *extent.Run) error {
		if err := c.add(run); err != nil || c.size < c.limit {
			return cmp.Or(err, ctx.Err())
		}
		if err := c.upload(ctx); err != nil {
			return err
		}
		return d.storeProgress(ctx)
	})
	if err == nil && c.open != nil {
		err = c.upload(ctx)
	}
	if errors.Is(err, messages.ErrCorrupt) {
		err = errors.Join(errUnreadable, err)
	}
	return c.finished, err
}

func (d *draft) newCopier(from uint64) (*copier, error) {
	v := d.relation.Version()
	own := v.Layout(false)
	c := &copier{
		draft: d, columns: v, stored: v.Stored.Columns(), span: timeline.Span{From: from}, limit: copyBytes,
		layout: &segment.Layout{FieldIDs: slices.Clone(own.FieldIDs), PartIDs: own.PartIDs},
		recast: make([]*messages.Type, v.Stored.Len()),
	}
	if from > 1 && from == d.relation.First() {
		c.limit = firstCopyBytes
	}
	columns := slices.Clone(c.stored)
	for i, column := range columns {
		if has(column.Type, messages.KindUBigInt) {
			columns[i].Type = signed(column.Type)
			c.recast[i] = &columns[i].Type
		}
	}
	for _, f := range systemFields(v) {
		columns = append(columns, messages.Column{Name: f.Name, Type: f.Type, NotNull: true})
		c.layout.FieldIDs = append(c.layout.FieldIDs, f.ID)
	}
	var err error
	c.layout.Schema, err = messages.NewSchema(columns...)
	return c, err
}

func (c *copier) add(run *extent.Run) error {
	run = run.Identified()
	data := make([]byte, 0, 2*len(run.Rows.Bytes()))
	for i := range run.Rows.Len() {
		data = c.appendStored(data, c.conformed(run, i))
		if run.IDs != nil {
			data = codec.AppendCell(data, run.IDs[i][:])
		}
		commit := run.CommitOf(run.Seq(i))
		for _, n := range [...]uint64{run.Seq(i), commit.Last, uint64(commit.Time)} {
			var cell [8]byte
			binary.LittleEndian.PutUint64(cell[:], n)
			data = codec.AppendCell(data, cell[:])
		}
	}
	batch, err := messages.NewBatch(c.layout.Schema, data)
	if err != nil {
		return err
	}
	if c.open == nil {
		c.open = segment.NewWriter(nil, "", c.layout, segment.Sizes{}, c.relation.Name)
	}
	c.span.Through = run.Last()
	c.size += len(data)
	return c.open.Write(segment.Rows{Batch: batch})
}

// conformed returns one of a run's rows or changes as the current version would store it.
func (c *copier) conformed(run *extent.Run, i int) []byte {
	v := c.columns
	if run.Version.Number == v.Number {
		return rows.Encoded(run.Rows, i)
	}
	if !run.HasChanges() {
		return v.Conform(rows.Encoded(run.Rows, i), run.Version)
	}
	op, row, old := run.Change(i)
	if old != nil {
		old = v.Conform(old, run.Version)
	}
	change := catalog.AppendChange(nil, op, v.Conform(row, run.Version), old)
	if v.Keyless {
		change = catalog.AppendEnded(change, run.Version.Ended(run.Rows, i))
	}
	return change
}

func (c *copier) appendStored(dst, row []byte) []byte {
	for i, to := range c.recast {
		var cell []byte
		cell, row = codec.NextCell(row)
		if to != nil {
			cell, _ = codec.Recast(nil, to, &c.stored[i].Type, cell) // the decimal holds every value
		}
		dst = codec.AppendCell(dst, cell)
	}
	return dst
}

func (c *copier) upload(ctx context.Context) error {
	data, bounds, err := c.open.Encoded()
	if err != nil {
		return err
	}
	key := c.copyKey(copyName{snapshot: c.id, Span: c.span, version: c.columns.Number, full: c.size >= c.limit})
	if err := c.put(ctx, key, data); err != nil {
		return err
	}
	stamps := bounds[len(bounds)-3:]
	file := newDataFile(c.url(key), int64(c.open.Len()), int64(len(data)), c.columns, bounds, stamps)
	c.finished = append(c.finished, piece{Span: c.span, file: file})
	c.attempts.copies = append(c.attempts.copies, file)
	c.open, c.size, c.limit, c.span.From = nil, 0, min(2*c.limit, copyBytes), c.span.Through+1
	return nil
}
