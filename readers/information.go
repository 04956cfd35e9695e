//go:build cgo

package readers

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

// informationRow is a row of a table of information_schema. The columns that it lacks are NULL.
type informationRow map[string]any

// These are DuckDB's columns, in its order. Each is text, unless a type follows its name.
var (
	tablesSchema = informationSchema(`table_catalog table_schema table_name table_type self_referencing_column_name
		reference_generation user_defined_type_catalog user_defined_type_schema user_defined_type_name
		is_insertable_into is_typed commit_action TABLE_COMMENT`)
	columnsSchema = informationSchema(`table_catalog table_schema table_name column_name ordinal_position:INTEGER
		column_default is_nullable data_type character_maximum_length:INTEGER character_octet_length:INTEGER
		numeric_precision:INTEGER numeric_precision_radix:INTEGER numeric_scale:INTEGER datetime_precision:INTEGER
		interval_type interval_precision:INTEGER character_set_catalog character_set_schema character_set_name
		collation_catalog collation_schema collation_name domain_catalog domain_schema domain_name udt_catalog
		udt_schema udt_name scope_catalog scope_schema scope_name maximum_cardinality:BIGINT dtd_identifier
		is_self_referencing:BOOLEAN is_identity:BOOLEAN identity_generation identity_start identity_increment
		identity_maximum identity_minimum identity_cycle:BOOLEAN is_generated generation_expression
		is_updatable:BOOLEAN COLUMN_COMMENT`)
)

func informationSchema(spelled string) (columns []messages.Column) {
	kinds := map[string]messages.Kind{
		"": messages.KindText, "INTEGER": messages.KindInteger, "BIGINT": messages.KindBigInt,
		"BOOLEAN": messages.KindBoolean,
	}
	for column := range strings.FieldsSeq(spelled) {
		name, kind, _ := strings.Cut(column, ":")
		columns = append(columns, messages.Column{Name: name, Type: messages.Type{Kind: kinds[kind]}})
	}
	return columns
}

// precisionBits is what DuckDB gives as the numeric_precision of its binary numbers.
var precisionBits = map[messages.Kind]int{
	messages.KindInteger: 32, messages.KindBigInt: 64, messages.KindHugeInt: 128,
	messages.KindFloat: 24, messages.KindDouble: 53,
}

// information returns the source for a table of information_schema, which is made from the session's state.
func (s *session) information(ctx context.Context, table string) (rewrite.Source, error) {
	if err := noteCatalogRead(plan.Statement{State: s.state, Within: s.within}); err != nil {
		return rewrite.Source{}, err
	}
	if messages.FoldName(table) == rewrite.InformationTables {
		return informationSource(tablesSchema, tableRows(s.state), nil)
	}
	rows, types, err := s.columnRows(ctx)
	if err != nil {
		return rewrite.Source{}, err
	}
	dataType := fmt.Sprintf("([%s]::TEXT[])[(r->>'type')::INTEGER]", strings.Join(types, ", "))
	return informationSource(columnsSchema, rows, map[string]string{"data_type": dataType})
}

func rowOf(relation *journal.Relation) informationRow {
	// These are what current_database() and current_schema() give.
	return informationRow{"table_catalog": "memory", "table_schema": "main", "table_name": relation.Name}
}

func tableRows(state *journal.State) []informationRow {
	rows := []informationRow{}
	for relation := range state.Listed() {
		row := rowOf(relation)
		row["table_type"] = "BASE TABLE"
		if relation.Derived != nil {
			row["table_type"] = "VIEW"
		}
		row["is_insertable_into"], row["is_typed"] = yesOrNo(relation.Derived == nil && !relation.Retired), "NO"
		rows = append(rows, row)
	}
	return rows
}

// columnRows also returns an expression for DuckDB's spelling of each distinct type. A row has its number, from 1.
func (s *session) columnRows(ctx context.Context) (rows []informationRow, types []string, err error) {
	rows = []informationRow{}
	numbers := map[string]int{}
	for relation := range s.state.Listed() {
		columns, err := s.currentColumns(ctx, relation)
		if err != nil {
			return nil, nil, err
		}
		for i, c := range columns {
			spelling := "typeof(" + sqlcolumns.Cast("NULL", c.Type) + ")"
			if numbers[spelling] == 0 {
				types = append(types, spelling)
				numbers[spelling] = len(types)
			}
			row := rowOf(relation)
			row["ordinal_position"], row["type"] = i+1, numbers[spelling]
			row.describe(c)
			rows = append(rows, row)
		}
	}
	return rows, types, nil
}

// currentColumns binds a plain view, whose types follow its sources'. One that no longer binds has those that it had.
func (s *session) currentColumns(ctx context.Context, relation *journal.Relation) ([]messages.Column, error) {
	if relation.Kind == messages.PlainView {
		binder := &session{Conn: s.Conn, state: s.state} // s is in the middle of its own query
		all := views(plan.Statement{State: s.state})
		if columns, err := binder.columnsOfView(ctx, all, "FROM "+messages.QuoteName(relation.Name)); err == nil {
			return columns, nil
		}
	}
	return relation.Schema().Columns(), ctx.Err()
}

func (row informationRow) describe(c messages.Column) {
	row["column_name"], row["is_nullable"], row["is_generated"] = c.Name, yesOrNo(!c.NotNull), "NEVER"
	if c.Default != "" {
		row["column_default"] = c.Default
	}
	digits, radix := precisionBits[c.Type.Kind], 2
	if c.Type.Kind == messages.KindDecimal {
		digits, radix = c.Type.Precision, 10
	}
	if digits > 0 {
		row["numeric_precision"], row["numeric_precision_radix"], row["numeric_scale"] = digits, radix, c.Type.Scale
	}
}

func yesOrNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

// informationSource gives DuckDB the rows as one string, which costs its parser nothing for each. computed has the
// expressions of the columns that are worked out from a row, r.
func informationSource(
	columns []messages.Column, rows []informationRow, computed map[string]string,
) (source rewrite.Source, err error) {
	encoded, err := json.Marshal(rows)
	if err != nil {
		return source, err
	}
	selected := sqlcolumns.Select(columns, func(c messages.Column) string {
		if expression, ok := computed[c.Name]; ok {
			return expression
		}
		return sqlcolumns.Cast("r->>'"+c.Name+"'", c.Type)
	})
	source.SQL = selected + " FROM (SELECT unnest(from_json(" + quoted(string(encoded)) + `, '["JSON"]')) AS r)`
	for _, c := range columns {
		source.Columns, source.Types = append(source.Columns, c.Name), append(source.Types, c.Type)
	}
	source.Schema, err = messages.NewSchema(columns...)
	return source, err
}

// quoted returns a string literal.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
