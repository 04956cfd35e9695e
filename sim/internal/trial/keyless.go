package trial

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

// keyless is the model of a table with no primary key. Most of its rows are equal to others, so the model
// knows them by their sequence numbers, which it learns from receipts and from scans.
type keyless struct {
	described
	made     map[uint64]item
	ended    map[uint64]uint64 // for a row, the change that updated or deleted it
	targeted map[uint64]bool   // the rows that some revision was sent for, whatever came of it
	head     uint64            // the highest number known to be durable
}

var numberedColumns = append([]string{messages.SeqColumn}, itemColumns...)

type numberedItem struct {
	item
	Seq uint64 `leat:"_leat_seq"`
}

// useKeyless does something with the table, or asks for it if there is none yet.
func (t *trial) useKeyless() {
	if t.keyless != nil {
		pick(t, t.insertKeyless, t.insertKeyless, t.reviseKeyless, t.reviseKeyless, t.reviseKeyless,
			t.scanKeyless, t.sometimes(t.alterKeyless))()
		return
	}
	d := messages.Definition{Name: "keyless", Kind: messages.Table, Columns: keyedDefinitions[0].Columns}
	if t.keylessHasKey {
		d.Key = []string{"key"}
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Create{ID: id, Definition: d, IfAbsent: true}
		return request, t.keyedExchange("create "+d.Name, nil, func(reply messages.Reply) {
			if t.keyless == nil {
				t.keyless = &keyless{
					described: described{reply.(*messages.Described).Relation},
					made:      map[uint64]item{}, ended: map[uint64]uint64{}, targeted: map[uint64]bool{},
				}
			}
		})
	})
}

// learnKeyless notes the row that a number made.
func (t *trial) learnKeyless(seq uint64, row item) {
	k := t.keyless
	if was, known := k.made[seq]; known && was != row {
		t.violate(durable, "number %d of %s was %+v, and is now %+v", seq, k, was, row)
	}
	k.made[seq], k.head = row, max(k.head, seq)
}

func (t *trial) insertKeyless() {
	rows := make([]item, pick(t, 1, 2, 4, 20))
	for i := range rows {
		rows[i] = item{Key: pick(t, keys[:2]...), A: t.Rand.Int64N(2)}
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("insert %d rows into %s", len(rows), t.keyless)
		request := editRequest(id, &keyed{described: t.keyless.described}, rows, messages.Terms{})
		return request, t.keyedExchange(what, nil, func(reply messages.Reply) {
			receipt := reply.(*messages.Appended).Receipt
			if receipt.Rows() != uint64(len(rows)) {
				t.violate(atomic, "%s stored %d", what, receipt.Rows())
			}
			for i, row := range rows {
				t.learnKeyless(receipt.First+uint64(i), row)
			}
		}, messages.ErrOverloaded)
	})
}

// reviseKeyless does what an UPDATE or a DELETE of some rows does once DuckDB has read them, and sends it a while
// later. No row may be ended twice, which would be a lost update.
func (t *trial) reviseKeyless() {
	k := t.keyless
	if t.Down() {
		return
	}
	relation := t.Journal.State().Relation(k.Generation)
	var chosen []numberedItem
	err := scanPages(relation, read.ScanSpec{Columns: numberedColumns}, func(page *messages.Batch) {
		chosen = append(chosen, slices.DeleteFunc(decode[numberedItem](t, page), func(numberedItem) bool {
			return !t.oneIn(3)
		})...)
	})
	if (t.ProcessFaults > 0 || t.Damaged) && err != nil || len(chosen) == 0 && err == nil {
		return // a scan may read a file, and so meet a fault
	}
	var rows []item // none for a delete
	if t.oneIn(2) {
		for _, old := range chosen {
			rows = append(rows, item{Key: pick(t, keys[:2]...), A: (old.A + 1) % 3})
		}
	}
	revision, encodeErr := keylessRevision(relation, chosen, rows)
	if err := errors.Join(err, encodeErr); err != nil {
		t.Fail(fmt.Errorf("cannot prepare a revision: %w", err))
		return
	}
	for _, seq := range revision.Seqs {
		k.targeted[seq] = true
	}
	t.localWriter().do(func() {
		t.Store.Revise(relation, revision, replySink(func(reply messages.Reply) {
			if appended, ok := reply.(*messages.Appended); ok && !t.Down() {
				t.learnRevision(revision.Seqs, rows, appended.Receipt)
			}
		}))
	})
}

func keylessRevision(of *journal.Relation, chosen []numberedItem, rows []item) (revision table.Revision, err error) {
	var routingKeys []messages.Row
	for _, old := range chosen {
		revision.Seqs = append(revision.Seqs, old.Seq)
		routingKeys = append(routingKeys, messages.Row{"key": old.Key})
	}
	if of.Key != nil {
		schema := of.Version().Input(messages.DeleteRows).Schema
		batch, err := messages.Encode(schema, messages.Limits{}, messages.Structs(routingKeys))
		if err != nil {
			return revision, err
		}
		revision.Keys = []*messages.Batch{batch}
	}
	if rows != nil {
		revision.Rows = make([]*messages.Batch, 1)
		revision.Rows[0], err = messages.Encode(of.Schema(), messages.Limits{}, encodeItems(rows, messages.InsertRows))
	}
	return revision, err
}

func (t *trial) learnRevision(seqs []uint64, rows []item, receipt messages.Receipt) {
	k := t.keyless
	t.Trace.Count("path: revision of a table with no primary key")
	if receipt.Rows() != uint64(len(seqs)) {
		t.violate(terms, "a revision of %d rows of %s made %d changes", len(seqs), k, receipt.Rows())
	}
	for i, seq := range seqs {
		change := receipt.First + uint64(i)
		if earlier := k.ended[seq]; earlier != 0 {
			t.violate(terms, "row %d of %s was ended by both %d and %d", seq, k, earlier, change)
		}
		k.ended[seq], k.head = change, max(k.head, change)
		if rows != nil {
			t.learnKeyless(change, rows[i])
		}
	}
}

// scanKeyless requires the very rows that were ended to be gone, and not others that are equal to them.
func (t *trial) scanKeyless() {
	k := t.keyless
	if k == nil {
		return
	}
	t.newClient().ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Scan{ID: id, Relation: k.target(), Columns: numberedColumns}
		key := pick(t, "", keys[0])
		if key != "" {
			request.Filters = []messages.Filter{{Column: "key", Operator: messages.Equal, Values: []any{key}}}
		}
		what, floor, seen := fmt.Sprintf("scan %s for %q", k, key), k.head, map[uint64]bool{}
		return request, &exchange{what: what, reply: func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				for _, row := range decode[numberedItem](t, reply.Rows) {
					t.learnKeyless(row.Seq, row.item)
					seen[row.Seq] = true
				}
				return false
			case *messages.Done:
				t.checkKeyless(what, key, floor, seen)
			case *messages.Failed:
				t.checkFailure(what, reply.Err, nil)
			}
			return true
		}}
	})
}

// checkKeyless checks the rows of a scan for a key, or for any, that began once floor was durable.
func (t *trial) checkKeyless(what, key string, floor uint64, seen map[uint64]bool) {
	k := t.keyless
	for _, seq := range slices.Sorted(maps.Keys(k.made)) {
		selected := key == "" || k.made[seq].Key == key
		switch ended := k.ended[seq]; {
		case seen[seq] && ended != 0 && ended <= floor:
			t.violate(fresh, "%s has row %d, which %d ended", what, seq, ended)
		case !seen[seq] && selected && seq <= floor && !k.targeted[seq]:
			t.violate(durable, "%s lacks row %d, which nobody has changed", what, seq)
		}
	}
}

// alterKeyless trims, which leads to a checkpoint, or adds a column that the trial never names.
func (t *trial) alterKeyless() {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		column := messages.Column{Name: fmt.Sprint("c", id%3), Type: extraColumn.Type}
		change := pick[messages.Alteration](t,
			messages.Trim{Before: t.keyless.head + 1}, messages.AddColumn{Column: column, IfAbsent: true})
		request := &messages.Alter{ID: id, Relation: t.keyless.target(), Change: change}
		return request, t.keyedExchange(fmt.Sprintf("alter %s: %+v", t.keyless, change), nil, ignoreReply)
	})
}
