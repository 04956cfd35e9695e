package trial

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/live"
)

// A trial about migrations has a stream and a table, each with an id and an indexed value. It renames them and their
// columns, widens the value and adds a column, while clients write and read under whichever names they last heard.
// A row's value follows from its id, so the checks (migrations_checks.go) need not know the order of any of that.

var (
	relationNames = []string{"first", "second", "third"} // for which the two relations compete
	idNames       = []string{"id", "number"}
	valueNames    = []string{"value", "amount", "total"}
	addedColumn   = messages.Column{
		Name: "added", Type: messages.Type{Kind: messages.KindText}, NotNull: true, Default: "'x'",
	}
)

const (
	largeValue = 1 << 40     // which an INTEGER cannot hold
	copyPrefix = "changing " // of the text of a view's query, before the name of its relation
)

func valueOf(id int64) int64 { return []int64{largeValue, -1, 0, 1}[id%4] }

// changing is a relation that is migrated.
type changing struct {
	known   messages.Relation // as it was last described, which may be out of date
	view    string            // the name of its copy
	stored  map[int64]bool    // the ids of the writes that were acknowledged
	refused map[int64]bool    // those of the writes that were refused
	readers []*changingReader
}

func (c *changing) target() messages.Target {
	return messages.Target{Name: c.known.Name, Generation: c.known.Generation}
}

func (c *changing) columnNames() []string {
	return []string{c.known.Columns[0].Name, c.known.Columns[1].Name}
}

func (t *trial) chooseMigrationActions() []action {
	t.actions = append(t.actions, slices.Repeat([]func(){t.withChanging(t.writeChanging)}, 30)...)
	t.actions = append(t.actions, slices.Repeat([]func(){t.withChanging(t.migrateChanging)}, 8)...)
	return []action{
		{t.withChanging(t.scanChanging), 15}, {t.withChanging(t.scanCopy), 5}, {t.withChanging(t.followChanging), 5},
		{t.seal, 3}, {t.wait, 4}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 2},
	}
}

// withChanging returns an action on one of the relations, which first makes them if need be.
func (t *trial) withChanging(do func(*changing)) func() {
	return func() {
		if t.changing == nil {
			t.createChanging()
		} else {
			do(pick(t, t.changing...))
		}
	}
}

// createChanging makes the relations, each with its index and its view, unless a fault cuts that short.
func (t *trial) createChanging() {
	var made []*changing
	for i, name := range relationNames[:2] {
		d := messages.Definition{Name: name, Key: idNames[:1], Columns: []messages.Column{
			{Name: idNames[0], Type: messages.Type{Kind: messages.KindBigInt}},
			{Name: valueNames[0], Type: messages.Type{Kind: messages.KindInteger}, NotNull: true},
		}}
		if i == 1 {
			d.Kind, d.Key, d.PrimaryKey = messages.Table, nil, d.Key
		}
		c := &changing{view: "copy of " + name, stored: map[int64]bool{}, refused: map[int64]bool{}}
		c.known = t.define(func(id uint64) messages.Request {
			return &messages.Create{ID: id, Definition: d, IfAbsent: true}
		})
		index := func(id uint64) messages.Request {
			return &messages.CreateIndex{
				ID: id, Name: "index of " + name, Relation: c.target(), Columns: valueNames[:1], IfAbsent: true,
			}
		}
		view := func(id uint64) messages.Request {
			return &messages.CreateView{ID: id, Name: c.view, SQL: copyPrefix + name, IfAbsent: true}
		}
		if c.known.Generation == 0 || t.define(index).Generation == 0 || t.define(view).Generation == 0 {
			return
		}
		made = append(made, c)
	}
	t.changing = made
}

// define sends a request that makes something, and returns its description, which is empty after a fault.
func (t *trial) define(request func(id uint64) messages.Request) (described messages.Relation) {
	if t.Down() {
		return described
	}
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		return request(id), t.streamExchange("define", nil, func(reply messages.Reply) {
			described = reply.(*messages.Described).Relation
		})
	})
	t.settle()
	return described
}

// planCopy plans a view of a relation's id and value, under the names that those had at first.
func planCopy(statement plan.Statement) (plan.Plan, error) {
	bound := cmp.Or(statement.Bound, statement.State.Moment())
	relation, err := statement.State.FindAt(strings.TrimPrefix(statement.Text, copyPrefix), bound)
	if err != nil {
		return nil, err
	}
	projection := live.Projection{Columns: []string{idNames[0], valueNames[0]}}
	return live.NewRouted(live.Source{Relation: relation.NamedAt(bound)}, projection, live.Result{})
}

func (t *trial) migrateChanging(c *changing) {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		names := c.columnNames()
		wider := messages.Type{Kind: pick(t, messages.KindBigInt, messages.KindBigInt, messages.KindHugeInt)}
		change := pick[messages.Alteration](t,
			messages.RenameTo{Name: pick(t, relationNames...)},
			messages.RenameTo{Name: pick(t, relationNames...)},
			messages.RenameColumn{Name: names[0], To: pick(t, idNames...)},
			messages.RenameColumn{Name: names[1], To: pick(t, valueNames...)},
			messages.WidenColumn{Name: names[1], Type: wider},
			messages.DropNotNull{Column: names[1]},
			messages.AddColumn{Column: addedColumn, IfAbsent: true},
		)
		what := fmt.Sprintf("alter %s: %T%+v", c.known.Name, change, change)
		answered := func(reply messages.Reply) {
			t.Trace.Count(fmt.Sprintf("path: %T", change))
			c.known = reply.(*messages.Described).Relation
		}
		failed := t.orOutdated(c, what, messages.ErrExists, messages.ErrNotFound, messages.ErrInvalid)
		return &messages.Alter{ID: id, Relation: c.target(), Change: change}, oneReply(what, answered, failed)
	})
}

// orOutdated returns the check of a request's failure. Its names may be out of date, and so earn it one of some codes.
func (t *trial) orOutdated(c *changing, what string, codes ...messages.Code) func(*messages.Error) {
	return func(err *messages.Error) {
		if !slices.Contains(codes, err.Code) {
			t.checkFailure(what, err, nil)
			return
		}
		t.writer().ask(func(id uint64) (messages.Request, *exchange) {
			learn := func(reply messages.Reply) { c.known = reply.(*messages.Described).Relation }
			return &messages.Describe{ID: id, Relation: c.target()}, t.streamExchange("describe", nil, learn)
		})
	}
}

// writeChanging writes a new row or, to the table, one that it has already.
func (t *trial) writeChanging(c *changing) {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		request, rowID := &messages.Append{ID: id, Relation: c.target()}, int64(id)
		if c.known.Kind == messages.Table && len(c.stored) > 0 && t.oneIn(2) {
			request.Action, rowID = messages.UpsertRows, pick(t, slices.Sorted(maps.Keys(c.stored))...)
		}
		names := c.columnNames()
		row := fmt.Sprintf(`{%q: %d, %q: %d}`, names[0], rowID, names[1], valueOf(rowID))
		request.Rows = messages.JSON([]byte(row))
		what := fmt.Sprintf("write %s to %s", row, c.known.Name)
		refusals := []messages.Code{messages.ErrInvalid, messages.ErrSchemaChanged, messages.ErrOverloaded}
		failed := func(err *messages.Error) {
			c.refused[rowID] = !c.stored[rowID] && slices.Contains(refusals, err.Code)
			t.orOutdated(c, what, refusals...)(err)
		}
		return request, oneReply(what, func(messages.Reply) { c.stored[rowID] = true }, failed)
	})
}
