package deliver

import (
	"cmp"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// opener is the actor of a subscription that starts with current rows. It gives those of one state, a page at a
// time. It then becomes the merger or the subscriber that follows on from that state.
type opener struct {
	*merger
	state *journal.State // pinned while its rows are being given
	all   *journal.Several
	given int        // how many of the relations are done
	scan  *read.Scan // of the next
	next  run.Behavior
}

func (o *opener) Start() {
	o.begin()
	o.Receive(run.Wake{})
}

func (o *opener) Receive(message any) {
	if o.next != nil {
		o.next.Receive(message)
		return
	}
	o.do(o.givePage)
	if o.call.Finished() {
		o.unpin()
	}
}

func (o *opener) givePage() (err error) {
	if o.cut != nil || !o.call.HasCredit() {
		return nil
	}
	switch {
	case o.state == nil:
		err = o.pin()
	case o.given == len(o.sources):
		o.follow()
	case !o.all.Relations[o.given].HasRows(): // a stream among tables
		o.given++
	default:
		err = o.giveRows(o.sources[o.given], o.all.Relations[o.given])
	}
	o.self.Wake()
	return err
}

// pin chooses the state, and announces its columns. It is not the cut's, whose views are from later moments than
// its tables, so that no one cursor could follow it.
func (o *opener) pin() (err error) {
	o.state = o.env.Journal.Pin()
	o.call.Keeps(o.state)
	if o.all, err = o.find(o.state); err != nil {
		return err
	}
	var greeting []messages.Commit
	if o.resumed.Greeted {
		o.env.Reach("current rows given again")
		greeting = append(greeting, messages.Commit{Marker: messages.Reset})
	}
	for i, s := range o.sources {
		relation := o.all.Relations[i]
		s.version, s.at.Position = relation.Version(), relation.Head()
		s.report()
		if err := s.checkVersion(s.version); err != nil {
			return err
		}
		greeting = append(greeting, s.schemaMarker())
	}
	o.deliver(greeting)
	return nil
}

func (o *opener) giveRows(s *source, relation *journal.Relation) error {
	if o.scan == nil {
		o.scan = read.ScanSelected(relation, s.bound.selector)
		o.scan.PageBytes = o.env.Tuning.PageBytes
	}
	rows, err := o.scan.Next()
	if err != nil {
		return err
	}
	if o.scan.Done() {
		o.scan, o.given = nil, o.given+1
	}
	if rows.Len() == 0 {
		return nil
	}
	step := messages.Commit{Schema: s.version.Schema, Rows: rows, Time: o.all.Head().Time(), More: true}
	if err := s.dress(&step); err != nil {
		return err
	}
	o.deliver([]messages.Commit{step})
	return nil
}

// follow says caught_up at the state's own cursor, and goes on from there.
func (o *opener) follow() {
	defer o.unpin()
	stall := cmp.Or(o.stalls()...)
	if len(o.sources) > 1 {
		o.greeted, o.after, o.next = true, o.all.Head(), o.merger
		o.deliver(o.headMarkers(o.all, stall))
		return
	}
	s, relation := o.sources[0], o.all.Relations[0]
	a := &subscriber{
		Subscriptions: o.Subscriptions, self: o.self, call: o.call, name: relation.Name,
		generation: relation.Generation(), bound: s.bound, version: s.version,
		at: s.at, told: relation.Head(), caughtUp: true,
	}
	a.gauge.generation = a.generation
	o.call.Gauge.Store([]*gauge{&a.gauge})
	o.next = a
	caughtUp := Marker(messages.CaughtUp, relation, relation.HeadStamp())
	o.deliver(append(a.stall.Update(stall, caughtUp), caughtUp))
}

func (o *opener) unpin() {
	if state := o.state; state != nil {
		o.state, o.all, o.scan = nil, nil, nil
		o.call.Keeps(nil)
		state.Unpin()
	}
}

func (o *opener) Abandon(message any) {
	defer o.unpin()
	cmp.Or[run.Behavior](o.next, o.merger).Abandon(message)
}
