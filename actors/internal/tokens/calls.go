package tokens

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// expiryTick is how often the clock is looked at while a token that expires is in use. A wait for the time itself
// would not follow a jump of the clock.
const expiryTick = time.Second

var (
	errRevoked = messages.ErrUnauthorized.Errorf("the token has been revoked")
	errExpired = messages.ErrUnauthorized.Errorf("the token has expired")
)

// confined is a call with a scope, and the sink of its replies.
type confined struct {
	all    *Tokens
	call   *run.Call
	scope  *journal.Scope
	serial uint64
	sink   call.Sink

	revoked  atomic.Bool
	withheld error // why a reply was not passed on, so that no later one may be
}

// Confine holds an open call to its origin's scope from now on. It returns the request to serve in place of the
// one that was sent, which it leaves as it is.
func (all *Tokens) Confine(c *run.Call, request messages.Request) (messages.Request, error) {
	k := &confined{all: all, call: c, scope: c.Origin.Scope}
	k.sink = c.SwapSink(k)
	all.add(k) // before the check, so that a revocation is either seen by that or finds the call
	state := all.env.Journal.Pin()
	defer state.Unpin()
	if err := all.check(state, k.scope); err != nil {
		return nil, err
	}
	return Narrow(state, c.Origin, request)
}

// Bind returns the generation that a target means to a scope, for a question that is asked outside any request.
func (all *Tokens) Bind(scope *journal.Scope, target messages.Target) (messages.Target, error) {
	if !all.env.Hold() {
		return target, run.ErrClosed()
	}
	defer all.env.Release()
	state := all.env.Journal.Pin()
	defer state.Unpin()
	n := &narrower{state: state.Narrowed(scope), err: all.check(state, scope)}
	n.bind(&target)
	return target, n.err
}

// check returns nil if a scope's token is still valid in a pinned state.
func (all *Tokens) check(state *journal.State, scope *journal.Scope) error {
	s, err := storedIn(state)
	switch {
	case err != nil:
		return err
	case all.hasExpired(scope):
		return errExpired
	case s.row(scope.Token).Seq != scope.Seq:
		return errRevoked
	}
	return nil
}

func (all *Tokens) hasExpired(scope *journal.Scope) bool {
	return !scope.Expires.IsZero() && !all.env.Clock.Now().Before(scope.Expires)
}

// Deliver implements [call.Sink]. Whoever serves a call takes a while to end it, and nothing may get out meanwhile.
func (k *confined) Deliver(reply messages.Reply, last bool) {
	switch {
	case last:
		k.all.remove(k)
		if failed, ok := reply.(*messages.Failed); ok && failed.Err.Code == messages.ErrUnauthorized {
			k.all.denied.Add(1)
		}
	case k.withheld != nil:
	case k.all.hasExpired(k.scope):
		k.withheld = errExpired
	case k.revoked.Load():
		k.withheld = errRevoked
	}
	switch {
	case k.withheld == nil:
		k.sink.Deliver(redact(k.all.env.Journal.State(), k.scope, reply), last)
	case last:
		k.sink.Deliver(cutShort(reply, k.withheld), true)
	}
}

// cutShort returns the final reply of a call that has not given all of its others.
func cutShort(reply messages.Reply, cause error) messages.Reply {
	if done, ok := reply.(*messages.Done); ok && done.Receipt.Last > 0 {
		cause = messages.ErrOutcomeUnknown.Errorf(
			"the statement has written its rows, but its result could not be read: %v", cause)
	}
	if failed, ok := reply.(*messages.Failed); ok && failed.Err.Code == messages.ErrOutcomeUnknown {
		return reply
	}
	return &messages.Failed{ID: reply.RequestID(), Err: messages.ErrUnauthorized.Wrap(cause)}
}

func (all *Tokens) add(k *confined) {
	all.mu.Lock()
	all.serial++
	k.serial = all.serial
	all.calls[k.serial] = k
	mustTick := !all.ticking && !k.scope.Expires.IsZero()
	all.ticking = all.ticking || mustTick
	all.mu.Unlock()
	if mustTick {
		all.env.Clock.AfterFunc(expiryTick, all.tick)
	}
}

func (all *Tokens) remove(k *confined) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.calls, k.serial)
}

// open returns the calls, oldest first. The caller holds the lock.
func (all *Tokens) open() (calls []*confined) {
	for _, serial := range slices.Sorted(maps.Keys(all.calls)) {
		calls = append(calls, all.calls[serial])
	}
	return calls
}

func (all *Tokens) tick() {
	all.mu.Lock()
	expiring := slices.DeleteFunc(all.open(), func(k *confined) bool { return k.scope.Expires.IsZero() })
	all.ticking = len(expiring) > 0
	all.mu.Unlock()
	if len(expiring) > 0 {
		all.env.Clock.AfterFunc(expiryTick, all.tick)
	}
	for _, k := range expiring {
		if all.hasExpired(k.scope) {
			k.call.End(errExpired)
		}
	}
}

// Changed ends the calls whose tokens are gone. The committer calls it after a commit to the table of tokens, whose
// rows are then in memory, and before it tells anyone of that commit or of a later one.
func (all *Tokens) Changed() {
	all.mu.Lock()
	calls := all.open()
	all.mu.Unlock()
	state := all.env.Journal.Pin()
	defer state.Unpin()
	for _, k := range calls {
		if err := all.check(state, k.scope); err != nil {
			k.revoked.Store(true)
			k.call.End(err)
		}
	}
}
