//go:build cgo

package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// comparableForms are advice for the types that no column can have: how to store a value so that
// it still compares as it did.
var comparableForms = map[string]string{
	"TIME_NS":  "CAST(… AS TIME)",
	"ENUM":     "enum_code(…) for its place",
	"UHUGEINT": "CAST(… AS HUGEINT)",
	"BIGNUM":   "CAST(… AS HUGEINT)",
	"UNION":    "CAST(… AS JSON)",
	"VARIANT":  "CAST(… AS JSON)",
}

// noteUnstorable records why the result cannot be stored, if one of its columns would compare
// differently once it has left DuckDB.
func (p *planner) noteUnstorable(ctx context.Context, described description) error {
	for i, column := range described.schema.Columns() {
		if typeName := described.textTypes[i]; typeName != "" {
			p.result.Unstorable = refuseText(column, typeName)
			return nil
		}
		collated, err := p.collated(ctx, described, i)
		if err != nil {
			return err
		}
		if collated {
			p.result.Unstorable = refuseCollation(column)
			return nil
		}
	}
	return nil
}

func refuseCollation(column messages.Column) error {
	return messages.ErrInvalid.Errorf("the column %q has a collation, which no column can keep: "+
		"write decode(encode(…)) for its plain text, and put COLLATE in the queries that read it", column.Name)
}

func refuseText(column messages.Column, typeName string) error {
	advice := fmt.Sprintf("CAST(… AS %s) if its text is what you want", column.Type)
	if form := comparableForms[typeName]; form != "" {
		advice = form + ", or " + advice
	}
	return messages.ErrInvalid.Errorf("the column %q holds %s, which no column can keep, "+
		"and as text it would compare differently: write %s", column.Name, typeName, advice)
}

// collated reports whether a column of the result has a collation. DuckDB shows that only by
// refusing to compare the column under a different collation. The probe tries two, so one is different.
func (p *planner) collated(ctx context.Context, described description, column int) (bool, error) {
	if described.schema.Column(column).Type.Kind != messages.KindText || !p.outline.Collates() {
		return false, nil
	}
	probe := fmt.Sprintf("SELECT #%[1]d = ('' COLLATE nocase), #%[1]d = ('' COLLATE noaccent) FROM (%s) LIMIT 0",
		column+1, described.text)
	_, err := p.describe(ctx, probe, described.params)
	if errors.Is(err, messages.ErrInvalid) {
		return true, nil
	}
	return false, err
}

// order returns as much of the ORDER BY as a consumer can sort by, and whether that leaves any of it out.
func (p *planner) order() (order []messages.Order, partial bool) {
	order, whole := p.outline.Order(p.result.Schema)
	if end := slices.IndexFunc(order, p.sortsDifferently); end >= 0 {
		return order[:end], true
	}
	return order, !whole
}

// sortsDifferently reports whether a column may sort in another way once it has left DuckDB: as the text of a type
// that no column has, or without its collation.
func (p *planner) sortsDifferently(by messages.Order) bool {
	i := p.result.Schema.Index(by.Column)
	switch p.result.Schema.Column(i).Type.Kind {
	case messages.KindText, messages.KindJSON, messages.KindList, messages.KindStruct, messages.KindMap:
		return p.textTypes[i] != "" || p.outline.Collates()
	default:
		return p.textTypes[i] != ""
	}
}
