package trial

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/quickcheck"
)

// A stream and a table have these columns, and from the start the check that low <= high. While rows that leave
// columns out are written to them, low gets other defaults, and further checks each forbid one value of high.
const (
	ruledStream = "ruled_stream"
	ruledTable  = "ruled_table"
	ruledValues = 60
)

type ruledRow struct {
	ID    int64     `leat:"id,key"`
	Tag   int64     `leat:"tag"`
	Low   *int64    `leat:"low,notnull,default=1"`
	High  *int64    `leat:"high"`
	Token uuid.UUID `leat:"token,default=uuid()"`
	Made  time.Time `leat:"made,default=now()"`
}

type storedRuledRow struct {
	ruledRow
	Seq  uint64    `leat:"_leat_seq"`
	Time time.Time `leat:"_leat_ts"`
}

// rules is what a trial knows of those two relations.
type rules struct {
	sent      []ruledRow          // by tag
	stored    []int64             // the tags that are known to be in the stream
	forbidden []int64             // the values of high that a check may forbid
	tokens    map[int64]uuid.UUID // of the table's rows, by id
}

// slowly starts a check that only a slowChecker can read, so that the store treats it as one that takes SQL.
const slowly = "slowly: "

type slowChecker struct{}

func (slowChecker) PrepareCheck(_ context.Context, text string, columns *messages.Schema) (plan.Check, error) {
	return quickcheck.New(strings.TrimPrefix(text, slowly), columns), nil
}

func (t *trial) chooseRuleActions() []action {
	t.rules.tokens = map[int64]uuid.UUID{}
	read := func() { t.readRuled(pick(t, ruledStream, ruledTable)) }
	return []action{
		{t.writeRuled, 60}, {t.writeRuled, 30}, {t.alterRuled, 10}, {read, 5},
		{t.wait, 4}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 1},
	}
}

func (t *trial) lookUpRuled(name string) *journal.Relation {
	relation, _ := t.Journal.State().Lookup(messages.Target{Name: name})
	return relation
}

// hasRuled reports whether both relations exist. If not, it asks for one.
func (t *trial) hasRuled() bool {
	for _, name := range []string{ruledStream, ruledTable} {
		if t.lookUpRuled(name) != nil {
			continue
		}
		d, err := messages.DefinitionOf[ruledRow](name)
		if err != nil {
			panic(err)
		}
		d.Constraints = []messages.Constraint{{Name: "ordered", Check: pick(t, "", slowly) + "low <= high"}}
		if name == ruledTable {
			d.Kind, d.PrimaryKey = messages.Table, d.Key
		}
		t.writer().ask(func(id uint64) (messages.Request, *exchange) {
			request := &messages.Create{ID: id, Definition: d, IfAbsent: true}
			return request, t.streamExchange("create "+name, nil, ignoreReply)
		})
		return false
	}
	return true
}

// writeRuled writes one row to either relation or to both. A producer may send that twice.
func (t *trial) writeRuled() {
	if !t.hasRuled() {
		return
	}
	row := ruledRow{ID: t.Rand.Int64N(6), Tag: int64(len(t.rules.sent))}
	given := messages.Row{"id": row.ID, "tag": row.Tag}
	if t.oneIn(2) {
		row.Low = new(t.Rand.Int64N(ruledValues / 2))
		given["low"] = *row.Low
	}
	if t.oneIn(2) {
		row.High = new(t.Rand.Int64N(ruledValues))
		given["high"] = *row.High
	}
	t.rules.sent = append(t.rules.sent, row)
	names := pick(t, []string{ruledStream}, []string{ruledTable}, []string{ruledTable, ruledStream})
	repeats := t.oneIn(4)
	send := func(id uint64) (messages.Request, *exchange) {
		var writes []messages.Write
		for i, name := range names {
			w := &messages.Append{ID: id, Relation: messages.Target{Name: name}}
			w.Rows = messages.Structs([]messages.Row{given})
			if name == ruledTable {
				w.Action = messages.UpsertRows
			}
			if repeats && i == 0 {
				w.Producer, w.Counter = fmt.Sprint("tag ", row.Tag), 1
			}
			writes = append(writes, w)
		}
		if len(writes) == 1 {
			return writes[0].(*messages.Append), t.ruledExchange(row, names)
		}
		return &messages.Transact{ID: id, Writes: writes}, t.ruledExchange(row, names)
	}
	t.writer().ask(send)
	if repeats {
		t.writer().ask(send)
	}
}

func (t *trial) ruledExchange(row ruledRow, names []string) *exchange {
	what := fmt.Sprintf("write the tag %d to %v", row.Tag, names)
	stored := func(messages.Reply) {
		if slices.Contains(names, ruledStream) {
			t.rules.stored = append(t.rules.stored, row.Tag)
		}
	}
	return oneReply(what, stored, func(err *messages.Error) {
		mayBreak := slices.Contains(names, ruledTable) && row.Low != nil // against the high that the row keeps
		if row.High != nil {
			mayBreak = row.Low == nil || *row.Low > *row.High || slices.Contains(t.rules.forbidden, *row.High)
		}
		switch {
		case err.Code == messages.ErrInvalid && mayBreak:
			t.Trace.Count("path: write refused by a check")
		case err.Code == messages.ErrOverloaded && t.limits.Queue > 0:
		default:
			t.checkFailure(what, err, nil)
		}
	})
}

func (t *trial) alterRuled() {
	if !t.hasRuled() {
		return
	}
	name, value := pick(t, ruledStream, ruledTable), t.Rand.Int64N(ruledValues)
	var change messages.Alteration = messages.SetDefault{Column: "low", Default: fmt.Sprint(value / 4)}
	forbids := t.oneIn(2) && !slices.Contains(t.rules.forbidden, value)
	if forbids {
		t.rules.forbidden = append(t.rules.forbidden, value)
		check := pick(t, "", slowly) + fmt.Sprint("high <> ", value)
		change = messages.AddConstraint{Constraint: messages.Constraint{Name: fmt.Sprint("not_", value), Check: check}}
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("alter %s: %+v", name, change)
		request := &messages.Alter{ID: id, Relation: messages.Target{Name: name}, Change: change}
		return request, oneReply(what, ignoreReply, func(err *messages.Error) {
			if !forbids || err.Code != messages.ErrInvalid {
				t.checkFailure(what, err, nil)
			}
		})
	})
}

// readRuled checks all of a relation's rows against what it was known to have when they were asked for.
func (t *trial) readRuled(name string) {
	if t.Down() || t.lookUpRuled(name) == nil {
		return
	}
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		before, stored := t.lookUpRuled(name), slices.Clone(t.rules.stored)
		var rows []storedRuledRow
		request := &messages.Scan{ID: id, Relation: messages.Target{Name: name}}
		request.Columns = []string{"id", "tag", "low", "high", "token", "made", messages.SeqColumn, messages.TimeColumn}
		return request, &exchange{what: "read " + name, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				rows = append(rows, decode[storedRuledRow](t, reply.Rows)...)
				return false
			case *messages.Failed:
				t.checkFailure("read "+name, reply.Err, nil)
			default:
				t.checkRuled(before, rows, stored)
			}
			return true
		}}
	})
}

func (t *trial) checkRuled(before *journal.Relation, rows []storedRuledRow, storedTags []int64) {
	tags, tokens := map[int64]bool{}, map[uuid.UUID]bool{}
	for _, row := range rows {
		forbids := func(c messages.Constraint) bool { return c.Name == fmt.Sprint("not_", *row.High) }
		switch {
		case row.High != nil && (*row.Low > *row.High || slices.ContainsFunc(before.Constraints(), forbids)):
			t.violate(checked, "the row %d of %s breaks a check", row.Seq, before.Name)
		case tags[row.Tag] || tokens[row.Token] || row.Token.Version() != 4:
			t.violate(checked, "the row %d of %s is there twice, or has no UUID of its own", row.Seq, before.Name)
		case row.Made.After(row.Time):
			t.violate(checked, "the row %d of %s was made at %v, after its commit", row.Seq, before.Name, row.Made)
		case before.Kind == messages.Stream:
			t.checkLow(before, row)
		case t.rules.tokens[row.ID] != uuid.Nil && t.rules.tokens[row.ID] != row.Token:
			t.violate(checked, "an upsert has given the row with the id %d another token", row.ID)
		default:
			t.rules.tokens[row.ID] = row.Token
		}
		tags[row.Tag], tokens[row.Token] = true, true
	}
	for _, tag := range storedTags {
		if before.Kind == messages.Stream && !tags[tag] {
			t.violate(durable, "the tag %d is not in %s", tag, before.Name)
		}
	}
}

// checkLow requires a stream's row to have the value that was sent, or else the default as of its commit.
func (t *trial) checkLow(stream *journal.Relation, row storedRuledRow) {
	if row.Seq > stream.Head() { // its version may be a later one, so it is left to the next read
		return
	}
	columns := stream.VersionOf(row.Seq).Schema
	want := columns.Column(columns.Index("low")).Default
	if sent := t.rules.sent[row.Tag].Low; sent != nil {
		want = strconv.FormatInt(*sent, 10)
	}
	if strconv.FormatInt(*row.Low, 10) != want {
		t.violate(checked, "the row %d of %s has the low %d, and should have %s", row.Seq, ruledStream, *row.Low, want)
	}
}
