package actors

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

func (rs *reads) scan(c *run.Call, r *messages.Scan) error {
	state, err := rs.stateOf(c, r.Snapshot)
	if err != nil {
		return err
	}
	relation, from, err := state.Start(r.Relation, r.From, rs.env.Clock.Now())
	if err != nil {
		return err
	}
	scan, err := read.NewScan(relation, read.ScanSpec{Columns: r.Columns, Selection: r.Selection})
	if err != nil {
		return err
	}
	own, err := c.Own(relation, scan.Selector())
	if err != nil {
		return err
	}
	if r.Through == 0 || own != nil && r.Through >= own.Last() {
		scan.Include(own)
	}
	scan.PageBytes, c.Only = rs.env.Tuning.PageBytes, relation
	since, through := r.From.Time, r.Through
	oldest := relation.First()
	if relation.HasRows() { // a table's rows outlast the changes that made them
		oldest--
		if r.From.Beginning {
			from = 0
		}
	}
	return c.Read(func(context.Context) (_ run.Output, err error) {
		if !since.IsZero() {
			if from, err = relation.Extents().FirstAt(since); err != nil {
				return run.Output{}, err
			}
		}
		if through == 0 {
			through = relation.Head()
		} else if through < oldest {
			return run.Output{}, relation.ErrTrimmed()
		}
		if through, err = relation.Extents().Floor(through); err != nil {
			return run.Output{}, err
		}
		scan.Narrow(from, through)
		return run.Output{Rows: scan}, nil
	})
}

// get is a scan whose filters fix the identity or the primary key, which an index then answers.
func (rs *reads) get(c *run.Call, r *messages.Get) error {
	relation, err := rs.find(c, r.Snapshot, r.Relation)
	if err != nil {
		return err
	}
	inScope, limited := c.Origin.Scope.Rows(relation)
	if !limited {
		if answered, err := getInMemory(c, relation, r.Match); answered || err != nil {
			return err
		}
	}
	names := slices.Sorted(maps.Keys(r.Match))
	if err := checkLookup(relation, names); err != nil {
		return err
	}
	scan := &messages.Scan{Relation: relation.Target(), Selection: inScope}
	for _, name := range names {
		filter, err := read.KeyFilter(relation.Entry, name, r.Match[name])
		if err != nil {
			return err
		}
		scan.Filters = append(scan.Filters, filter)
	}
	return rs.scan(c, scan)
}

// getInMemory answers a lookup in a table whose rows are in memory, with no reader. It leaves a key that
// is not valid to the scan, which says why.
func getInMemory(c *run.Call, relation *journal.Relation, match messages.Row) (answered bool, err error) {
	if len(relation.PrimaryKey) == 0 || len(match) != len(relation.PrimaryKey) {
		return false, nil
	}
	rows, version := relation.Table().InMemory(), relation.Version()
	values := make([]any, len(relation.PrimaryKey))
	for i, name := range relation.PrimaryKey {
		values[i] = match[name]
	}
	key, err := version.RowKey.Encode(values...)
	if usable := rows != nil && err == nil && version.RowKey.CheckKey(values...) == nil; !usable {
		return false, nil
	}
	row, exists := rows.Get(string(key))
	if t, within := c.Within.(*transaction); within {
		if row, exists, err = t.ReadRow(relation, rows, string(key)); err != nil {
			return false, err
		}
	}
	var found []byte
	if exists {
		found = bytes.Clone(row.As(version))
	}
	defer c.Finish(&messages.Done{ID: c.ID})
	c.Reply(&messages.Page{ID: c.ID, Rows: catalog.TrustedBatch(version.Schema, found)})
	return true, nil
}

// checkLookup returns why some columns do not pick one row of a relation.
func checkLookup(relation *journal.Relation, names []string) error {
	if relation.Version().Keyless {
		return relation.ErrKeyless("be looked up by one: scan it, or query it")
	}
	key := relation.Identity
	if relation.Kind == messages.View {
		key = relation.Key
	} else if relation.HasRows() {
		key = relation.Definition().RowKey()
	}
	if len(key) == 0 {
		return relation.ErrNoIdentity("be looked up by one")
	}
	given := foldedAndSorted(names)
	if !slices.Equal(given, foldedAndSorted(key)) && !slices.Equal(given, []string{messages.IDColumn}) {
		return messages.ErrInvalid.Errorf("a lookup in %q needs a value for each of %q, or for a stream's %s alone, "+
			"but got %.300q", relation.Name, key, messages.IDColumn, given)
	}
	return nil
}

func foldedAndSorted(names []string) []string {
	var folded []string
	for _, name := range names {
		folded = append(folded, messages.FoldName(name))
	}
	slices.Sort(folded)
	return folded
}
