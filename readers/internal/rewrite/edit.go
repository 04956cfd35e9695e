package rewrite

import (
	"context"
	"strings"

	"github.com/leatdb/leat/readers/statement"
)

// editor changes some expressions wherever they are in a query, without regard to what names mean.
type editor struct {
	*Query
	ctx    context.Context
	picks  func(node) bool
	change func(node) error
	around []node // the nodes that hold the one being changed, outermost first
}

// edit changes the picked expressions in any part of a tree, innermost first.
func (e *editor) edit(value any) error {
	switch v := value.(type) {
	case []any:
		for _, part := range v {
			if err := e.edit(part); err != nil {
				return err
			}
		}
	case node:
		picked := e.picks(v) // as it was written, before its parts change
		if err := e.keepNames(v); err != nil {
			return err
		}
		e.around = append(e.around, v)
		for _, key := range sortedKeys(v) {
			if err := e.edit(v[key]); err != nil {
				return err
			}
		}
		e.around = e.around[:len(e.around)-1]
		if picked {
			return e.change(v)
		}
	}
	return nil
}

// keepNames gives an alias to each item of a select list that is named as it prints, and is about to change.
func (e *editor) keepNames(query node) error {
	for _, item := range elements[node](query["select_list"]) {
		if text(item, "alias") != "" || !contains(item, e.picks) || len(starsOf(item)) > 0 {
			continue
		}
		printed, err := e.print(e.ctx, selectFrom(node{"type": "EMPTY"}, item))
		if err != nil {
			return err
		}
		item["alias"] = strings.ReplaceAll(strings.TrimPrefix(printed, "SELECT "), statement.ListMark, "list")
	}
	return nil
}
