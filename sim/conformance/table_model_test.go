package conformance_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// holding has a composite primary key, and a routing key that an update can change.
type holding struct {
	Branch  string `leat:"branch,primary"`
	ID      int64  `leat:"id,primary"`
	Owner   string `leat:"owner,key"`
	Balance int64  `leat:"balance"`
}

func (h holding) key() string { return fmt.Sprintf("%s %03d", h.Branch, h.ID) }

var owners = []string{"1", "2", "10"}

// part is some of a table's rows, as a subscriber asks for them.
type part struct {
	options []leat.ReadOption
	has     func(holding) bool
}

var parts = []part{
	{nil, func(holding) bool { return true }},
	{[]leat.ReadOption{leat.Key("1")}, func(h holding) bool { return h.Owner == "1" }},
	{[]leat.ReadOption{leat.Where("balance", ">", 1000)}, func(h holding) bool { return h.Balance > 1000 }},
	{
		[]leat.ReadOption{leat.Key("2"), leat.Key("10"), leat.Where("branch", "=", "a")},
		func(h holding) bool { return h.Owner != "1" && h.Branch == "a" },
	},
}

// sees returns the changes as a subscriber to the part is told them. A row that enters it is an insert, and one
// that leaves it a delete.
func (p part) sees(changes []leat.Change[holding]) (seen []leat.Change[holding]) {
	for _, c := range changes {
		is := p.has(c.Row)
		was := c.Old != nil && p.has(*c.Old)
		switch {
		case is && (was || c.Old == nil):
			seen = append(seen, c)
		case is:
			seen = append(seen, leat.Change[holding]{Seq: c.Seq, Op: leat.Insert, Row: c.Row})
		case was:
			seen = append(seen, leat.Change[holding]{Seq: c.Seq, Op: leat.Delete, Row: *c.Old})
		}
	}
	return seen
}

func changesIn[T any](commits []leat.Commit[T]) (changes []leat.Change[T]) {
	for _, commit := range commits {
		changes = append(changes, commit.Changes...)
	}
	return changes
}

// tableModel is a table, and all that it should hold.
type tableModel struct {
	*rig.Rig
	random   *rand.Rand
	table    *leat.Table[holding]
	changes  []leat.Change[holding]
	ends     []uint64 // of the commits that are not trimmed
	trimmed  uint64
	counter  uint64
	watchers []rig.Follower[holding]
}

func (m *tableModel) attach() {
	m.table, m.watchers = rig.Need(leat.DeclareTable[holding](m.Ctx, m.DB, "holdings"))(m), nil
	for _, p := range parts {
		f := rig.NewFollower(m, rig.WholeCommits(m.table.Subscribe(m.Ctx, p.options...)))
		f.Replay()
		m.watchers = append(m.watchers, f)
	}
}

func (m *tableModel) head() uint64 { return uint64(len(m.changes)) }

func (m *tableModel) rowsAt(seq uint64) map[string]holding {
	rows := map[string]holding{}
	for _, c := range m.changes[:seq] {
		rows[c.Row.key()] = c.Row
		if c.Op == leat.Delete {
			delete(rows, c.Row.key())
		}
	}
	return rows
}

func (m *tableModel) lastSeq(owner string) (seq uint64) {
	for _, c := range m.changes {
		if c.Row.Owner == owner || c.Old != nil && c.Old.Owner == owner {
			seq = c.Seq
		}
	}
	return seq
}

func (m *tableModel) anyRow() holding {
	n := m.random.IntN
	return holding{[]string{"a", "b"}[n(2)], int64(n(8)), owners[n(3)], int64(998 + n(6))}
}

// expect returns the changes that a write makes, or its refusal.
func (m *tableModel) expect(rows []holding, action messages.Action, skip bool) ([]leat.Change[holding], error) {
	var changes []leat.Change[holding]
	current := m.rowsAt(m.head())
	for _, row := range rows {
		old, there := current[row.key()]
		c := leat.Change[holding]{Seq: m.head() + uint64(len(changes)) + 1, Row: row}
		switch {
		case action == messages.DeleteRows && !there, there && skip:
			continue
		case action == messages.DeleteRows:
			c.Op, c.Row = leat.Delete, old
		case action == messages.InsertRows && there:
			return nil, leat.ErrConflict
		case action == messages.UpdateRows && !there:
			return nil, leat.ErrNotFound
		case there:
			c.Op, c.Old = leat.Update, &old
		}
		current[row.key()] = row
		if c.Op == leat.Delete {
			delete(current, row.key())
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (m *tableModel) write() {
	actions := []messages.Action{messages.InsertRows, messages.UpsertRows, messages.UpdateRows, messages.DeleteRows}
	action := actions[m.random.IntN(len(actions))]
	rows := make([]holding, 1+m.random.IntN(4))
	bulk := action != messages.DeleteRows && m.random.IntN(6) == 0
	if bulk {
		rows = make([]holding, 300)
	}
	var keys []any
	for i := range rows {
		rows[i] = m.anyRow()
		keys = append(keys, messages.Key{rows[i].Branch, rows[i].ID})
	}
	skip := action == messages.InsertRows && m.random.IntN(2) == 0
	owner := m.anyRow().Owner
	want, refusal := m.expect(rows, action, skip)
	guard := m.lastSeq(owner)
	if m.random.IntN(10) == 0 {
		guard, refusal = guard+1, leat.ErrConflict
	}
	options := []leat.WriteOption{leat.Producer("p", m.counter+1), leat.IfKeySeq(owner, guard), leat.IfSeq(m.head())}
	if skip {
		options = append(options, leat.SkipExisting())
	}
	send := func() (leat.Receipt, error) {
		switch {
		case bulk:
			return m.table.Ingest(m.Ctx, rig.Each(rows), append(options, leat.As(action))...)
		case action == messages.DeleteRows:
			return m.table.Delete(m.Ctx, keys, options...)
		case action == messages.UpdateRows:
			return m.table.Update(m.Ctx, rows, options...)
		case action == messages.UpsertRows:
			return m.table.Upsert(m.Ctx, rows, options...)
		}
		return m.table.Insert(m.Ctx, rows, options...)
	}
	m.Logf("action %d of %d rows, skip %t, after %d", action, len(rows), skip, m.head())
	if refusal != nil {
		m.Refused(rig.ErrorOf(send()), refusal)
		return
	}
	receipt := rig.Need(send())(m)
	rig.Same(m, "rows written", receipt.Rows(), uint64(len(want)))
	rig.Same(m, "rows skipped", receipt.Skipped, uint64(len(rows)-len(want)))
	receipt.Duplicate = true
	rig.Same(m, "a repeat's receipt", rig.Need(send())(m), receipt)
	m.counter++
	if len(want) == 0 {
		return
	}
	m.changes = append(m.changes, want...)
	m.ends = append(m.ends, m.head())
	for i, p := range parts {
		if seen := p.sees(want); len(seen) > 0 {
			rig.Same(m, fmt.Sprint("live changes of part ", i), changesIn(m.watchers[i].Through(m.head())), seen)
		}
	}
}

func (m *tableModel) checkScan(table *leat.Table[holding], seq uint64, p part, options ...leat.ScanOption) {
	for _, option := range p.options {
		options = append(options, option)
	}
	got, want := map[string]holding{}, m.rowsAt(seq)
	maps.DeleteFunc(want, func(_ string, h holding) bool { return !p.has(h) })
	rows := rig.Need(rig.Gather(table.Scan(m.Ctx, options...)))(m)
	for _, row := range rows {
		got[row.key()] = row
	}
	rig.Same(m, fmt.Sprintf("the rows at %d of %d", seq, m.head()), []any{len(rows), got}, []any{len(want), want})
}

func (m *tableModel) check(table *leat.Table[holding]) {
	p, probe := parts[m.random.IntN(len(parts))], m.anyRow()
	m.checkScan(table, m.head(), p)
	if len(m.ends) > 0 {
		seq := m.ends[m.random.IntN(len(m.ends))]
		m.checkScan(table, seq, p, leat.Through(seq))
	}
	row, found, err := table.Get(m.Ctx, probe.Branch, probe.ID)
	want, there := m.rowsAt(m.head())[probe.key()]
	rig.Same(m, "Get", []any{row, found, err}, []any{want, there, nil})
	last := rig.Need(table.LastSeq(m.Ctx, probe.Owner))(m)
	rig.Same(m, "the last number of "+probe.Owner, last, m.lastSeq(probe.Owner))
	from := m.trimmed + m.random.Uint64N(m.head()-m.trimmed+1)
	options := append(slices.Clip(p.options), leat.FromSeq(from+1))
	replayed := rig.NewFollower(m, table.Subscribe(m.Ctx, options...)).Replay()
	rig.Same(m, fmt.Sprint("the changes after ", from), changesIn(replayed), p.sees(m.changes[from:]))
}

func (m *tableModel) maintain() {
	kind := m.random.IntN(6)
	m.Logf("maintenance %d", kind)
	switch kind {
	case 0:
		m.Reopen()
		m.attach()
	case 1, 2:
		m.OK(m.DB.Seal(m.Ctx))
	case 3:
		if n := m.random.IntN(len(m.ends)/2 + 1); n > 0 {
			m.trimmed, m.ends = m.ends[n-1], m.ends[n:]
			rig.Need(m.DB.Alter(m.Ctx, "holdings", messages.Trim{Before: m.trimmed + 1}))(m)
		}
	case 4:
		definition := rig.Need(messages.DefinitionOf[holding]("holdings"))(m)
		extra := addColumn(fmt.Sprint("extra", m.random.Uint32()), messages.KindText).Column
		definition.Columns = append(definition.Columns, extra)
		change := messages.MigrateTo{Definition: definition}
		for _, c := range rig.Need(m.DB.Describe(m.Ctx, "holdings"))(m).Columns[len(definition.Columns)-1:] {
			change.Drop = append(change.Drop, c.Name)
		}
		rig.Need(m.DB.Alter(m.Ctx, "holdings", change))(m)
	case 5:
		backup := filepath.Join(m.TempDir(), "backup")
		rig.Need(m.DB.Backup(m.Ctx, backup))(m)
		rig.Need(leat.Verify(m.Ctx, backup))(m)
		copied := rig.Need(leat.Open(m.Ctx, backup))(m)
		defer copied.Close()
		m.check(rig.Need(leat.UseTable[holding](m.Ctx, copied, "holdings"))(m))
	}
}

func TestATableAgreesWithAModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rig.EachWay(t, func(r *rig.Rig) {
				m := &tableModel{Rig: r, random: rand.New(rand.NewPCG(seed, 0))}
				m.attach()
				for i := 0; i < 100 && !r.Failed(); i++ {
					if m.random.IntN(4) == 0 {
						m.maintain()
					} else {
						m.write()
					}
					if m.random.IntN(2) == 0 {
						m.check(m.table)
					}
				}
				r.OK(r.Close())
				rig.Need(leat.Verify(r.Ctx, r.Dir))(r)
			}, leat.WithLimits(leat.Limits{Commit: 2 << 10}))
		})
	}
}
