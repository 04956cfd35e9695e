package trial

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// edit writes to a keyed relation. To a table it inserts, upserts, updates or deletes.
func (t *trial) edit() {
	k := t.keyedRelation()
	if k == nil {
		return
	}
	rows := t.newItems(pick(t, 1, 1, 2, 4, 40))
	var asked messages.Terms
	if k.Kind == messages.Table {
		asked = t.newTableTerms(k, rows)
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("write %v to %s, with action %d", rows[:min(len(rows), 4)], k, asked.Action)
		return editRequest(id, k, rows, asked), t.keyedExchange(what, k, func(reply messages.Reply) {
			if receipt := reply.(*messages.Appended).Receipt; receipt.Last > 0 {
				k.when(receipt.Last, func() { t.checkEdit(what, k, rows, asked, receipt) })
			}
		}, messages.ErrConflict, messages.ErrNotFound, messages.ErrOverloaded)
	})
}

func (t *trial) newItems(count int) []item {
	rows := make([]item, count)
	for i := range rows {
		key := pick(t, keys[:3]...)
		rows[i] = item{Key: key, ID: t.Rand.Int64N(itemIDs), A: t.Rand.Int64N(100), B: t.Rand.Int64N(3)}
	}
	return rows
}

func (t *trial) newTableTerms(k *keyed, rows []item) (asked messages.Terms) {
	asked.Action = pick(t,
		messages.InsertRows, messages.UpsertRows, messages.UpsertRows, messages.UpdateRows, messages.DeleteRows)
	asked.SkipExisting = asked.Action == messages.InsertRows && t.oneIn(2)
	if t.oneIn(5) {
		asked.IfKeys = []messages.KeySeq{{Key: messages.Key{rows[0].Key}, Seq: k.lastOf(rows[0].Key, k.known())}}
	}
	return asked
}

// editRequest is an append of a few rows, or an ingest of more.
func editRequest(id uint64, k *keyed, rows []item, asked messages.Terms) messages.Request {
	if len(rows) <= 4 {
		return &messages.Append{ID: id, Relation: k.target(), Rows: encodeItems(rows, asked.Action), Terms: asked}
	}
	source := func(yield func(messages.Rows, error) bool) {
		for part := range slices.Chunk(rows, 15) {
			if !yield(encodeItems(part, asked.Action), nil) {
				return
			}
		}
	}
	return &messages.Ingest{ID: id, Relation: k.target(), Terms: asked, Source: source}
}

// omitsA reports whether a row is written without its column a, as some that may replace another are.
func omitsA(row item, action messages.Action) bool {
	return row.A%4 == 1 && (action == messages.UpsertRows || action == messages.UpdateRows)
}

func encodeItems(rows []item, action messages.Action) messages.Rows {
	if slices.ContainsFunc(rows, func(row item) bool { return omitsA(row, action) }) {
		return encodePartly(rows, action)
	}
	stored, ids := make([]storedItem, len(rows)), make([]struct{ ID int64 }, len(rows))
	for i, row := range rows {
		stored[i], ids[i].ID = row.stored(), row.ID
	}
	if action == messages.DeleteRows {
		return messages.Structs(ids)
	}
	return messages.Structs(stored)
}

func encodePartly(rows []item, action messages.Action) messages.Rows {
	given := make([]messages.Row, len(rows))
	for i, row := range rows {
		stored := row.stored()
		given[i] = messages.Row{"key": stored.Key, "id": stored.ID, "b": stored.B}
		if !omitsA(row, action) {
			given[i]["a"] = stored.A
		}
	}
	return messages.Structs(given)
}

// lastOf returns a key's last number up to through. An update that moves a row counts for both of its keys.
func (k *keyed) lastOf(key string, through uint64) uint64 {
	for ; through > 0; through-- {
		if c := k.history[through-1]; c.row.Key == key || c.op == messages.Update && c.old.Key == key {
			break
		}
	}
	return through
}

// meets reports whether a write's conditions hold at a number.
func (k *keyed) meets(asked messages.Terms, at uint64) bool {
	return !slices.ContainsFunc(asked.IfKeys, func(condition messages.KeySeq) bool {
		return k.lastOf(condition.Key[0].(string), at) != condition.Seq
	})
}

// changesBy is the specification of a write. It works out the changes that the write should make to the
// rows at a number, and whether those rows allow it at all.
func (k *keyed) changesBy(rows []item, asked messages.Terms, at uint64) (want []change, allowed bool) {
	current := k.rowsAt(at, 0)
	allowed = true
	for _, row := range rows {
		key := item{ID: row.ID}
		was, exists := current[key]
		exists = exists && k.Kind == messages.Table
		if omitsA(row, asked.Action) {
			row.A = was.A
		}
		switch {
		case asked.Action == messages.DeleteRows && exists:
			want = append(want, change{op: messages.Delete, row: was})
			delete(current, key)
		case asked.Action == messages.DeleteRows, asked.SkipExisting && exists: // the row is skipped
		case exists:
			want = append(want, change{op: messages.Update, row: row, old: was})
			allowed = allowed && asked.Action != messages.InsertRows
			current[key] = row
		default:
			want = append(want, change{row: row})
			allowed = allowed && asked.Action != messages.UpdateRows
			current[key] = row
		}
	}
	for i := range want {
		want[i].commit = at + uint64(len(want))
	}
	return want, allowed
}

func (t *trial) checkEdit(what string, k *keyed, rows []item, asked messages.Terms, receipt messages.Receipt) {
	want, allowed := k.changesBy(rows, asked, receipt.First-1)
	allowed = allowed && k.meets(asked, receipt.First-1)
	got := k.history[receipt.First-1 : receipt.Last]
	if !allowed || !slices.Equal(got, want) || int(receipt.Skipped) != len(rows)-len(want) {
		t.violate(terms, "%s, allowed %t, made the changes %v, and not %v", what, allowed, got, want)
	}
}
