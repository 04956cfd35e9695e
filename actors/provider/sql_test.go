//go:build cgo

package provider_test

import (
	"errors"
	"testing"

	"github.com/leatdb/leat"
)

// The statements are those of the manual.
func TestAUserCanSayWhatAnAmbiguousSnapshotIncludes(t *testing.T) {
	db, p := open(t, 100)
	root := db.ActorSystem().Root
	storeAsTheMixinAsks(p, "persists first", "ab")
	if _, err := db.Exec(t.Context(), "UPDATE diaries_snapshots SET events = 0"); !errors.Is(err, leat.ErrInvalid) {
		t.Errorf("an update of the provider's own table gave %v", err)
	}
	must(db.Exec(t.Context(), "ALTER TABLE diaries_snapshots SET OWNER NONE"))
	must(db.Exec(t.Context(), "UPDATE diaries_snapshots SET events = event_index, seq = seq - 1 "+
		"WHERE events = event_index + 1"))
	storeAsTheMixinAsks(p, "applies first", "abc")
	must(db.Exec(t.Context(), "UPDATE diaries_snapshots SET event_index = events WHERE events = event_index + 1"))
	for i, name := range []string{"persists first", "applies first"} {
		forceTrim(t, db, uint64(4*i+3)) // This takes its "a" and "b".
		if got := write(root, must(root.SpawnNamed(writerProps(p, orders[name]), name)), ""); got != "abcd" {
			t.Errorf("the actor that %s has %q", name, got)
		}
	}
}
