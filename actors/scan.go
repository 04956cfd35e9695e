package actors

import (
	"context"
	"maps"
	"slices"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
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
	scan.PageBytes = rs.env.Tuning.PageBytes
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
	names := slices.Sorted(maps.Keys(r.Match))
	if err := checkLookup(relation, names); err != nil {
		return err
	}
	scan := &messages.Scan{Relation: messages.Target{Name: relation.Name, Generation: relation.Generation()}}
	for _, name := range names {
		filter, err := read.KeyFilter(relation.Entry, name, r.Match[name])
		if err != nil {
			return err
		}
		scan.Filters = append(scan.Filters, filter)
	}
	return rs.scan(c, scan)
}

// checkLookup returns why some columns do not pick one row of a relation.
func checkLookup(relation *journal.Relation, names []string) error {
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
