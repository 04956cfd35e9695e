package commit

import (
	"math"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// A Go transform's upserts and deletes have different columns, and yet must stay in order. So each run of them is
// packed as one row, which a staging holds and spools as it does any other.

// packedEdit is a [messages.Edit], with its rows encoded for a version of the table.
type packedEdit struct {
	Action  int32
	Version int32
	Rows    []byte
	Absent  []byte
}

var packedSchema = func() *messages.Schema {
	number, blob := messages.Type{Kind: messages.KindInteger}, messages.Type{Kind: messages.KindBlob}
	return catalog.Constant(nil,
		messages.Column{Name: "action", Type: number}, messages.Column{Name: "version", Type: number},
		messages.Column{Name: "rows", Type: blob}, messages.Column{Name: "absent", Type: blob},
	).Schema()
}()

var unlimited = messages.Limits{Row: math.MaxInt32, Commit: math.MaxInt32}

// EncodeOutput returns what a Go transform's function gave, as its [Output] takes it.
func EncodeOutput(target *journal.Relation, given messages.Rows, rowLimit int64) (*messages.Batch, error) {
	if target.Kind != messages.Table {
		return messages.Encode(target.Schema(), unlimited, given)
	}
	edits, ok := given.(messages.Edits)
	if !ok {
		edits = messages.Edits{{Action: outputAction(target), Rows: given}}
	}
	version, limits := target.Version(), messages.Limits{Row: rowLimit, Commit: unlimited.Commit}
	var packed []packedEdit
	for _, edit := range edits {
		if edit.Action > messages.DeleteRows || edit.Rows == nil {
			return nil, messages.ErrInvalid.Errorf("an edit has an unknown Action, or no Rows")
		}
		if err := target.Takes(edit.Action); err != nil {
			return nil, err
		}
		batch, err := messages.Encode(version.Input(edit.Action).Schema, limits, edit.Rows)
		if err != nil {
			return nil, err
		}
		if batch.Len() > 0 {
			packed = append(packed, packedEdit{
				Action: int32(edit.Action), Version: int32(version.Number),
				Rows: batch.Bytes(), Absent: rows.AbsentBitmap(batch),
			})
		}
	}
	return messages.Encode(packedSchema, unlimited, messages.Structs(packed))
}

// applyPacked gives a table's editor a batch of packed edits.
func (w *write) applyPacked(editor *table.Editor, stored *catalog.Entry, batch *messages.Batch) error {
	edits, err := messages.Decode[packedEdit](batch)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		action := messages.Action(edit.Action)
		encodedFor := stored.Versions()[edit.Version].Input(action)
		given, err := rows.NewPartialBatch(encodedFor.Schema, edit.Rows, edit.Absent)
		if err != nil {
			return err
		}
		err = w.eachFilled(given, editor.Given(), func(filled *messages.Batch) error {
			conformed, err := w.conform(filled, encodedFor, stored.Version().Input(action))
			if err != nil {
				return err
			}
			return editor.Apply(conformed, action, false)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
