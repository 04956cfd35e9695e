//go:build cgo

package readers

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/framing"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/live"
)

// projection divides a step between Go and DuckDB, and returns the columns that it makes.
// anchor is a column to read if it needs none.
func (p *planner) projection(ctx context.Context, step *rewrite.Step, anchor string) (live.Projection, *messages.Schema, error) {
	where, rest := step.Split(func(column messages.Type, term rewrite.Term) []any { return p.termValues(ctx, column, term) })
	names, plain := rest.Picks()
	if !plain {
		names = rest.Uses()
		if !slices.ContainsFunc(names, p.isHeld) {
			names = append(names, anchor)
		}
	}
	projection, columns := live.Projection{Where: where}, make([]messages.Column, len(names))
	for i, name := range names {
		columns[i] = step.Input.Column(step.Input.Index(name))
		if plain || p.isHeld(name) {
			projection.Columns = append(projection.Columns, name)
		}
	}
	if plain {
		schema, err := messages.NewSchema(columns...)
		return projection, schema, err
	}
	s, err := p.stage(ctx, rest, columns)
	if err != nil {
		return projection, nil, err
	}
	projection.Then = s
	return projection, s.schema, nil
}

// isHeld reports whether a step's column has values. One that was dropped only keeps its name and its place.
func (p *planner) isHeld(name string) bool {
	c, isBound := boundColumn(p.columns, name)
	return !isBound || !c.Dropped()
}

// stage has DuckDB run a step on rows that it is handed as one parameter, a list of
// structs. So it needs no table, and between calls holds no connection.
type stage struct {
	engine *engine
	query  *duck.Repeated
	given  []any         // the values of its parameters but the last
	list   messages.Type // the type of the last
	schema *messages.Schema
	recast bool
}

// placeColumn follows a stage's columns, in and out, and says which row each is.
const placeColumn = "_leat_place"

// The most that one query is handed, and that may stay in DuckDB with its plan.
const (
	stageRows  = 8192
	stageBytes = 4 << 20
	keptBytes  = 4 << 10
)

func (p *planner) stage(ctx context.Context, step *rewrite.Step, columns []messages.Column) (*stage, error) {
	query, err := step.Text(ctx, placeColumn)
	if err != nil {
		return nil, err
	}
	columns = append(columns, messages.Column{Name: placeColumn, Type: messages.Type{Kind: messages.KindInteger}})
	row := messages.Type{Kind: messages.KindStruct}
	var source rewrite.Source
	var items []string
	for _, c := range columns {
		value := cast("NULL", c.Type)
		if p.isHeld(c.Name) {
			row.Fields = append(row.Fields, messages.Field{Name: c.Name, Type: c.Type})
			value = "given._leat_row." + messages.QuoteName(c.Name)
		}
		items = append(items, value+" AS "+messages.QuoteName(c.Name))
		if c.Name == placeColumn || step.IsSystem(c.Name) {
			source.System = append(source.System, c.Name)
		} else {
			source.Columns = append(source.Columns, c.Name)
		}
	}
	s := &stage{engine: p.engine, query: new(duck.Repeated), given: query.Params, list: messages.Type{Kind: messages.KindList, Fields: []messages.Field{{Type: row}}}}
	source.SQL = fmt.Sprintf("SELECT %s FROM (SELECT unnest(%s) AS _leat_row) AS given",
		strings.Join(items, ", "), cast(fmt.Sprint("$", len(query.Params)+1), s.list))
	s.query.Text, err = p.rewritten(ctx, query, func(context.Context, rewrite.Reference) (rewrite.Source, error) { return source, nil })
	if err != nil {
		return nil, err
	}
	placed, err := p.describe(ctx, s.query.Text, s.params([]byte{}))
	if err != nil {
		return nil, err
	}
	s.recast = placed.recast
	s.schema, err = messages.NewSchema(placed.schema.Columns()[:placed.schema.Len()-1]...)
	return s, err
}

func (s *stage) params(list []byte) []any {
	return append(slices.Clip(s.given), duck.Typed{Type: s.list, Cell: list})
}

func (s *stage) Schema() *messages.Schema { return s.schema }

func (s *stage) Map(ctx context.Context, rows [][]byte) error {
	session, err := s.engine.connect(actors.Statement{})
	if err != nil {
		return err
	}
	defer session.close()
	for next := 0; next < len(rows); {
		var list, placed []byte
		for n := 0; next < len(rows) && n < stageRows && len(list) < stageBytes; next++ {
			if row := rows[next]; row != nil {
				var place [4]byte
				binary.LittleEndian.PutUint32(place[:], uint32(next))
				placed = framing.Append(append(placed[:0], row...), place[:])
				list, rows[next], n = framing.Append(list, placed), nil, n+1
			}
		}
		if list == nil {
			break
		}
		err := session.Repeat(ctx, s.query, s.params(list), len(list) <= keptBytes, func(results *messages.Batch) {
			for i := range results.Len() {
				const framedPlace = 1 + 4
				row := results.EncodedRow(i)
				rows[binary.LittleEndian.Uint32(row[len(row)-4:])] = row[:len(row)-framedPlace]
			}
		})
		if err != nil {
			return rewrite.Restate(err)
		}
	}
	return nil
}
