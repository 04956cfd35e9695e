package trial

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// This file has the trials in which writers race for the values of a unique column, in a table and in a stream.

// claim is a row of either.
type claim struct {
	ID    int64 `leat:"id,primary"`
	Value *int64
	Write int // the place of its write in claims.writes
}

// claims is a relation with a unique column, and what has been sent to it.
type claims struct {
	definition messages.Definition
	created    bool
	// constrained is set once the constraint is known to be there. It then holds from the sequence number since on.
	constrained bool
	since       uint64
	writes      []*claimWrite
}

type claimWrite struct {
	rows    []claim
	terms   messages.Terms
	stored  bool   // it was acknowledged, and not all of it was skipped
	refused bool   // as a conflict
	holder  uint64 // of the value, according to that refusal
}

var uniqueValue = messages.Constraint{Name: "one_each", Unique: []string{"value"}}

func (t *trial) chooseUniqueActions() []action {
	table, err := messages.DefinitionOf[claim]("claims")
	if err != nil {
		panic(err)
	}
	for _, d := range []messages.Definition{table, {Name: "claimed", Columns: table.Columns}} {
		c := &claims{definition: d, constrained: !t.oneIn(3)}
		if c.constrained {
			c.definition.Constraints = []messages.Constraint{uniqueValue}
		}
		t.claims = append(t.claims, c)
	}
	t.actions = append(t.actions, slices.Repeat([]func(){t.claim, t.claim, t.claim, t.claimInTransaction}, 20)...)
	t.actions = append(t.actions, t.constrain, t.constrain)
	return []action{{t.seal, 2}, {t.wait, 4}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 2}}
}

// someClaims returns a relation that exists or, having asked for one, nil.
func (t *trial) someClaims() *claims {
	c := pick(t, t.claims...)
	if c.created {
		return c
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Create{ID: id, Definition: c.definition, IfAbsent: true}
		return request, t.streamExchange("create "+c.definition.Name, nil, func(messages.Reply) { c.created = true })
	})
	t.settle()
	return nil
}

func (c *claims) target() messages.Target { return messages.Target{Name: c.definition.Name} }

// constrain adds the constraint while writes are on their way.
func (t *trial) constrain() {
	c := t.someClaims()
	if c == nil || c.constrained {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := "constrain " + c.definition.Name
		answered := func(reply messages.Reply) {
			t.Trace.Count("path: unique constraint added")
			c.constrained, c.since = true, reply.(*messages.Described).Relation.Last
		}
		failed := func(err *messages.Error) {
			t.checkFailureIn(what, err, nil, messages.ErrConflict, messages.ErrExists)
		}
		change := messages.AddConstraint{Constraint: uniqueValue}
		return &messages.Alter{ID: id, Relation: c.target(), Change: change}, oneReply(what, answered, failed)
	})
}

// newClaimWrite returns a write that is likely to want the same values as its neighbours, or as a much earlier one.
func (t *trial) newClaimWrite(c *claims, rows int) *claimWrite {
	const tableRows, tableValues, spacing = 12, 30, 100
	w := &claimWrite{terms: messages.Terms{SkipExisting: c.constrained && t.oneIn(4)}}
	if c.definition.Kind == messages.Table && !w.terms.SkipExisting {
		w.terms.Action = messages.UpsertRows
	}
	for i := range rows {
		value := len(c.writes)*spacing + i
		switch {
		case c.definition.Kind == messages.Table:
			value = t.Rand.IntN(tableValues)
		case (c.constrained || t.oneIn(10)) && t.oneIn(2*rows):
			value = (len(c.writes) - pick(t, 1, 1, 2, 3, t.Rand.IntN(len(c.writes)+1))) * spacing
		}
		row := claim{ID: t.Rand.Int64N(tableRows), Value: new(int64(value)), Write: len(c.writes)}
		if t.oneIn(8) {
			row.Value = nil
		}
		w.rows = append(w.rows, row)
	}
	c.writes = append(c.writes, w)
	return w
}

func (w *claimWrite) append(id uint64, c *claims) *messages.Append {
	return &messages.Append{ID: id, Relation: c.target(), Rows: messages.Structs(w.rows), Terms: w.terms}
}

// claimExchange notes what comes of the request that commits a write.
func (t *trial) claimExchange(c *claims, w *claimWrite) *exchange {
	what := fmt.Sprintf("write %d to %s", w.rows[0].Write, c.definition.Name)
	answered := func(reply messages.Reply) { w.stored = reply.(*messages.Appended).Receipt.Last > 0 }
	return oneReply(what, answered, func(err *messages.Error) { t.claimFailed(what, w, err) })
}

func (t *trial) claimFailed(what string, w *claimWrite, err *messages.Error) {
	switch err.Code {
	case messages.ErrConflict:
		w.refused, w.holder = true, err.Actual
	case messages.ErrOverloaded, messages.ErrTooLarge, messages.ErrClosed: // other trials see that these have a cause
	default:
		t.checkFailure(what, err, nil)
	}
}

func (t *trial) claim() {
	c := t.someClaims()
	if c == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		w := t.newClaimWrite(c, pick(t, 1, 1, 2, 3, 12))
		var request messages.Request = w.append(id, c)
		switch {
		case t.oneIn(5):
			request = &messages.Transact{ID: id, Writes: []messages.Write{w.append(0, c)}}
		case t.oneIn(4):
			source := func(yield func(messages.Rows, error) bool) { yield(messages.Structs(w.rows), nil) }
			request = &messages.Ingest{ID: id, Relation: c.target(), Source: source, Terms: w.terms}
		}
		return request, t.claimExchange(c, w)
	})
}

func (t *trial) claimInTransaction() {
	c, writer := t.someClaims(), t.writer()
	if c == nil {
		return
	}
	writer.ask(func(begin uint64) (messages.Request, *exchange) {
		w := t.newClaimWrite(c, pick(t, 1, 2))
		return &messages.Begin{ID: begin}, &exchange{what: "begin a claim", reply: func(reply messages.Reply) bool {
			opened, isOpen := reply.(*messages.SnapshotOpened)
			if isOpen {
				t.writeAndCommit(writer, c, w, opened)
			}
			return !isOpen
		}}
	})
}

func (t *trial) writeAndCommit(writer *client, c *claims, w *claimWrite, opened *messages.SnapshotOpened) {
	const what = "claim in a transaction"
	commit := func(messages.Reply) {
		writer.ask(func(id uint64) (messages.Request, *exchange) {
			return &messages.Transact{ID: id, Transaction: opened.Snapshot}, t.claimExchange(c, w)
		})
	}
	failed := func(err *messages.Error) {
		t.claimFailed(what, w, err)
		writer.cancel(opened.ID)
	}
	writer.ask(func(id uint64) (messages.Request, *exchange) {
		request := w.append(id, c)
		request.Transaction = opened.Snapshot
		return request, oneReply(what, commit, failed)
	})
}
