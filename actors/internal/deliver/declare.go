package deliver

import (
	"cmp"
	"errors"
	"time"

	"github.com/leatdb/leat/actors/internal/commit"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// Create declares a subscription, shared or not, and answers with [messages.Described].
func (s *Subscriptions) Create(c *run.Call, r *messages.CreateSubscription) error {
	options, err := checkOptions(r.Name, r.Options)
	if err != nil {
		return err
	}
	state := s.env.Journal.State()
	source, err := state.Find(r.Relation)
	if err != nil {
		return err
	}
	selector, err := read.Select(source.Entry, r.Selection)
	if err != nil {
		return err
	}
	derive := &op.Derive{
		Definition: messages.Definition{Name: r.Name, Kind: messages.Subscription},
		Derivation: catalog.Derivation{
			Sources: []uint64{source.Generation()}, Selection: selector.Stored(), Declared: &options,
		},
		Checked: []op.VersionOf{{Generation: source.Generation(), Version: source.Version().Number}},
	}
	mayExist, amend := r.IfAbsent || r.Amend, r.Amend
	if _, err := state.Lookup(messages.Target{Name: r.Name}); err == nil && mayExist {
		return s.redeclare(c, derive, amend)
	}
	target, start := messages.Target{Name: source.Name, Generation: source.Generation()}, r.Options.Start
	findStart := func(inner *run.Call) error { return s.findStart(inner, target, start, derive) }
	create := func(inner *run.Call) error {
		inner.Origin = c.Origin // for its ticket
		return s.definer.Derive(inner, derive, mayExist)
	}
	c.Then(findStart, func(messages.Reply) error {
		c.Then(create, func(messages.Reply) error { return s.redeclare(c, derive, amend) })
		return nil
	})
	return nil
}

// leastAckWait keeps a lease from ending before its worker could hear of it, which would park every change.
const leastAckWait = 10 * time.Millisecond

// checkOptions returns some options as they are stored.
func checkOptions(name string, o messages.SubscriptionOptions) (messages.SubscriptionOptions, error) {
	o.Start = messages.Start{}
	err := commit.CheckName(name)
	switch {
	case err != nil, o == messages.SubscriptionOptions{HoldsNoHistory: o.HoldsNoHistory}:
		return o, err
	case !o.Shared:
		return o, messages.ErrInvalid.Errorf(
			"ack_wait, max_attempts and retry_after are only for a subscription with shared = true")
	case o.AckWait < 0 || o.MaxAttempts < 0 || o.RetryAfter < 0:
		return o, messages.ErrInvalid.Errorf("ack_wait, max_attempts and retry_after cannot be negative")
	case o.AckWait > 0 && o.AckWait < leastAckWait:
		return o, messages.ErrInvalid.Errorf("ack_wait is %v, and must be at least %v", o.AckWait, leastAckWait)
	}
	o.AckWait = cmp.Or(o.AckWait, 30*time.Second)
	o.MaxAttempts = cmp.Or(o.MaxAttempts, 5)
	o.RetryAfter = cmp.Or(o.RetryAfter, time.Second)
	return o, commit.CheckName(catalog.ParkedDefinition(name).Name)
}

// redeclare answers the declaration of a subscription that exists, if that is the one which was wanted.
func (s *Subscriptions) redeclare(c *run.Call, wanted *op.Derive, amend bool) error {
	state := s.env.Journal.State()
	own, err := state.Lookup(messages.Target{Name: wanted.Definition.Name})
	if err != nil {
		return messages.ErrDropped.Wrap(err)
	}
	if own.Kind != messages.Subscription {
		return commit.ErrExists(own)
	}
	stored, options := own.Derived, *wanted.Derivation.Declared
	same := stored.Sources[0] == wanted.Derivation.Sources[0] && own.IsShared() == options.Shared &&
		stored.Selection != nil && stored.Selection.Equal(wanted.Derivation.Selection)
	if !same {
		return messages.ErrExists.Errorf("the subscription %q exists, and differs in its relation, its selection "+
			"or whether it is shared: drop it first, or use another name", own.Name)
	}
	if stored.Declared != nil && (!amend || *stored.Declared == options) {
		c.Finish(&messages.Described{ID: c.ID, Relation: state.Describe(own)})
		return nil
	}
	s.committer.SubmitFor(c, &op.Declare{Generation: own.Generation(), Options: options},
		func(result journal.Result) messages.Reply {
			return &messages.Described{ID: c.ID, Relation: s.env.Journal.State().Describe(result.Relation)}
		})
	return nil
}

func restoreSelector(state *journal.State, own *journal.Relation) (*read.Selector, error) {
	return read.Restore(state.Relation(own.Derived.Sources[0]).Entry, own.Derived.Selection)
}

func errShared(name string) error {
	return messages.ErrInvalid.Errorf(
		"the subscription %q is shared: it has workers, who acknowledge leases, and no holder", name)
}

// adviseReset restates a trim's error for a subscription with a name, whose holder cannot choose where to start.
func adviseReset(name string, err error) error {
	if name != "" && errors.Is(err, messages.ErrTrimmed) {
		return catalog.ErrBehindTrim(name)
	}
	return err
}

func errReset(name string) error {
	return messages.ErrConflict.Errorf("the subscription %q was reset: subscribe again", name)
}

// WasReset ends the holder that a named subscription had before its last reset.
func (s *Subscriptions) WasReset(own *journal.Relation) {
	s.ledgers.mu.Lock()
	l := s.ledgers.all[own.Generation()]
	s.ledgers.mu.Unlock()
	if l != nil && l.reset < own.Progress().Reset {
		l.holder.End(errReset(own.Name))
	}
}
