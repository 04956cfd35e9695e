package table

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
)

// A view's rows are a multiset, with no primary key. Each is kept under its routing key, then the whole
// row, then its sequence number. So a key's rows are together, and of equal rows a delete takes the oldest.

// viewPrefix returns all of a row's key but its number.
func viewPrefix(v *catalog.Version, row []byte) []byte {
	return append(routingKey(v, row), v.CanonicalRow(row)...)
}

// routingKey returns the encoding of a row's routing key, or nil if it has none.
func routingKey(v *catalog.Version, row []byte) []byte {
	if v.Key == nil {
		return nil
	}
	cells := make([][]byte, len(v.KeyPositions))
	for k, position := range v.KeyPositions {
		rest := row
		for range position + 1 {
			cells[k], rest = codec.NextCell(rest)
		}
	}
	return v.Key.AppendCells(nil, cells...)
}

func viewKey(v *catalog.Version, row []byte, seq uint64) string {
	return string(binary.BigEndian.AppendUint64(viewPrefix(v, row), seq))
}

// changeView applies the change numbered r.seq. It reports false if that removes a row which is not there.
func (r *Rows) changeView(v *catalog.Version, op messages.Op, row, old []byte, commit *timeline.Stamp) bool {
	v, row, old = r.conformView(v, row, old)
	if op == messages.Delete {
		return r.removeFromView(v, row)
	}
	if old != nil && !r.removeFromView(v, old) {
		return false
	}
	r.set(viewKey(v, row, r.seq), v, row, commit)
	return true
}

func (r *Rows) removeFromView(v *catalog.Version, row []byte) bool {
	prefix, oldest := string(viewPrefix(v, row)), ""
	r.tree.Ascend(prefix, func(key string, _ Row) bool {
		oldest = key
		return false
	})
	if !strings.HasPrefix(oldest, prefix) {
		return false
	}
	r.take(oldest)
	return true
}

// ErrMissingRow says that a view lacks a row which its plan removes. Rebuilding the view puts that right.
var ErrMissingRow = errors.New("a view's rows differ from its plan's")

func (e *Editor) changeView(op messages.Op, row, old []byte) error {
	e.rows.seq++
	if !e.rows.changeView(e.version, op, row, old, e.commit) {
		return ErrMissingRow
	}
	e.changes = catalog.AppendChange(e.changes, op, row, old)
	return nil
}

// Change takes changes to a view's result.
func (e *Editor) Change(step *messages.Commit) error {
	if step.Rows.Len() == 0 {
		return nil
	}
	batch, err := e.viewRows(step.Rows)
	if err != nil {
		return err
	}
	var olds *messages.Batch
	if step.Old.Len() > 0 {
		if olds, err = e.viewRows(step.Old); err != nil {
			return err
		}
	}
	updates := 0
	for i := range batch.Len() {
		var old []byte
		if step.Op(i) == messages.Update {
			old = rows.Encoded(olds, updates)
			updates++
		}
		if err := e.changeView(step.Op(i), rows.Encoded(batch, i), old); err != nil {
			return err
		}
	}
	return nil
}

// Become makes the changes that leave a view with these rows. A row that goes and one that
// comes with the same routing key are an update.
func (e *Editor) Become(result []*messages.Batch) error {
	going, coming, err := e.difference(result)
	if err != nil {
		return err
	}
	replaceable := map[string][]int{} // places in going
	for i, row := range going {
		if key := string(routingKey(e.version, row)); key != "" {
			replaceable[key] = append(replaceable[key], i)
		}
	}
	replaced := make([][]byte, len(coming))
	for i, row := range coming {
		key := string(routingKey(e.version, row))
		if places := replaceable[key]; len(places) > 0 {
			replaced[i], going[places[0]] = going[places[0]], nil
			replaceable[key] = places[1:]
		}
	}
	for _, row := range going {
		if row != nil {
			err = errors.Join(err, e.changeView(messages.Delete, row, nil))
		}
	}
	for i, row := range coming {
		op := messages.Insert
		if replaced[i] != nil {
			op = messages.Update
		}
		err = errors.Join(err, e.changeView(op, row, replaced[i]))
	}
	return err
}

// difference returns the rows that a view has and a result lacks, and those that the result has and the view lacks.
func (e *Editor) difference(result []*messages.Batch) (going, coming [][]byte, err error) {
	var wanted [][]byte
	lacking := map[string]int{} // how many more times the result has a row than the view does
	for _, page := range result {
		page, err := e.viewRows(page)
		if err != nil {
			return nil, nil, err
		}
		for i := range page.Len() {
			wanted = append(wanted, rows.Encoded(page, i))
			lacking[string(rows.Encoded(page, i))]++
		}
	}
	e.rows.tree.Scan(func(_ string, row Row) bool {
		held := row.As(e.version)
		lacking[string(held)]--
		if lacking[string(held)] < 0 {
			going = append(going, held)
		}
		return true
	})
	for _, row := range wanted {
		if lacking[string(row)] > 0 {
			lacking[string(row)]--
			coming = append(coming, row)
		}
	}
	return going, coming, nil
}

// viewRows returns a query's rows as the view holds them.
// One that was made before there were columns of TIME and INTERVAL has those as text.
func (e *Editor) viewRows(given *messages.Batch) (*messages.Batch, error) {
	schema := e.version.Schema
	names := make([]string, schema.Len())
	for i := range names {
		names[i] = schema.Column(i).Name
	}
	chosen, err := Choose(given, names)
	if err != nil {
		return nil, err
	}
	spelled := false
	for i, name := range names {
		switch now, was := chosen.Schema().Column(i).Type, schema.Column(i).Type; {
		case now.Equal(was):
		case codec.Spelled(now, messages.KindTime, messages.KindInterval).Equal(was):
			spelled = true
		default:
			return nil, messages.ErrSchemaChanged.Errorf("the query's column %q was %s, and is now %s", name, was, now)
		}
	}
	if spelled {
		return rows.Spell(chosen, schema)
	}
	return messages.NewBatch(schema, chosen.Bytes())
}

// Choose returns the named columns of a query's rows, which may have gained others.
func Choose(rows *messages.Batch, names []string) (*messages.Batch, error) {
	schema := rows.Schema()
	positions, columns := make([]int, len(names)), make([]messages.Column, len(names))
	same := len(names) == schema.Len()
	for i, name := range names {
		positions[i] = schema.Index(name)
		if positions[i] < 0 {
			return nil, messages.ErrSchemaChanged.Errorf("the query no longer gives the column %q", name)
		}
		columns[i] = schema.Column(positions[i])
		same = same && positions[i] == i
	}
	if same {
		return rows, nil
	}
	chosen, err := messages.NewSchema(columns...)
	if err != nil {
		return nil, err
	}
	var data []byte
	for row := range rows.Len() {
		for _, position := range positions {
			data = codec.AppendCell(data, rows.Cell(row, position))
		}
	}
	return catalog.TrustedBatch(chosen, data), nil
}
