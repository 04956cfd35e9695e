package trial

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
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
		if t.oneIn(4) {
			c = t.newClient()
			c.stallsAtPage = true
		}
		t.read(c, g, nil, t.selection(), someRange)
	}
}

func (t *trial) takePage(r *reading, page *messages.Batch) {
	for _, p := range decode[placedRow](t, page) {
		t.take(r, p.Seq, fact{p.row, p.Commit}, p.Time)
	}
}

// readLastSeq asks for a key's last number, which must be right even if all a declared key's rows are trimmed.
func (t *trial) readLastSeq() {
	g := t.stream()
	key := pick(t, keys...)
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("read the last number of %q in %s", key, g)
		floor := g.lastOf[key]
		request := &messages.ReadLastSeq{ID: id, Relation: g.target(), Key: messages.Key{key}}
		return request, t.streamExchange(what, g, func(reply messages.Reply) {
			last := reply.(*messages.LastSeq)
			if last.Seq == 0 && g.mayForget(floor) {
				return
			}
			if f, known := g.rows[last.Seq]; last.Seq < floor || known && f.Key != key {
				t.violate(g.brokenByAbsence(floor), "%s gives %d, after %d was seen", what, last.Seq, floor)
			} else {
				g.head = max(g.head, last.Seq)
			}
		})
	})
}

// scanPart is how much of a stream a scan reads.
type scanPart int

const (
	wholeStream scanPart = iota
	someRange
)

// read scans a stream, now or in a snapshot: all of it, or a range that it picks.
func (t *trial) read(c *client, g *generation, in *snapshot, s selection, part scanPart) {
	c.ask(func(id uint64) (messages.Request, *exchange) {
		r := t.newReading("scan", g, s)
		floor, dropped, erased := g.head, g.dropped, g.erased
		request := &messages.Scan{ID: id, Relation: g.target(), Columns: placedColumns, Selection: s.Selection}
		withExtra := part == someRange && g.hasExtra
		if withExtra {
			request.Columns = append(slices.Clip(placedColumns), extraColumn.Name)
		}
		if part == wholeStream {
			r.from = g.trimmed + 1
			r.maybeTrimmed = math.MaxUint64
		} else {
			request.From = t.start(r)
			if t.oneIn(3) {
				r.limit = 1 + t.Rand.Uint64N(g.head+3)
				request.Through = r.limit
			}
		}
		startAllows := r.maybeTrimmed
		r.maybeTrimmed = min(startAllows, g.trimBound())
		if in != nil {
			request.Snapshot = in.number
			r.from = 1
			r.maybeTrimmed = min(r.maybeTrimmed, in.maybeTrimmed(g))
			r.moment = in.moment
			floor, dropped = 0, false // what has happened since the snapshot does not count
		}
		return request, &exchange{what: r.what, reply: func(reply messages.Reply) bool {
			if c.node != nil && in == nil && len(r.seqs) == 0 { // a later trim may have overtaken it
				r.maybeTrimmed = min(startAllows, g.trimBound())
			}
			switch reply := reply.(type) {
			case *messages.Page:
				t.takePage(r, reply.Rows)
				if withExtra {
					t.checkExtraInPage(r, reply.Rows, erased)
				}
				if c.stallsAtPage {
					t.Trace.Count("fault: stalled reader")
					c.stallsAtPage = false
					c.stall()
				}
				return false
			case *messages.Failed:
				t.refused(r, reply.Err, withExtra)
			case *messages.Done:
				if dropped {
					t.violate(terminal, "%s reads a stream after its drop", r.what)
				}
				r.floor = floor
				r.whole = true
				r.reached = g.rows[r.reached].commit
				t.checkOwed(r, 0)
			}
			return true
		}}
	})
}

// checkExtraInPage checks the column "extra" in the page that a reading has just taken.
func (t *trial) checkExtraInPage(r *reading, page *messages.Batch, erased uint64) {
	seqs := r.seqs[len(r.seqs)-page.Len():]
	for i, wide := range decode[wideRow](t, page) {
		t.checkExtra(r, seqs[i], wide.row, wide.Extra, erased, false)
	}
}

// get looks rows up by their identity. The store gives no sequence numbers then, so rows are checked by their tags.
func (t *trial) get() {
	g := t.stream()
	if g == nil || len(g.Identity) == 0 {
		return
	}
	want := row{Key: pick(t, keys...), N: t.Rand.Int32N(60)}
	if f, ok := g.rows[1+t.Rand.Uint64N(g.head+1)]; ok {
		want = f.row
	}
	want = g.identity(want)
	match := messages.Row{"key": want.Key}
	if len(g.Identity) > 1 {
		match["n"] = want.N
	}
	c := t.writer()
	c.ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("get %v from %s", match, g)
		floor := g.head
		maybeTrimmed := min(floor, g.trimBound())
		var tags []int64
		request := &messages.Get{ID: id, Relation: g.target(), Match: match}
		return request, &exchange{what: what, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				for _, r := range decode[row](t, reply.Rows) {
					if g.identity(r) != want || !t.wasWritten(r) || slices.Contains(tags, r.Tag) {
						t.violate(routed, "%s finds %+v", what, r)
					}
					tags = append(tags, r.Tag)
				}
				return false
			case *messages.Failed:
				t.checkFailure(what, reply.Err, g)
			case *messages.Done:
				if c.node != nil { // a later trim may have overtaken it
					maybeTrimmed = min(floor, g.trimBound())
				}
				for seq := maybeTrimmed + 1; seq <= floor; seq++ {
					if f, ok := g.rows[seq]; ok && g.identity(f.row) == want && !slices.Contains(tags, f.Tag) {
						t.violate(g.brokenByAbsence(seq), "%s lacks number %d", what, seq)
					}
				}
			}
			return true
		}}
	})
}

// wasWritten reports whether a row is one of a write that was not refused.
func (t *trial) wasWritten(r row) bool {
	w := t.writeOf(r)
	return w != nil && w.unrefused != 0 && w.rows[r.Tag%tagsPerWrite].same(r)
}
