package leat

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/call"
)

// Attach returns the store whose [DB.PID] is pid, for code in the same process that was given only that.
// Closing the result does nothing: the store is still its owner's.
func Attach(system *actor.ActorSystem, pid *actor.PID) (*DB, error) {
	if system == nil || pid == nil {
		return nil, ErrInvalid.Errorf("the actor system or the PID is nil")
	}
	host := call.HostAt(system, pid)
	if host == nil || pid.Address != system.Address() {
		return nil, ErrNotFound.Errorf("%v is not the PID of a store in this actor system", pid)
	}
	return newDB(host, system, pid, func() error { return nil }), nil
}
