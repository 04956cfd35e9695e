//go:build cgo

package readers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// comparableForms say how to keep a type that no column has, so that its values still compare as they did.
var comparableForms = map[string]string{
	"INTERVAL": "epoch(…) for its seconds",
	"TIME":     "epoch(…) for its seconds since midnight",
	"ENUM":     "enum_code(…) for its place",
	"UHUGEINT": "CAST(… AS DECIMAL(38,0))",
	"BIGNUM":   "CAST(… AS DECIMAL(38,0))",
	"UNION":    "CAST(… AS JSON)",
	"VARIANT":  "CAST(… AS JSON)",
}

// noteTypes records which of the result's columns would compare otherwise once they have left DuckDB.
func (p *planner) noteTypes(ctx context.Context, bound description) error {
	p.textTypes = bound.textTypes
	for i, column := range bound.schema.Columns() {
		if name := bound.textTypes[i]; name != "" {
			p.result.Unstorable = refuseText(column, name)
			return nil
		}
		collated, err := p.collated(ctx, bound, i)
		if err != nil {
			return err
		}
		if collated {
			p.result.Unstorable = messages.ErrInvalid.Errorf("the column %q has a collation, which no column can keep: "+
				"write decode(encode(…)) for its plain text, and put COLLATE in the queries that read it", column.Name)
			return nil
		}
	}
	return nil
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
// refusing to compare it under another, so at least one of any two is refused.
func (p *planner) collated(ctx context.Context, bound description, column int) (bool, error) {
	if bound.schema.Column(column).Type.Kind != messages.KindText || !p.outline.Collates() {
		return false, nil
	}
	probe := fmt.Sprintf("SELECT #%[1]d = ('' COLLATE nocase), #%[1]d = ('' COLLATE noaccent) FROM (%s) LIMIT 0",
		column+1, bound.text)
	_, err := p.describe(ctx, probe, bound.params)
	if errors.Is(err, messages.ErrInvalid) {
		return true, nil
	}
	return false, err
}

// order returns the ORDER BY as far as a consumer can sort by it, which is not by the text of another type.
func (p *planner) order() []messages.Order {
	order := p.outline.Order(p.result.Schema)
	end := slices.IndexFunc(order, func(by messages.Order) bool {
		return p.textTypes[p.result.Schema.Index(by.Column)] != ""
	})
	if end < 0 {
		return order
	}
	return order[:end]
}
