package provider_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/provider"
	"github.com/leatdb/leat/messages"
)

func TestNeitherATrimNorADeleteTakesWhatAnActorNeeds(t *testing.T) {
	db, p := open(t, 100)
	s := p.GetState()
	trim := func(before uint64) error {
		_, err := db.Alter(t.Context(), "diaries", messages.Trim{Before: before})
		return err
	}
	for i, letter := range []string{"a", "b", "c"} {
		s.PersistEvent("ada", i, wrapperspb.String(letter))
		if i == 1 {
			s.PersistSnapshot("ada", 2, wrapperspb.Bytes(nil))
		}
	}
	s.DeleteEvents("ada", 2)
	if err := trim(4); !errors.Is(err, leat.ErrConflict) {
		t.Errorf("a trim of an event after the snapshot gave %v", err)
	}
	must(0, trim(3))
	s.DeleteSnapshots("ada", 2)
	if _, index, found := s.GetSnapshot("ada"); !found || events(s, "ada", index, 0) != "c" {
		t.Errorf("the snapshot of trimmed events is found: %v, at %d", found, index)
	}
}

func TestRetentionHasARunningActorTakeASnapshotAndWaitsForAStoppedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := must(leat.Open(t.Context(), t.TempDir()))
		defer db.Close()
		root, p := db.ActorSystem().Root, must(provider.New(t.Context(), db, "diaries", 100))
		wantStart := func(first uint64) {
			t.Helper()
			time.Sleep(10 * time.Minute) // on the bubble's clock
			if got := must(db.Describe(t.Context(), "diaries")); got.First != first {
				t.Fatalf("the stream starts at %d and not at %d, with the holds %v", got.First, first, got.Holds)
			}
		}
		ada := must(root.SpawnNamed(diaryProps(p), "ada"))
		root.Send(ada, wrapperspb.String("a"))
		must(root.RequestFuture(ada, read{}, time.Minute).Result())
		live(root, p, "bob", "bc")
		must(db.Alter(t.Context(), "diaries", messages.Retain{For: time.Second}))
		wantStart(2)
		bob := must(root.SpawnNamed(diaryProps(p), "bob"))
		wantStart(4)

		must(0, errors.Join(root.StopFuture(ada).Wait(), root.StopFuture(bob).Wait()))
		if got := live(root, p, "ada", "") + live(root, p, "bob", ""); got != "abc" {
			t.Errorf("the actors have %q", got)
		}
		if taken := must(db.Describe(t.Context(), "diaries_snapshots")).Last; taken != 2 {
			t.Errorf("they took %d snapshots", taken)
		}
	})
}
