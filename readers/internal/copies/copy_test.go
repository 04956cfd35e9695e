//go:build cgo

package copies

import "testing"

func TestACopyIsGivenUpOnceMostOfItIsSealed(t *testing.T) {
	c := &rowCopy{contents: contents{from: 101}}
	c.rows.Store(100)
	served := map[uint64]bool{100: false, 101: true, 151: true, 152: false, 201: false, fromLookups: false}
	for firstUnsealed, want := range served {
		if got := c.serves(firstUnsealed); got != want {
			t.Errorf("a copy of the rows 101 to 200 serves from %d: %v, want %v", firstUnsealed, got, want)
		}
	}
}
