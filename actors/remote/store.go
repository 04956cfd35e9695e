package remote

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/serving"
	"github.com/leatdb/leat/messages"
)

// Store is the store that [Listen] or [Attach] serves: a *leat.DB from leat.Open.
type Store interface {
	PID() *actor.PID
	ActorSystem() *actor.ActorSystem
}

// localStore returns the engine behind a store that is in this process.
func localStore(db Store) (serving.Store, error) {
	if db != nil && db.PID() != nil {
		if store := serving.At(db.ActorSystem(), db.PID()); store != nil {
			return store, nil
		}
	}
	return nil, messages.ErrInvalid.Errorf("only an open store from leat.Open can be served")
}
