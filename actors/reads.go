package actors

import (
	"context"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// view returns the moment that a read sees, pinned until its call ends. It is taken before
// the send returns, so it includes every commit that was acknowledged before the read began.
func (s *Store) view(c *call, snapshot uint64) (*journal.State, error) {
	if c.state != nil {
		return c.state, nil
	}
	if snapshot == 0 {
		c.state = s.journal.Pin()
		return c.state, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.state = s.snapshots[snapshot]
	if c.state == nil {
		return nil, messages.ErrClosed.Errorf("the snapshot is closed")
	}
	c.state.PinAgain()
	return c.state, nil
}

func (s *Store) find(c *call, snapshot uint64, target messages.Target) (*journal.Relation, error) {
	state, err := s.view(c, snapshot)
	if err != nil {
		return nil, err
	}
	return state.Find(target)
}

func (s *Store) openSnapshot(c *call) error {
	if err := s.track(c); err != nil {
		return err
	}
	state, _ := s.view(c, 0)
	s.mu.Lock()
	s.snapshots[c.serial] = state
	s.mu.Unlock()
	c.reply(&messages.SnapshotOpened{ID: c.id, Snapshot: c.serial, Moment: state.Moment().Time()})
	closeIfEnded := func() {
		if cause := c.ended(); cause != nil {
			s.mu.Lock()
			delete(s.snapshots, c.serial)
			s.mu.Unlock()
			c.fail(cause)
		}
	}
	c.onWake(closeIfEnded)
	closeIfEnded()
	return nil
}

func (s *Store) describe(c *call, r *messages.Describe) error {
	state, err := s.view(c, r.Snapshot)
	if err != nil {
		return err
	}
	relation, err := state.Lookup(r.Relation)
	if err != nil {
		return err
	}
	described := s.crew.describe(state, relation)
	for i := 0; r.Files && i < described.Segments; i++ {
		described.Files = append(described.Files, relation.Extents().Path(relation.Extents().Segments()[i]))
	}
	c.finish(&messages.Described{ID: c.id, Relation: described})
	return nil
}

func (s *Store) list(c *call, r *messages.List) error {
	state, err := s.view(c, r.Snapshot)
	if err != nil {
		return err
	}
	listed := &messages.Listed{ID: c.id}
	for relation := range state.Relations() {
		listed.Relations = append(listed.Relations, s.crew.describe(state, relation))
	}
	c.finish(listed)
	return nil
}

func (s *Store) readMark(c *call, r *messages.ReadMark) error {
	relation, err := s.find(c, 0, r.Relation)
	if err != nil {
		return err
	}
	mark := relation.Mark(r.Producer)
	last, _ := mark.Find(mark.Counter())
	c.finish(&messages.Marked{ID: c.id, Counter: last.Counter, Receipt: last.Outcome.Receipt(relation.Cursors())})
	return nil
}

func (s *Store) readLastSeq(c *call, r *messages.ReadLastSeq) error {
	relation, err := s.find(c, r.Snapshot, r.Relation)
	if err != nil {
		return err
	}
	key, err := relation.EncodeKey(r.Key)
	if err != nil {
		return err
	}
	return s.read(c, func(context.Context) (Result, error) {
		seq, err := read.LastSeq(relation.Extents(), key)
		return Result{reply: &messages.LastSeq{ID: c.id, Seq: seq}}, err
	})
}

func (s *Store) scan(c *call, r *messages.Scan) error {
	state, err := s.view(c, r.Snapshot)
	if err != nil {
		return err
	}
	relation, from, err := state.Start(r.Relation, r.From, s.Clock.Now())
	if err != nil {
		return err
	}
	scan, err := read.NewScan(relation, read.ScanSpec{Columns: r.Columns, Selection: r.Selection})
	if err != nil {
		return err
	}
	scan.PageBytes = s.Tuning.PageBytes
	since, through := r.From.Time, r.Through
	oldest := relation.First()
	if relation.HasRows() { // they outlast the changes that made them
		oldest--
		if r.From.Beginning {
			from = 0
		}
	}
	return s.read(c, func(context.Context) (_ Result, err error) {
		if !since.IsZero() {
			if from, err = relation.Extents().FirstAt(since); err != nil {
				return Result{}, err
			}
		}
		if through == 0 {
			through = relation.Head()
		} else if through < oldest {
			return Result{}, relation.ErrTrimmed()
		}
		if through, err = relation.Extents().Floor(through); err != nil {
			return Result{}, err
		}
		scan.Narrow(from, through)
		return Result{Rows: scan}, nil
	})
}

// get is a scan whose filters fix the identity or the primary key, which an index then answers.
func (s *Store) get(c *call, r *messages.Get) error {
	relation, err := s.find(c, r.Snapshot, r.Relation)
	if err != nil {
		return err
	}
	key := relation.Identity
	if relation.HasRows() {
		key = relation.Definition().RowKey()
	}
	if relation.Kind == messages.View {
		key = relation.Key
	}
	if len(key) == 0 {
		return relation.ErrNoIdentity("be looked up by one")
	}
	names := slices.Sorted(maps.Keys(r.Match))
	var given, wanted []string
	for _, name := range names {
		given = append(given, messages.FoldName(name))
	}
	for _, name := range key {
		wanted = append(wanted, messages.FoldName(name))
	}
	slices.Sort(given)
	slices.Sort(wanted)
	if !slices.Equal(given, wanted) && !slices.Equal(given, []string{messages.IDColumn}) {
		return messages.ErrInvalid.Errorf("a lookup in %q needs a value for each of %q, or for a stream's %s alone, but got %.300q",
			relation.Name, key, messages.IDColumn, given)
	}
	filters := make([]messages.Filter, len(names))
	for i, name := range names {
		if filters[i], err = read.KeyFilter(relation.Entry, name, r.Match[name]); err != nil {
			return err
		}
	}
	target := messages.Target{Name: relation.Name, Generation: relation.Generation()}
	return s.scan(c, &messages.Scan{Relation: target, Snapshot: r.Snapshot, Selection: messages.Selection{Filters: filters}})
}

func (s *Store) query(c *call, r *messages.Query) error {
	if s.SQL == nil {
		return messages.ErrUnsupported.Errorf("this store runs without SQL")
	}
	state, err := s.view(c, r.Snapshot)
	if err != nil {
		return err
	}
	statement := Statement{Text: r.SQL, Params: slices.Clone(r.Params), View: state}
	if r.Snapshot == 0 {
		statement.Write, statement.Revise = s.writerFor(c), s.reviser(c, r.SQL)
	}
	return s.read(c, func(ctx context.Context) (Result, error) { return s.SQL.Run(ctx, statement) })
}

// writerFor returns [Statement.Write] for a statement's call. Unlike Ask it waits for the true outcome
// even after ctx ends, so that closing the store answers a statement as it does an append.
func (s *Store) writerFor(statement *call) func(context.Context, messages.Request) (messages.Reply, error) {
	return func(ctx context.Context, request messages.Request) (messages.Reply, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		replies := make(lastReply, 1)
		c := &call{store: s, sink: replies, origin: statement.origin}
		s.serve(ctx, c, request)
		defer context.AfterFunc(ctx, c.Cancel)()
		reply := <-replies
		return reply, Failure(ctx, reply)
	}
}
