package deliver

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// merger is the actor that serves a subscription to several relations. Routers run apart, so none could say that
// the others have nothing earlier. One state can: the merger reads all its relations from that, in order of
// moment, and at the head only asks the routers to wake it. For a slow consumer it keeps a page of each.
type merger struct {
	*Subscriptions
	self    *run.Ref
	call    *run.Call
	watcher *Watcher
	sources []*source
	from    messages.Start
	resumed *call.Resumed   // empty unless it was cut off
	after   timeline.Moment // where it starts

	greeted bool
	// held is the last step taken. It gets a cursor once no other is found to share its moment.
	held     *messages.Commit
	told     timeline.Moment // no cursor before this may be given
	caughtUp bool
	resting  bool // it has reported progress lately
	stall    KnownStall
	cut      Cut // set while caught_up waits for the relations' views and transforms
}

type restOver struct{}

func (m *merger) Start() {
	m.begin()
	m.Receive(run.Wake{})
}

func (m *merger) begin() {
	m.call.OnWake(m.self.Wake)
	// On a new connection, only a cut shows whether a stall that the consumer knows of still holds.
	if unsure := !m.caughtUp || m.stall != ""; unsure && !m.call.Finished() {
		m.cut = m.writers.CutFor(m.call, m.generations(), m.self.Wake)
		m.cut.Start()
	}
}

func (m *merger) generations() (generations []uint64) {
	for _, s := range m.sources {
		generations = append(generations, s.target.Generation)
	}
	return generations
}

func (m *merger) Receive(message any) {
	switch message := message.(type) {
	case *Watch:
		m.watcher.Heard(message)
		if !m.watcher.Changed {
			return
		}
	case restOver:
		m.resting = false
	}
	m.do(m.turn)
}

// do runs some work unless the subscription is over, and ends that if the work fails.
func (m *merger) do(work func() error) {
	if m.call.Finished() {
		return
	}
	err := m.call.Ended()
	if err == nil {
		err = m.takeCut()
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		m.end(err)
	}
}

// takeCut lets go of the cut once it is ready. A writer that is stalled does not end the subscription.
func (m *merger) takeCut() error {
	if m.cut == nil {
		return nil
	}
	state := m.cut.Take()
	if state == nil {
		return nil
	}
	defer state.Unpin()
	m.cut = nil
	if _, err := m.find(state.WithoutStalls()); !m.caughtUp || errors.Is(err, messages.ErrDropped) {
		return err
	}
	return nil
}

func (m *merger) find(state *journal.State) (*journal.Several, error) {
	targets := make([]messages.Target, len(m.sources))
	for i, s := range m.sources {
		targets[i] = s.target
	}
	return state.FindSeveral(targets)
}

func (m *merger) stalls() []string {
	stalls := make([]string, len(m.sources))
	for i, s := range m.sources {
		stalls[i] = m.writers.StallOf(s.target.Generation)
	}
	return stalls
}

// turn delivers about a page, and then either wakes itself or waits for a change.
func (m *merger) turn() error {
	stalls := m.stalls() // first, so that the state has all that came before they changed
	state := m.env.Journal.Pin()
	defer state.Unpin()
	all, err := m.find(state)
	if err != nil || !m.call.HasCredit() {
		return err
	}
	if slices.ContainsFunc(all.Relations, m.writers.ShowsErased) {
		return AwaitRebuild(m.env, m.self)
	}
	if !m.greeted {
		if err := m.greet(all); err != nil {
			return err
		}
	}
	steps, due, err := m.merge(all)
	switch {
	case err != nil:
		m.deliver(steps)
		return err
	case due == never:
		steps = append(steps, m.headMarkers(all, cmp.Or(stalls...))...)
	case len(steps) == 0 && m.held == nil && due-1 > m.told:
		steps = append(steps, m.marker(messages.Progress, all, due-1))
	}
	for _, s := range m.sources {
		s.report()
	}
	m.deliver(steps)
	if due == never {
		m.watcher.Watch(all.Relations, stalls)
	}
	if due != never || m.watcher.Changed {
		m.self.Wake()
	}
	return nil
}

// greet finds where each relation starts, and announces the columns there.
func (m *merger) greet(all *journal.Several) (err error) {
	within := -1 // the relation in which an earlier connection broke, inside a moment
	switch {
	case m.resumed.Seen != 0:
		if within, err = m.placeInside(all); err != nil {
			return err
		}
	case m.from.Beginning:
		if m.after, err = all.Start(m.from, m.env.Clock.Now()); err != nil {
			return err
		}
	}
	m.told = max(m.told, m.after)
	var greeting []messages.Commit
	for i, s := range m.sources {
		switch set := all.Relations[i].Extents(); {
		case i < within:
			s.at.Position, err = set.LastAt(m.after + 1)
		case i > within:
			s.at.Position, err = set.LastAt(m.after)
		}
		if err != nil {
			return err
		}
		greeting = append(greeting, s.greet(all.Relations[i]))
	}
	m.greeted = true
	m.deliver(greeting)
	return nil
}

// placeInside starts just before the moment of the last row that the consumer has, but in that row's relation after
// the row. It returns which relation that is.
func (m *merger) placeInside(all *journal.Several) (within int, err error) {
	within = slices.IndexFunc(m.sources, func(s *source) bool { return s.label == m.resumed.Within })
	if within < 0 {
		return 0, messages.ErrInvalid.Errorf("the subscription does not follow %.300q", m.resumed.Within)
	}
	m.env.Reach("several relations resumed inside a moment")
	s := m.sources[within]
	s.at, err = read.Inside(all.Relations[within].Extents(), m.resumed.Seen)
	m.after, m.told = s.at.End.Time-1, s.at.End.Time
	return within, err
}

// merge returns about a page of the next steps, and a moment before which nothing is left.
func (m *merger) merge(all *journal.Several) (steps []messages.Commit, due timeline.Moment, err error) {
	for i, s := range m.sources {
		s.dropIfErased(all.Relations[i])
		if err := s.findDue(all.Relations[i]); err != nil {
			return nil, 0, err
		}
	}
	page := m.env.Tuning.PageBytes
	for weight, refills := 0, 0; ; {
		i := m.earliest()
		s, relation := m.sources[i], all.Relations[i]
		if held := m.held; held != nil && timeline.MomentOf(held.Time) < s.due {
			m.held, m.told = nil, timeline.MomentOf(held.Time)
			held.Cursor, held.More = all.CursorAt(m.told), false
			steps = append(steps, *held)
		}
		if s.due == never || weight >= page || refills > len(m.sources) {
			return steps, s.due, nil
		}
		if len(s.steps) == 0 {
			var markers []messages.Commit
			markers, err = s.refill(relation, m.after, page/len(m.sources))
			steps, refills = append(steps, markers...), refills+1
		} else {
			if held := m.held; held != nil {
				held.Cursor, held.More = "", true
				steps = append(steps, *held)
			}
			weight += read.Weight(s.steps[:1])
			m.held, err = s.take()
		}
		if err == nil {
			err = s.findDue(relation)
		}
		if err != nil {
			return steps, 0, err
		}
	}
}

// earliest returns which source is due first. Of those that are due together, it is the first that was named.
func (m *merger) earliest() (first int) {
	for i, s := range m.sources {
		if s.due < m.sources[first].due {
			first = i
		}
	}
	return first
}

// headMarkers returns what the consumer has yet to be told at the head.
func (m *merger) headMarkers(all *journal.Several, stall string) []messages.Commit {
	head := all.Head()
	switch {
	case !m.caughtUp && m.cut == nil:
		m.caughtUp = true
		caughtUp := m.marker(messages.CaughtUp, all, head)
		return append(m.stall.Update(stall, caughtUp), caughtUp)
	case m.cut == nil && stall != string(m.stall):
		return m.stall.Update(stall, m.marker("", all, head))
	case m.caughtUp && m.told < head && !m.resting:
		m.resting = true
		m.env.Clock.AfterFunc(m.env.Tuning.ProgressEvery, func() { m.self.Send(restOver{}) })
		return []messages.Commit{m.marker(messages.Progress, all, head)}
	}
	return nil
}

func (m *merger) marker(kind messages.Marker, all *journal.Several, at timeline.Moment) messages.Commit {
	m.told = max(m.told, at)
	return messages.Commit{Marker: kind, Time: at.Time(), Cursor: all.CursorAt(at)}
}

func (m *merger) deliver(steps []messages.Commit) {
	if len(steps) > 0 {
		m.call.Reply(&messages.Delivery{ID: m.call.ID, Commits: steps})
	}
}

func (m *merger) end(err error) {
	if m.cut != nil {
		m.cut.GiveUp()
	}
	m.watcher.Stop()
	m.call.Fail(err)
	m.self.Stop()
}

func (m *merger) Abandon(any) { m.end(errActorFailed) }
