package trial

import (
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// Package sim runs whole trials, which a sound store passes. This shows that the checks can also fail.
func TestAWrongAnswerBreaksItsGuarantee(t *testing.T) {
	created := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	committed := created.Add(time.Second)
	empty := messages.Relation{Definition: definition("a"), Generation: 1, Created: created, First: 1}
	empty.Kind = messages.Stream
	// Each case starts with a stream that is known to hold the two rows of one write.
	for name, c := range map[string]struct {
		broken guarantee
		tell   func(*trial, *generation, *write)
	}{
		"a number gets another row": {ordered, func(tr *trial, g *generation, w *write) {
			tr.learnRow(g, 1, fact{w.rows[1], 2})
		}},
		"a number gets another row after a boot": {durable, func(tr *trial, g *generation, w *write) {
			g.headAtBoot = g.head
			tr.learnRow(g, 1, fact{w.rows[1], 2})
		}},
		"a row that nobody wrote": {honest, func(tr *trial, g *generation, _ *write) {
			tr.learnRow(g, 3, fact{row{Tag: 5 * tagsPerWrite}, 3})
		}},
		"a scan has half of a commit": {atomic, func(tr *trial, g *generation, w *write) {
			tr.take(tr.newReading("scan", g, everything), 2, fact{w.rows[1], 2}, committed)
		}},
		"a scan ends before a row that was seen": {fresh, func(tr *trial, g *generation, _ *write) {
			tr.newReading("scan", g, everything).floor = g.head
		}},
		"an acknowledged write is in no commit": {durable, func(tr *trial, g *generation, _ *write) {
			tr.newWrite(g, 1).stored = true
		}},
		"a write is stored against its condition": {terms, func(_ *trial, _ *generation, w *write) {
			w.terms.IfSeq = new(uint64(7))
		}},
	} {
		tr := newTrial(1, new(machine.Trace))
		g := tr.learnRelation(empty)
		w := tr.newWrite(g, 2)
		tr.checkReceipt(w, messages.Receipt{First: 1, Last: 2, Time: committed}, tr.noteSend(nil, w))
		tr.checkAllHistories()
		if err := tr.Failure(); err != nil {
			t.Fatalf("right answers fail: %v", err)
		}

		c.tell(tr, g, w)
		tr.checkAllHistories()
		if err := tr.Failure(); err == nil || !strings.HasPrefix(err.Error(), string(c.broken)+": ") {
			t.Errorf("%s: got the failure %v, want one of %s", name, err, c.broken)
		}
	}
}
