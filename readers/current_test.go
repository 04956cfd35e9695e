//go:build cgo

package readers

import (
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

func TestACopyOfCurrentRowsIsGivenUpOnceItsHistoryOutgrowsIt(t *testing.T) {
	blank, err := new(journal.State).Blank(messages.Definition{Name: "s", Kind: messages.Stream, Columns: []messages.Column{{Name: "a", Type: messages.Type{Kind: messages.KindText}}}})
	if err != nil {
		t.Fatal(err)
	}
	c := &rowCopy{contents: contents{from: 100, current: true}}
	c.firstRows.Store(10_000)
	c.through.Store(200)
	for _, spent := range []bool{false, true} {
		c.spent.Store(spent)
		for seq, want := range map[uint64]bool{99: false, 100: true, 200: true, 201: !spent, 6124: !spent, 6125: false} {
			if got := c.reaches(blank, seq); got != want {
				t.Errorf("spent: %v; a copy of 10,000 rows from 100 through 200 reaches %d: %v", spent, seq, got)
			}
		}
	}
}
