package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// checkpoint is a state in files: each current row, with its number, commit and time. Its
// record is JSON. A table keeps the last one that is not after what is trimmed, and all since,
// so that any point of its history costs about its rows then. Nothing before the first is needed.
type checkpoint struct {
	Seq     uint64         `json:"seq"`
	Columns int            `json:"version"`
	Rows    int            `json:"rows"`
	Files   []segmentEntry `json:"files"`

	segments []*Segment
}

func checkpointKey(generation, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(stateKey(checkpointRecord, generation), seq)
}

func (c *checkpoint) encode() []byte {
	value, _ := json.Marshal(c) // it has no type that can fail
	return value
}

func (r *Relation) decodeCheckpoint(value []byte) (*checkpoint, error) {
	c := new(checkpoint)
	if err := json.Unmarshal(value, c); err != nil {
		return nil, err
	}
	if !r.HasRows() || c.Columns < 0 || c.Columns >= len(r.versions) {
		return nil, errors.New("its version cannot be")
	}
	for _, e := range c.Files {
		c.segments, r.bytes = append(c.segments, r.shelf.open(e, r.versions[c.Columns].placed(), 0)), r.bytes+e.File.Bytes
	}
	return c, nil
}

// newPlaced returns the version of a checkpoint's rows.
func (v *Version) newPlaced() *Version {
	columns := v.storable.Columns()
	for _, name := range []string{messages.SeqColumn, messages.CommitColumn, messages.TimeColumn} {
		columns = append(columns, systemColumns[name].Column)
	}
	schema, _ := messages.NewSchema(columns...) // each was in a schema before
	placed := &Version{Number: v.Number, Schema: schema, stored: schema, ids: v.ids}
	placed.setLayouts(nil)
	return placed
}

// checkpointAt returns the last checkpoint that is not after a sequence number, or the empty table.
func (r *Relation) checkpointAt(seq uint64) *checkpoint {
	if i := sort.Search(len(r.checkpoints), func(i int) bool { return r.checkpoints[i].Seq > seq }); i > 0 {
		return r.checkpoints[i-1]
	}
	return new(checkpoint)
}

// reclaimable returns the last row that nothing needs.
func (r *Relation) reclaimable() uint64 {
	if r.HasRows() {
		return r.checkpointAt(r.Trimmed.Last).Seq
	}
	return r.Trimmed.Last
}

// checkpointDue returns where a checkpoint should be made: at what is trimmed, so that
// changes can be freed, or at the head once those since the last far outnumber the rows.
func (r *Relation) checkpointDue(sizes Sizes, thorough bool) (uint64, bool) {
	if !r.HasRows() {
		return 0, false
	}
	if base := r.checkpointAt(r.Trimmed.Last); base.Seq < r.Trimmed.Last && (thorough || r.Trimmed.Last-base.Seq >= uint64(base.Rows)) {
		return r.Trimmed.Last, true
	}
	if known := cmp.Or(r.state, r.states.last.Load()); known != nil {
		return r.head.Last, r.repaysCheckpoint(r.head.Last, known.rows.Len()+int(r.head.Last-min(known.seq, r.head.Last)), sizes)
	}
	// Only reading can tell, which the job does. The state is known after that.
	return r.head.Last, thorough && r.Kind != messages.AttributeTable && r.repaysCheckpoint(r.head.Last, 0, sizes)
}

// groupsShare is the part of a full tail at which a view's groups get a checkpoint. That frees their
// changes, which then need no sealing.
const groupsShare = 8

func (r *Relation) repaysCheckpoint(seq uint64, rows int, sizes Sizes) bool {
	least := sizes.CheckpointRows
	if r.Hidden && r.tailWeight >= sizes.SealBytes/groupsShare {
		least = 1
	}
	return seq-r.checkpointAt(seq).Seq >= uint64(max(least, 2*rows))
}

func (r *Relation) restore(c *checkpoint) (*State, error) {
	s, v := newState(), r.versions[c.Columns]
	s.seq = c.Seq
	n, commits := v.Schema.Len(), map[uint64]*Stamp{}
	cells := make([][]byte, n+3)
	for _, in := range c.segments {
		err := in.each(func(run *Run) error {
			for i := range run.Rows.Len() {
				run.Rows.Cells(i, cells)
				row, last := run.Rows.EncodedRow(i), binary.LittleEndian.Uint64(cells[n+1])
				if commits[last] == nil {
					commits[last] = &Stamp{Last: last, Time: Moment(binary.LittleEndian.Uint64(cells[n+2]))}
				}
				const placeBytes = 3 * 9 // three framed numbers
				current := currentRow{data: bytes.Clone(row[:len(row)-placeBytes]), version: v, seq: binary.LittleEndian.Uint64(cells[n]), commit: commits[last]}
				if v.rowKey == nil {
					s.rows.Load(v.viewKey(current.data, current.seq), current)
				} else {
					s.rows.Load(string(v.rowKey.AppendRow(nil, run.Rows, i)), current)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// checkpointer is the job that writes a checkpoint, in order of the rows' keys.
type checkpointer struct {
	relation *Relation
	op       addCheckpoint
	stage    *stage
	state    *State
	from     string // the key to go on from
}

func (r *Relation) newCheckpointer(seq uint64, sizes Sizes) *checkpointer {
	v := r.VersionOf(seq)
	return &checkpointer{
		relation: r, stage: r.newStage(sizes, v.placed(), true),
		op: addCheckpoint{generation: r.generation, head: r.head, checkpoint: checkpoint{Seq: seq, Columns: v.Number}},
	}
}

func (c *checkpointer) Step() (op Op, err error) {
	if c.state == nil {
		c.state, err = c.relation.StateAt(c.op.Seq)
		if err == nil && c.op.Seq > c.relation.Trimmed.Last && !c.relation.repaysCheckpoint(c.op.Seq, c.state.rows.Len(), c.stage.sizes) {
			return &addCheckpoint{generation: c.op.generation}, nil // of the empty table, which changes nothing
		}
		return nil, err
	}
	if c.op.Rows == c.state.rows.Len() {
		if err := c.stage.cut(); err != nil {
			return nil, err
		}
		c.op.Files = c.stage.finished
		return &c.op, nil
	}
	var data []byte
	v, first := c.relation.versions[c.op.Columns], uint64(c.op.Rows)+1
	c.state.rows.Ascend(c.from, func(key string, row currentRow) bool {
		if c.from = key; len(data) >= c.stage.sizes.StepBytes() {
			return false
		}
		data, c.op.Rows = append(data, row.as(v)...), c.op.Rows+1
		for _, n := range [...]uint64{row.seq, row.commit.Last, uint64(row.commit.Time)} {
			data = binary.LittleEndian.AppendUint64(append(data, 9), n)
		}
		return true
	})
	return nil, c.stage.add(&Run{Version: v.placed(), Rows: batchOf(v.placed().Schema, data), First: first, Commits: unstamped})
}

func (c *checkpointer) Discard() { c.stage.discard() }

type addCheckpoint struct {
	generation uint64
	head       Stamp // when the job began
	checkpoint
}

func (op *addCheckpoint) apply(t *transaction) (Result, error) {
	if r := t.view.Relation(op.generation); r == nil || op.Seq < r.reclaimable() || r.checkpointAt(op.Seq).Seq == op.Seq {
		t.unused = append(t.unused, fileNames(op.Files)...)
		return Result{}, nil
	}
	d, err := t.draft(op.generation)
	if err != nil {
		return Result{}, err
	}
	c := op.checkpoint
	for _, e := range c.Files {
		c.segments = append(c.segments, t.open(d, e, d.versions[c.Columns].placed()))
	}
	t.reshape(d.generation)
	t.put(disk.State, checkpointKey(d.generation, c.Seq), c.encode())
	at := sort.Search(len(d.checkpoints), func(i int) bool { return d.checkpoints[i].Seq > c.Seq })
	d.checkpoints = slices.Insert(slices.Clone(d.checkpoints), at, &c)
	if d.Hidden && op.head.Last == c.Seq { // nobody reads its history
		d.shape = d.changed(func(e *entry) { e.Trimmed = op.head })
		err = t.putEntry(d.shape)
	}
	t.pruneCheckpoints(d)
	return Result{Relation: d.Relation}, err
}

func (t *transaction) pruneCheckpoints(d *draft) {
	for ; len(d.checkpoints) > 0 && d.checkpoints[0].Seq < d.reclaimable(); d.checkpoints = d.checkpoints[1:] {
		for _, s := range d.checkpoints[0].segments {
			t.unlist(d, s)
		}
		t.put(disk.State, checkpointKey(d.generation, d.checkpoints[0].Seq), nil)
	}
}
