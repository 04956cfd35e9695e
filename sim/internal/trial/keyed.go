package trial

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// item is a row of the relations that live queries follow. 0 stands for NULL in A and B.
type item struct {
	Key  string
	ID   int64
	A, B int64 `leat:",null"`
}

// storedItem is an item as it is written, with real NULLs.
type storedItem struct {
	Key  string
	ID   int64
	A, B *int64
}

func (i item) stored() storedItem {
	orNull := func(n int64) *int64 {
		if n == 0 {
			return nil
		}
		return &n
	}
	return storedItem{i.Key, i.ID, orNull(i.A), orNull(i.B)}
}

// keyedDefinitions are a table whose routing key can change, an attribute table and a stream.
var keyedDefinitions = func() []messages.Definition {
	d, err := messages.DefinitionOf[storedItem]("items")
	if err != nil {
		panic(err)
	}
	key := []string{"key"}
	return []messages.Definition{
		{Name: "table", Kind: messages.Table, Columns: d.Columns, Key: key, PrimaryKey: []string{"id"}},
		{Name: "attributes", Kind: messages.AttributeTable, Columns: d.Columns, Key: key, Axis: "id"},
		{Name: "stream", Kind: messages.Stream, Columns: d.Columns, Key: key},
	}
}()

// change is one entry of a relation's history, as a subscriber to all of it is told.
type change struct {
	op       messages.Op
	row, old item
	commit   uint64
}

// keyed is the model of one of the keyedDefinitions. Its history is known from the start with no hole, because
// the trial never trims more than it knows. A check of a later point waits until the history gets there.
type keyed struct {
	described
	history  []change
	times    []time.Time // of the commit of each change
	head     uint64      // the highest number known to be durable
	trims    []uint64    // 0, and the last row of each trim that was sent
	deferred []deferredCheck
	consumer *consumer
	holders  holders
	dropSent bool
	dropped  bool
}

// deferredCheck waits for the history to be known up to a number.
type deferredCheck struct {
	at    uint64
	check func()
}

// known returns the last number up to which the history is known.
func (k *keyed) known() uint64 { return uint64(len(k.history)) }

// endsCommit reports whether a known number is 0 or the last of its commit.
func (k *keyed) endsCommit(seq uint64) bool { return seq == 0 || k.history[seq-1].commit == seq }

// specification gives a query's result from a relation's current rows.
type specification func(current map[item]item) bag

// when runs a check once the history is known up to a number.
func (k *keyed) when(at uint64, check func()) {
	k.head = max(k.head, at)
	if at <= k.known() {
		check()
	} else {
		k.deferred = append(k.deferred, deferredCheck{at, check})
	}
}

// rowKey returns what tells a current row from the others. In a stream that is its sequence number.
func (k *keyed) rowKey(i item, seq uint64) item {
	switch k.Kind {
	case messages.Table:
		return item{ID: i.ID}
	case messages.AttributeTable:
		return item{Key: i.Key, ID: i.ID}
	}
	return item{ID: int64(seq)}
}

// rowsAt is the specification of a plain SELECT. A stream lacks its rows up to trimmed.
func (k *keyed) rowsAt(seq, trimmed uint64) map[item]item {
	rows := map[item]item{}
	if k.Kind != messages.Stream {
		trimmed = 0
	}
	for i := trimmed; i < seq; i++ {
		c := k.history[i]
		key := k.rowKey(c.row, i+1)
		if k.Kind == messages.AttributeTable {
			c.row.A, c.row.B = cmp.Or(c.row.A, rows[key].A), cmp.Or(c.row.B, rows[key].B)
		}
		rows[key] = c.row
		if c.op == messages.Delete {
			delete(rows, key)
		}
	}
	return rows
}

// bag is a multiset of rows.
type bag map[item]int

func (b bag) add(i item, n int) {
	b[i] += n
	if b[i] == 0 {
		delete(b, i)
	}
}

// expect checks, once it can, that some rows are what a query gives at a sequence number.
func (t *trial) expect(g guarantee, what string, k *keyed, at uint64, got bag, query specification) {
	got = maps.Clone(got)
	k.when(at, func() {
		if !k.endsCommit(at) {
			t.violate(atomic, "%s is at number %d of %s, inside a commit", what, at, k)
		}
		if want, ok := k.gives(query, at, got); !ok {
			t.violate(g, "%s has %v at number %d of %s, and not %v", what, got, at, k, want)
		}
	})
}

// gives reports whether a query gives some rows at a sequence number, after any one of the trims that were sent.
// It also returns the last result that it worked out.
func (k *keyed) gives(query specification, at uint64, got bag) (want bag, ok bool) {
	for _, trimmed := range k.trims {
		want = query(k.rowsAt(at, trimmed))
		if maps.Equal(got, want) {
			return want, true
		}
	}
	return want, false
}

// expectSince is expect for a read that the store began at some commit between a number and now, as that of a node.
func (t *trial) expectSince(g guarantee, what string, k *keyed, floor uint64, got bag, query specification) {
	now := t.Journal.State().Relation(k.Generation)
	if now == nil {
		return
	}
	head := now.Head()
	k.when(head, func() {
		for at := floor; at <= head; at++ {
			if !k.endsCommit(at) {
				continue
			}
			if _, ok := k.gives(query, at, got); ok {
				return
			}
		}
		t.violate(g, "%s has %v, which is not of any commit from %d to %d of %s", what, got, floor, head, k)
	})
}

// follows reports whether a table's change fits the row that was there before it, if there was one.
func (c change) follows(was item, existed bool) bool {
	switch c.op {
	case messages.Insert:
		return !existed
	case messages.Update:
		return existed && c.old == was
	case messages.Delete:
		return existed && c.row == was
	}
	return existed
}

func changesOf(t *trial, step *messages.Commit) []change {
	var changes []change
	var olds []item
	if step.Old != nil {
		olds = decode[item](t, step.Old)
	}
	for i, row := range decode[item](t, step.Rows) {
		c := change{op: step.Op(i), row: row, commit: step.Last}
		if c.op == messages.Update {
			c.old, olds = olds[0], olds[1:]
		}
		t.Trace.Mix(uint64(c.op)<<60 ^ uint64(row.ID)<<40 ^ uint64(row.A))
		changes = append(changes, c)
	}
	return changes
}

// learnHistory takes a commit, or a part of one, from a subscription to all of a relation.
func (t *trial) learnHistory(k *keyed, step *messages.Commit) {
	for i, c := range changesOf(t, step) {
		switch seq := step.Seq(i); {
		case seq <= k.known() && k.history[seq-1] != c:
			t.violate(durable, "number %d of %s was %+v, and is now %+v", seq, k, k.history[seq-1], c)
		case seq > k.known()+1:
			t.violate(seamless, "the history of %s goes from %d to %d", k, k.known(), seq)
		case seq == k.known()+1:
			k.history, k.times = append(k.history, c), append(k.times, step.Time)
		}
	}
	k.head = max(k.head, step.Last)
	due := slices.DeleteFunc(slices.Clone(k.deferred), func(c deferredCheck) bool { return c.at > k.known() })
	k.deferred = slices.DeleteFunc(k.deferred, func(c deferredCheck) bool { return c.at <= k.known() })
	for _, c := range due {
		c.check()
	}
}

// checkHistory sees that each of a table's changes has the row that it replaced.
func (t *trial) checkHistory(k *keyed) {
	rows := map[int64]item{}
	for i, c := range k.history {
		was, exists := rows[c.row.ID]
		if k.Kind == messages.Table && !c.follows(was, exists) {
			t.violate(ordered, "number %d of %s is %+v, where the row was %+v", i+1, k, c, was)
		}
		rows[c.row.ID] = c.row
		if c.op == messages.Delete {
			delete(rows, c.row.ID)
		}
	}
	if !k.dropped && k.known() != k.head {
		t.violate(durable, "%s ends at %d, though number %d was seen", k, k.known(), k.head)
	}
}
