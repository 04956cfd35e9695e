package live

import (
	"bytes"
	"slices"

	"github.com/leatdb/leat/messages"
)

// changes gathers the effect of a commit on a result.
type changes struct {
	rows, old []byte
	ops       []messages.Op
	seqs      []uint64
}

// add records that one row became another. nil is no row.
func (c *changes) add(before, after []byte, seq uint64) {
	op := messages.Update
	switch {
	case bytes.Equal(before, after):
		return
	case before == nil:
		op = messages.Insert
	case after == nil:
		op = messages.Delete
		after = before // a delete carries the row that it removes
	default:
		c.old = append(c.old, before...)
	}
	c.rows = append(c.rows, after...)
	c.ops = append(c.ops, op)
	c.seqs = append(c.seqs, seq)
}

// commit returns the changes. It leaves out Ops if all are inserts, and Seqs if none has a sequence number.
func (c *changes) commit(schema *messages.Schema) (commit messages.Commit, err error) {
	if len(c.ops) == 0 {
		return commit, nil
	}
	if slices.Max(c.ops) != messages.Insert {
		commit.Ops = c.ops
	}
	if slices.Max(c.seqs) != 0 {
		commit.First, commit.Seqs = c.seqs[0], c.seqs
	}
	commit.Rows, err = messages.NewBatch(schema, c.rows)
	if err != nil || c.old == nil {
		return commit, err
	}
	commit.Old, err = messages.NewBatch(schema, c.old)
	return commit, err
}
