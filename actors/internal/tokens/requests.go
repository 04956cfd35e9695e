package tokens

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// narrower rewrites one request. It keeps the first refusal.
type narrower struct {
	state *journal.State // narrowed
	scope *journal.Scope
	err   error
}

// Narrow returns a request that reaches no more than an origin's scope, whatever state it is served in.
// No refusal depends on what is out of scope.
func Narrow(state *journal.State, origin *call.Origin, request messages.Request) (messages.Request, error) {
	if origin.Scope == nil {
		return request, nil
	}
	n := &narrower{state: state.Narrowed(origin.Scope), scope: origin.Scope}
	resumed := cmp.Or(origin.Resumed, new(call.Resumed))
	if slices.ContainsFunc(resumed.Generations, func(generation uint64) bool { return !n.state.Shows(generation) }) {
		return nil, messages.ErrDropped.Errorf("what was being followed was dropped")
	}
	n.checkCursors(resumed.Head, resumed.After)
	narrowed := n.request(request, resumed)
	return narrowed, n.err
}

func (n *narrower) check(err error) { n.err = cmp.Or(n.err, err) }

func (n *narrower) refuse(reason string) { n.check(messages.ErrUnauthorized.Errorf("%s", reason)) }

func (n *narrower) request(request messages.Request, resumed *call.Resumed) messages.Request {
	switch r := request.(type) {
	case *messages.Query, *messages.Live: // these are planned in a narrowed state
	case *messages.OpenSnapshot, *messages.Begin, *messages.List, *messages.ReadStatus: // these name nothing
	case *messages.Describe:
		kept := *r
		n.bind(&kept.Relation)
		return &kept
	case *messages.Create: // which is how a program declares a relation that exists
		if found, _ := n.state.Lookup(messages.Target{Name: r.Definition.Name}); found != nil && r.IfAbsent {
			return &messages.Describe{ID: r.ID, Relation: found.Target()}
		}
		n.check(call.ErrScoped)
	case *messages.Scan:
		kept := *r
		n.checkCursors(r.From.After)
		n.read(&kept.Relation, &kept.Selection)
		return &kept
	case *messages.Get: // it has no selection, so whoever serves it adds the scope's
		kept := *r
		n.read(&kept.Relation, new(messages.Selection))
		return &kept
	case *messages.Subscribe:
		return n.subscribe(*r, resumed.Generations)
	case *messages.ReadLastSeq:
		return n.readLastSeq(*r)
	case *messages.ReadMark:
		kept := *r
		if found := n.bind(&kept.Relation); found != nil {
			kept.Producer = n.producer(found, r.Producer)
		}
		return &kept
	case *messages.Append:
		kept := *r
		n.write(&kept.Relation, &kept.Terms)
		return &kept
	case *messages.Ingest:
		kept := *r
		n.write(&kept.Relation, &kept.Terms)
		return &kept
	case *messages.Transact:
		return n.transact(*r)
	case *messages.Ack:
		n.hold(r.Subscription)
		n.checkCursors(r.Cursor)
	case *messages.Work:
		n.hold(r.Subscription)
	case *messages.Refuse:
		n.hold(r.Subscription)
	case *messages.Extend:
		n.hold(r.Subscription)
	case *messages.Resign:
		n.hold(r.Subscription)
	default:
		n.check(call.ErrScoped)
	}
	return request
}

// bind ties a target to its generation, so that its name cannot come to mean another. It returns nil after a refusal.
func (n *narrower) bind(target *messages.Target) *journal.Relation {
	found, err := n.state.Lookup(*target)
	n.check(err)
	if found != nil {
		target.Generation = found.Generation()
	}
	return found
}

func (n *narrower) read(target *messages.Target, selection *messages.Selection) *journal.Relation {
	found := n.bind(target)
	if found != nil {
		restricted, err := n.scope.Restrict(found, *selection)
		n.check(cmp.Or(n.scope.CheckRead(found), err))
		*selection = restricted
	}
	return found
}

// checkCursors refuses those of a relation that is out of scope, since a cursor finds its relation by generation.
func (n *narrower) checkCursors(cursors ...messages.Cursor) {
	for _, cursor := range cursors {
		p, err := timeline.ParseCursor(cursor)
		if err == nil && n.state.Relation(p.Generation) != nil && !n.state.Shows(p.Generation) {
			n.check(messages.ErrInvalid.Errorf("the cursor belongs to another relation"))
		}
	}
}

// subscribe takes the generations that the request followed on an earlier connection, which replace its own.
func (n *narrower) subscribe(r messages.Subscribe, generations []uint64) messages.Request {
	targets := append([]messages.Target{r.Relation}, r.Also...)
	for i := range min(len(targets), messages.MaxFollowed+1) { // one past the limit has it refused
		if len(generations) >= len(targets) {
			targets[i].Generation = generations[i]
		}
		// The relations share one selection, so the keys that the first gives it are checked against the others.
		found := n.read(&targets[i], &r.Selection)
		if found != nil && found.IsSystem() && len(targets) > 1 {
			n.refuse("a scoped token follows " + found.Name + " by itself")
		}
	}
	r.Relation, r.Also = targets[0], targets[1:]
	n.checkCursors(r.From.After)
	if r.Name != "" {
		n.hold(r.Name)
	}
	return &r
}

// hold checks that the scope may move a subscription on.
func (n *narrower) hold(name string) {
	found := n.bind(&messages.Target{Name: name})
	if found != nil && !n.scope.Grant(found.Generation()).Write {
		n.refuse(fmt.Sprintf("this token may not hold %q, or work for it", found.Name))
	}
}

func (n *narrower) readLastSeq(r messages.ReadLastSeq) messages.Request {
	found := n.bind(&r.Relation)
	switch {
	case found == nil:
	case found.IsSystem(): // its keys are the names of other relations, and of their timers
		n.refuse("a scoped token cannot ask for a key's last sequence number in " + found.Name)
	default:
		n.check(n.scope.CheckKeys(found, r.Key))
	}
	return &r
}

// write leaves the grant and the rows to be checked where the write is made, as they are for SQL.
func (n *narrower) write(target *messages.Target, terms *messages.Terms) {
	if messages.FoldName(target.Name) == messages.Timers && named(n.state, target.Name) == nil {
		n.refuse("a scoped token cannot cancel a timer")
	}
	found := n.bind(target)
	if found == nil {
		return
	}
	if !terms.At.IsZero() {
		n.refuse("a scoped token cannot schedule a write, which would outlast it and could replace another's timer")
	}
	for _, condition := range terms.IfKeys {
		n.check(n.scope.CheckKeys(found, condition.Key))
	}
	terms.Producer = n.producer(found, terms.Producer)
}

// producer gives each set of keys its own producers, so that one cannot see or use up the counters of another. A
// token that replaces another with the same keys goes on with them.
func (n *narrower) producer(r *journal.Relation, name string) string {
	keys := slices.Clone(n.scope.Grant(r.Generation()).Keys)
	if keys == nil || name == "" {
		return name
	}
	slices.SortFunc(keys, slices.Compare)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", slices.CompactFunc(keys, slices.Equal)))
	return fmt.Sprintf("%x/%s", sum[:16], name)
}

func (n *narrower) transact(r messages.Transact) messages.Request {
	r.Writes = slices.Clone(r.Writes)
	for i, w := range r.Writes {
		if w == nil || w == (*messages.Append)(nil) || w == (*messages.Ack)(nil) { // the store refuses it
			continue
		}
		r.Writes[i] = n.request(w, nil).(messages.Write)
	}
	return &r
}
