//go:build cgo

package provider_test

import "testing"

// The statements are those of the manual.
func TestAUserCanSayWhatAnAmbiguousSnapshotIncludes(t *testing.T) {
	db, p := open(t, 100)
	root := db.ActorSystem().Root
	storeAsTheMixinAsks(p, "persists first", "ab")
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
