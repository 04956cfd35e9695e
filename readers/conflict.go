//go:build cgo

package readers

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/readers/statement"
)

// onConflict is an ON CONFLICT clause.
type onConflict struct {
	columns  []string       // nil for any constraint
	update   statement.Part // empty for DO NOTHING
	replaces bool           // it stands for OR REPLACE, and sets each column that is inserted
}

func (on *onConflict) updates() bool { return on.replaces || on.update.Text != "" }

// onlySkips reports whether all that the clause asks is what the store does to skip existing rows.
func (on *onConflict) onlySkips(target *journal.Relation) (bool, error) {
	keys := len(uniqueKeys(target))
	if keys > 0 && on.columns == nil && !on.updates() {
		return true, nil
	}
	_, err := on.keyIn(target)
	switch {
	case err != nil, keys == 1 && !on.updates():
		return true, err
	case target.Kind == messages.Table:
		return false, nil
	case on.updates():
		return false, messages.ErrInvalid.Errorf("only a table takes DO UPDATE, and %q is %s: use DO NOTHING",
			target.Name, withArticle(target.Kind))
	}
	return false, messages.ErrUnsupported.Errorf(
		"ON CONFLICT cannot choose among the unique keys of a stream: leave its columns out, to skip a clash with any")
}

// keyIn returns the one key of a relation that the clause is for.
func (on *onConflict) keyIn(relation *journal.Relation) (uniqueKey, error) {
	keys := uniqueKeys(relation)
	switch {
	case len(keys) == 0:
		return uniqueKey{}, messages.ErrInvalid.Errorf(
			"%q has no primary key, identity or unique constraint for a row to conflict with", relation.Name)
	case on.columns == nil && len(keys) > 1:
		return uniqueKey{}, messages.ErrInvalid.Errorf(
			"%q has several unique keys: choose one with ON CONFLICT (columns) DO UPDATE", relation.Name)
	case on.columns == nil:
		return keys[0], nil
	}
	columns, err := writtenColumns(relation, on.columns)
	if err != nil {
		return uniqueKey{}, err
	}
	lacking := func(name string) bool { return !hasColumn(columns, name) }
	for _, key := range keys {
		if len(key.names) == len(columns) && !slices.ContainsFunc(key.names, lacking) {
			return key, nil
		}
	}
	return uniqueKey{}, messages.ErrInvalid.Errorf("%q has no primary key, identity or unique constraint of just (%s)",
		relation.Name, strings.Join(on.columns, ", "))
}

// uniqueKey is a primary key, an identity, or the columns of a unique index.
type uniqueKey struct {
	relation *journal.Relation
	names    []string
	index    *catalog.Index // nil unless it is an index's
}

func uniqueKeys(relation *journal.Relation) (keys []uniqueKey) {
	if names := slices.Concat(relation.PrimaryKey, relation.Identity); len(names) > 0 {
		keys = append(keys, uniqueKey{relation: relation, names: names})
	}
	for _, x := range relation.UniqueIndexes() {
		keys = append(keys, uniqueKey{relation: relation, names: relation.Version().Names(x.Columns), index: x})
	}
	return keys
}

// valueOf returns the value that one of a table's rows has in the key, or nil if it conflicts with no row.
func (k uniqueKey) valueOf(batch *messages.Batch, i int) []byte {
	v := k.relation.Version()
	if k.index == nil {
		return v.RowKey.AppendRow(nil, batch, i)
	}
	return k.relation.AppendValue(nil, k.index, v, rows.Encoded(batch, i))
}

// find returns the row that has a value.
func (k uniqueKey) find(current *table.Rows, value []byte) (_ table.Holder, exists bool) {
	if k.index != nil {
		return current.Holder(k.relation.Entry, k.index, value)
	}
	row, exists := current.Get(string(value))
	return table.Holder{Key: string(value), Row: row}, exists
}
