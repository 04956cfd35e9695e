package compact

import (
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// checkpointTask returns where a checkpoint should be made: at what is trimmed, so that
// changes can be freed, or at the head once those since the last far outnumber the rows.
func checkpointTask(t table.Table, sizes extent.Sizes, thorough bool) (Task, bool) {
	if !t.HasRows() {
		return Task{}, false
	}
	at := func(seq uint64) Task { return Task{Kind: Checkpoint, Span: timeline.Span{Through: seq}} }
	base := t.CheckpointAt(t.Trimmed.Last)
	if freed := t.Trimmed.Last - base.Seq; freed > 0 && (thorough || freed >= uint64(base.Rows)) {
		return at(t.Trimmed.Last), true
	}
	rows, known := t.MostRows()
	if !known && (!thorough || t.Kind == messages.AttributeTable) {
		return Task{}, false // only reading the table could tell, as the job of a thorough task does
	}
	return at(t.Head.Last), repaysCheckpoint(t.Set, t.Head.Last, rows, sizes)
}

// groupsShare is the part of a full tail at which a view's groups get a checkpoint. That frees their
// changes, which then need no sealing.
const groupsShare = 8

func repaysCheckpoint(set *extent.Set, seq uint64, rows int, sizes extent.Sizes) bool {
	fewestChanges := sizes.CheckpointRows
	if set.Hidden && set.TailWeight >= sizes.SealBytes/groupsShare {
		fewestChanges = 1
	}
	return seq-set.CheckpointAt(seq).Seq >= uint64(max(fewestChanges, 2*rows))
}

// checkpointer writes a checkpoint, in the order of the rows' keys.
type checkpointer struct {
	table   table.Table
	sizes   extent.Sizes
	op      op.AddCheckpoint
	writer  *extent.Writer
	rows    *table.Rows // nil until they have been worked out
	nextKey string
}

func newCheckpointer(t table.Table, seq uint64, sizes extent.Sizes) *checkpointer {
	v := t.VersionOf(seq)
	record := extent.CheckpointRecord{Seq: seq, VersionNumber: v.Number, Erased: t.Erased, Cleared: clearing(t.Set, v)}
	return &checkpointer{
		table: t, sizes: sizes, writer: t.NewUnstampedWriter(v.Checkpoint(), sizes),
		op: op.AddCheckpoint{Generation: t.Generation(), Head: t.Head, Checkpoint: record},
	}
}

func (c *checkpointer) Step() (op.Op, error) {
	record := &c.op.Checkpoint
	switch {
	case c.rows == nil:
		return c.begin()
	case record.Rows < c.rows.Len():
		return nil, c.writeSome()
	}
	if err := c.writer.Cut(); err != nil {
		return nil, err
	}
	record.Files = c.writer.Finished
	return &c.op, nil
}

func (c *checkpointer) begin() (op.Op, error) {
	seq := c.op.Checkpoint.Seq
	if existing := c.table.CheckpointAt(seq); existing.Seq == seq { // it has erased rows or dropped columns
		var err error
		c.rows, err = c.table.Restore(existing)
		return nil, err
	}
	rows, err := c.table.RowsAt(seq)
	if err != nil {
		return nil, err
	}
	if seq > c.table.Trimmed.Last && !repaysCheckpoint(c.table.Set, seq, rows.Len(), c.sizes) {
		return &op.AddCheckpoint{Generation: c.op.Generation}, nil // that of the empty table, which changes nothing
	}
	c.rows = rows
	return nil, nil
}

func (c *checkpointer) writeSome() error {
	record := &c.op.Checkpoint
	v, first := c.table.Versions()[record.VersionNumber], uint64(record.Rows)+1
	var data []byte
	c.rows.Ascend(c.nextKey, func(key string, row table.Row) bool {
		c.nextKey = key
		if len(data) >= c.sizes.StepBytes() {
			return false
		}
		data = row.AppendCheckpointed(data, v)
		record.Rows++
		return true
	})
	if record.Cleared > 0 {
		data = v.Clear(catalog.TrustedBatch(c.writer.Version.Schema, data), c.table.Version()).Bytes()
	}
	return addEncoded(c.writer, first, data)
}

func (c *checkpointer) Discard() { c.writer.Discard() }
