package jsonlines

import (
	"iter"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// A piece ends with the row that reaches either of these.
const (
	pieceRows  = 512
	pieceBytes = 32 << 10
)

// Pieces cuts a step into steps with the same lines, so that a large commit is never
// held whole as text. Equal steps are cut in the same places.
func Pieces(c *messages.Commit) iter.Seq[*messages.Commit] {
	return func(yield func(*messages.Commit) bool) {
		n := c.Rows.Len()
		if n <= pieceRows && len(c.Rows.Bytes())+len(c.Old.Bytes()) <= pieceBytes {
			yield(c)
			return
		}
		for from, oldFrom := 0, 0; from < n; {
			to, oldTo := from, oldFrom
			for size := 0; to < n && to-from < pieceRows && size < pieceBytes; to++ {
				size += len(rows.Encoded(c.Rows, to))
				if c.Op(to) == messages.Update {
					size += len(rows.Encoded(c.Old, oldTo))
					oldTo++
				}
			}
			piece := *c
			piece.Rows = c.Rows.Slice(from, to)
			piece.First = c.Seq(from)
			if c.Old != nil {
				piece.Old = c.Old.Slice(oldFrom, oldTo)
			}
			if c.Ops != nil {
				piece.Ops = c.Ops[from:to]
			}
			if c.Seqs != nil {
				piece.Seqs = c.Seqs[from:to]
			}
			if to < n {
				piece.Cursor, piece.More = "", true
			}
			if !yield(&piece) {
				return
			}
			from, oldFrom = to, oldTo
		}
	}
}
