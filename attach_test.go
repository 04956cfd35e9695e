package leat_test

import (
	"errors"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
)

func TestAttachReachesAStoreAndDoesNotOwnIt(t *testing.T) {
	owner, remove := temporaryStore()
	defer remove()
	system := owner.ActorSystem()
	attached := or(leat.Attach(system, owner.PID()))
	or(leat.Declare[Sale](t.Context(), attached, "sales"))
	or(0, attached.Close())
	if _, err := owner.Describe(t.Context(), "sales"); err != nil {
		t.Errorf("after the attached one is closed, the store says %v", err)
	}

	for _, pid := range []*actor.PID{system.NewLocalPID("nobody"), actor.NewPID("elsewhere", owner.PID().Id)} {
		if _, err := leat.Attach(system, pid); !errors.Is(err, leat.ErrNotFound) {
			t.Errorf("%v gives %v", pid, err)
		}
	}
	if _, err := leat.Attach(system, nil); !errors.Is(err, leat.ErrInvalid) {
		t.Errorf("no PID gives %v", err)
	}
}
