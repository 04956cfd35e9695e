//go:build cgo

package copies

import (
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

func TestACopyOfCurrentRowsIsGivenUpOnceItsHistoryOutgrowsIt(t *testing.T) {
	columns := []messages.Column{{Name: "a", Type: messages.Type{Kind: messages.KindText}}}
	blank, err := new(journal.State).Blank(messages.Definition{Name: "s", Kind: messages.Stream, Columns: columns})
	if err != nil {
		t.Fatal(err)
	}
	c := &rowCopy{contents: contents{from: 100, current: true}}
	c.firstRows.Store(10_000)
	c.through.Store(200)
	for _, retired := range []bool{false, true} {
		c.retired.Store(retired)
		reached := map[uint64]bool{99: false, 100: true, 200: true, 201: !retired, 6124: !retired, 6125: false}
		for seq, want := range reached {
			if got := c.reaches(blank, seq); got != want {
				t.Errorf("retired: %v; a copy of 10,000 rows from 100 through 200 reaches %d: %v", retired, seq, got)
			}
		}
	}
}
