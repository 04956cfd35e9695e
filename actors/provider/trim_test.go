package provider_test

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/leatdb/leat"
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
