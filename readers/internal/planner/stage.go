//go:build cgo

package planner

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// stage is the [live.Stage] that has DuckDB run a step. It passes the rows as one more parameter,
// a list of structs, so it needs no table and holds no connection between calls.
type stage struct {
	engine   Engine
	query    *duck.Repeated
	params   []any         // the values of the step's own parameters
	listType messages.Type // the type of the parameter that has the rows
	schema   *messages.Schema
	recast   bool // see [duck.Rows.Recast]
}

// indexColumn is the last column of a stage's input and of its output. It matches each result to its row.
const (
	indexColumn      = "_leat_place"
	indexBytes       = 4
	framedIndexBytes = 1 + indexBytes
)

const (
	// One query is given at most about this many rows and bytes.
	stageRows  = 8192
	stageBytes = 4 << 20
	// A prepared query holds on to its last parameters, so it is kept only if the rows took at most this much.
	keptBytes = 4 << 10
)

// newStage returns a stage that runs a step on rows which have some columns.
func (p *planner) newStage(ctx context.Context, step *rewrite.Step, columns []messages.Column) (*stage, error) {
	query, err := step.Text(ctx, indexColumn)
	if err != nil {
		return nil, err
	}
	columns = append(columns, messages.Column{Name: indexColumn, Type: messages.Type{Kind: messages.KindInteger}})
	source, listType := p.listSource(step, columns, len(query.Params)+1)
	resolve := func(context.Context, rewrite.Reference) (rewrite.Source, error) { return source, nil }
	text, err := p.rewritten(ctx, query, resolve)
	if err != nil {
		return nil, err
	}

	s := &stage{engine: p.engine, query: &duck.Repeated{Text: text}, params: query.Params, listType: listType}
	described, err := p.describe(ctx, text, s.paramsWith([]byte{}))
	if err != nil {
		return nil, err
	}
	s.recast = described.recast
	s.schema, err = messages.NewSchema(described.schema.Columns()[:described.schema.Len()-1]...)
	return s, err
}

// listSource returns a source that reads its rows from a numbered parameter, and that parameter's type.
func (p *planner) listSource(
	step *rewrite.Step, columns []messages.Column, parameter int,
) (source rewrite.Source, listType messages.Type) {
	rowType := messages.Type{Kind: messages.KindStruct}
	for _, c := range columns {
		if p.hasValues(c.Name) {
			rowType.Fields = append(rowType.Fields, messages.Field{Name: c.Name, Type: c.Type})
		}
		if c.Name == indexColumn || step.IsSystem(c.Name) {
			source.System = append(source.System, c.Name)
		} else {
			source.Columns = append(source.Columns, c.Name)
			source.Types = append(source.Types, c.Type)
		}
	}
	listType = messages.Type{Kind: messages.KindList, Fields: []messages.Field{{Type: rowType}}}

	selected := sqlcolumns.Select(columns, func(c messages.Column) string {
		if !p.hasValues(c.Name) {
			return sqlcolumns.Cast("NULL", c.Type)
		}
		return "given._leat_row." + messages.QuoteName(c.Name)
	})
	list := sqlcolumns.Cast(fmt.Sprint("$", parameter), listType)
	source.SQL = fmt.Sprintf("%s FROM (SELECT unnest(%s) AS _leat_row) AS given", selected, list)
	return source, listType
}

func (s *stage) paramsWith(list []byte) []any {
	return append(slices.Clip(s.params), duck.Typed{Type: s.listType, Cell: list})
}

// Schema implements [live.Stage].
func (s *stage) Schema() *messages.Schema { return s.schema }

// Map implements [live.Stage].
func (s *stage) Map(ctx context.Context, encoded [][]byte) error {
	conn, err := s.engine.Connect()
	if err != nil {
		return err
	}
	defer conn.Release()
	putBack := func(results *messages.Batch) {
		for i := range results.Len() {
			row := rows.Encoded(results, i)
			index := binary.LittleEndian.Uint32(row[len(row)-indexBytes:])
			encoded[index] = row[:len(row)-framedIndexBytes]
		}
	}
	for next := 0; next < len(encoded); {
		var list []byte
		list, next = takeRows(encoded, next)
		if list == nil {
			break
		}
		if err := conn.Repeat(ctx, s.query, s.paramsWith(list), len(list) <= keptBytes, putBack); err != nil {
			return rewrite.Restate(err)
		}
	}
	return nil
}

// takeRows moves rows into the list for one query, starting at an index, and returns where it stopped.
// It leaves nil in their place, which is the right result for each row that the query filters out.
func takeRows(rows [][]byte, from int) (list []byte, next int) {
	var indexed []byte
	taken := 0
	for next = from; next < len(rows) && taken < stageRows && len(list) < stageBytes; next++ {
		if rows[next] == nil {
			continue
		}
		var index [indexBytes]byte
		binary.LittleEndian.PutUint32(index[:], uint32(next))
		indexed = codec.AppendCell(append(indexed[:0], rows[next]...), index[:])
		list = codec.AppendCell(list, indexed)
		rows[next] = nil
		taken++
	}
	return list, next
}
