package trial

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// placedRow is a row with its system columns.
type placedRow struct {
	row
	Seq    uint64    `leat:"_leat_seq"`
	Commit uint64    `leat:"_leat_commit"`
	Time   time.Time `leat:"_leat_ts"`
}

var placedColumns = []string{"key", "n", "tag", "pad", messages.SeqColumn, messages.CommitColumn, messages.TimeColumn}

func decode[T any](t *trial, rows *messages.Batch) []T {
	values, err := messages.Decode[T](rows)
	if err != nil {
		t.violate(honest, "rows do not decode: %v", err)
	}
	return values
}

func (t *trial) scan() {
	if g := t.stream(); g != nil {
		c := t.writer()
		if t.r.IntN(4) == 0 {
			c = t.newClient()
			c.dawdles = true
		}
		t.read(c, g, nil, t.selection(), nil)
	}
}

func (t *trial) takePage(r *reading, page *messages.Batch) {
	for _, p := range decode[placedRow](t, page) {
		t.take(r, p.Seq, fact{p.row, p.Commit}, p.Time)
	}
}

// readLastSeq must give the right number even for a key whose rows are all trimmed.
func (t *trial) readLastSeq() {
	g, key := t.stream(), machine.Pick(t.r, keys...)
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		what, floor := fmt.Sprintf("read the last number of %q in %s", key, g), g.lastOf[key]
		return &messages.ReadLastSeq{ID: id, Relation: g.target(), Key: messages.Key{key}}, t.streamCall(what, g, func(reply messages.Reply) {
			last := reply.(*messages.LastSeq)
			if f, known := g.rows[last.Seq]; last.Seq < floor || known && f.Key != key {
				t.violate(g.missing(floor), "%s gives %d, after %d was seen", what, last.Seq, floor)
			} else {
				g.head = max(g.head, last.Seq)
			}
		})
	})
}

// read scans a stream, now or in a snapshot. If request is nil it picks a range.
func (t *trial) read(c *client, g *generation, in *snapshot, s selection, request *messages.Scan) {
	c.ask(func(id uint64) (messages.Request, *call) {
		r, floor, dropped := t.newReading("scan", g, s), g.head, g.dropped
		columns, erased := placedColumns, g.erased
		withExtra := request == nil && g.hasExtra
		if withExtra {
			columns = append(slices.Clip(columns), extraColumn.Name)
		}
		if request != nil {
			r.from, r.slack = g.trimmed+1, math.MaxUint64
		} else {
			request = (&messages.Scan{From: t.start(r)})
			if t.r.IntN(3) == 0 {
				r.limit = 1 + t.r.Uint64N(g.head+3)
				request.Through = r.limit
			}
		}
		slack := r.slack
		r.slack = min(r.slack, g.trimBound())
		if in != nil {
			r.from, r.slack = 1, min(r.slack, in.slack(g))
			request.Snapshot, r.moment, floor, dropped = in.number, in.moment, 0, false
		}
		request.ID, request.Relation, request.Columns, request.Selection = id, g.target(), columns, s.Selection
		return request, &call{what: r.what, reply: func(reply messages.Reply) bool {
			if c.node != nil && in == nil && len(r.seqs) == 0 { // a later trim may have overtaken it
				r.slack = min(slack, g.trimBound())
			}
			switch reply := reply.(type) {
			case *messages.Page:
				t.takePage(r, reply.Rows)
				if withExtra {
					seqs := r.seqs[len(r.seqs)-reply.Rows.Len():]
					for i, wide := range decode[wideRow](t, reply.Rows) {
						t.checkExtra(r, seqs[i], wide.row, wide.Extra, erased, false)
					}
				}
				if c.dawdles {
					t.Trace.Count("fault: stalled reader")
					c.dawdles = false
					c.stall()
				}
				return false
			case *messages.Failed:
				t.refused(r, reply.Err, withExtra)
			case *messages.Done:
				r.floor, r.whole = floor, true
				if dropped {
					t.violate(terminal, "%s reads a stream after its drop", r.what)
				}
				r.reached = g.rows[r.reached].commit
				t.checkOwed(r, 0)
			}
			return true
		}}
	})
}

// get gives no sequence numbers, so its rows are checked by their tags.
func (t *trial) get() {
	g := t.stream()
	if g == nil || len(g.Identity) == 0 {
		return
	}
	want := row{Key: machine.Pick(t.r, keys...), N: t.r.Int32N(60)}
	if f, ok := g.rows[1+t.r.Uint64N(g.head+1)]; ok {
		want = f.row
	}
	match := messages.Row{"key": want.Key}
	want = g.identity(want)
	if len(g.Identity) > 1 {
		match["n"] = want.N
	}
	c := t.writer()
	c.ask(func(id uint64) (messages.Request, *call) {
		what, floor, slack := fmt.Sprintf("get %v from %s", match, g), g.head, min(g.head, g.trimBound())
		var tags []int64
		return &messages.Get{ID: id, Relation: g.target(), Match: match}, &call{what: what, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				for _, r := range decode[row](t, reply.Rows) {
					if w := t.writeOf(r); g.identity(r) != want || w == nil || w.chances == 0 || !w.rows[r.Tag%tagsPerWrite].same(r) || slices.Contains(tags, r.Tag) {
						t.violate(routed, "%s finds %+v", what, r)
					}
					tags = append(tags, r.Tag)
				}
				return false
			case *messages.Failed:
				t.excused(what, reply.Err, g)
			case *messages.Done:
				if c.node != nil {
					slack = min(floor, g.trimBound())
				}
				for seq := slack + 1; seq <= floor; seq++ {
					if f, ok := g.rows[seq]; ok && g.identity(f.row) == want && !slices.Contains(tags, f.Tag) {
						t.violate(g.missing(seq), "%s lacks number %d", what, seq)
					}
				}
			}
			return true
		}}
	})
}
