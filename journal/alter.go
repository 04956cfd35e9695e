package journal

import (
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// Alter changes a relation's entry. It holds all that can be altered, as that is to be.
type Alter struct {
	Generation uint64
	// Awaited, if set, has the transforms that its sender waited for. It must wait for a later one too.
	Awaited *View

	action    string        // for the catalog's stream; a trim has none
	columns   []entryColumn // if set, those of a new version
	retired   bool
	retention time.Duration
	trimmed   Stamp
}

func (op *Alter) apply(t *transaction) (Result, error) {
	if refusal := op.check(&t.view); refusal != nil {
		return Result{Refusal: refusal}, nil //nolint:nilerr // a refusal is a result, and an error stops the journal
	}
	d, err := t.draft(op.Generation)
	if err != nil {
		return Result{}, err
	}
	t.flush(d)
	t.reshaped = append(t.reshaped, op.Generation)
	d.shape = d.changed(func(e *entry) { e.Retired, e.Retention, e.Trimmed = op.retired, op.retention, op.trimmed })
	t.pruneCheckpoints(d)
	if op.columns != nil {
		if err := d.addVersion(entryVersion{Since: Stamp{Last: d.head.Last, Time: t.nextMoment()}, Columns: op.columns}); err != nil {
			return Result{}, err
		}
	}
	if err = t.putEntry(d.shape); err == nil && op.action != "" {
		err = t.announce(op.action, d.Relation)
	}
	return Result{Relation: d.Relation}, err
}

// Alter returns the op that makes a change, or nil if there is nothing to do. No other
// write to the relation may be on its way, and its view must be pinned.
func (r *Relation) Alter(change messages.Alteration) (op *Alter, err error) {
	op = &Alter{Generation: r.generation, action: "alter", retired: r.Retired, retention: r.Retention, trimmed: r.Trimmed}
	if err := r.checkAlterable(change); err != nil {
		return nil, err
	}
	switch c := change.(type) {
	case messages.AddColumn:
		op.columns, err = r.addColumn(c)
	case messages.DropColumn:
		op.columns, err = r.dropColumn(c)
	case messages.MigrateTo:
		op.columns, err = r.migrateTo(c.Definition, c.Drop)
	case messages.Retire:
		op.action, op.retired = "retire", true
	case messages.Revive:
		op.action, op.retired = "revive", false
	case messages.Retain:
		if op.retention = c.For; c.For < 0 {
			err = messages.ErrInvalid.Errorf("a retention cannot be negative")
		}
	case messages.Trim:
		if c.Before > r.head.Last+1 {
			return nil, r.ahead(c.Before)
		}
		op.action = ""
		op.trimmed, err = r.lastWhere(func(commit Stamp) bool { return commit.Last < c.Before })
	default:
		err = messages.ErrInvalid.Errorf("the change is a %T, and not one of the alterations of package messages", change)
	}
	if err != nil || op.columns == nil && op.retired == r.Retired && op.retention == r.Retention && op.trimmed == r.Trimmed {
		return nil, err
	}
	return op, nil
}

func (r *Relation) checkAlterable(change messages.Alteration) error {
	switch change.(type) {
	case messages.Trim, messages.Retain:
		if !r.rowless() {
			return nil
		}
	case messages.Resume:
		return messages.ErrInvalid.Errorf("%s %q cannot be resumed: only a materialized view or a transform can", r.Kind, r.Name)
	}
	return r.Writable()
}

// Expiry returns the trim that the relation's retention calls for now, which may drop
// nothing, and how long it is until the next commit that is held expires, if there is one.
func (r *Relation) Expiry(now time.Time) (trim messages.Trim, next time.Duration, err error) {
	cutoff := MomentOf(now.Add(-r.Retention))
	expired, err := r.lastWhere(func(c Stamp) bool { return c.Time <= cutoff })
	if trim.Before = expired.Last + 1; err != nil || expired.Last == r.head.Last {
		return trim, 0, err
	}
	oldest, err := r.commitAt(trim.Before)
	return trim, oldest.Time.Time().Sub(cutoff.Time()), err
}

func (s *shape) currentColumns() []entryColumn {
	return slices.Clone(s.Versions[len(s.Versions)-1].Columns)
}

// withColumn gives a column an id that no version has used.
func (s *shape) withColumn(columns []entryColumn, added messages.Column) []entryColumn {
	id := ColumnID(0)
	for _, v := range append(slices.Clip(s.Versions), entryVersion{Columns: columns}) {
		for _, c := range v.Columns {
			id = max(id, c.ID)
		}
	}
	added.NotNull = false
	return append(columns, entryColumn{ID: id + 1, Column: added})
}

// keepsIndexed refuses columns that lack one which an index has.
func (s *shape) keepsIndexed(columns []entryColumn) error {
	for _, x := range s.Indexes {
		for _, id := range x.Columns {
			position := s.Version().position(id)
			if position >= 0 && !slices.ContainsFunc(columns, func(c entryColumn) bool { return c.ID == id }) {
				return messages.ErrInvalid.Errorf("the index %q has the column %q: drop the index first",
					x.Name, s.Schema().Column(position).Name)
			}
		}
	}
	return nil
}

// checkedColumns refuses what a new relation would be refused.
func (s *shape) checkedColumns(columns []entryColumn) ([]entryColumn, error) {
	if err := s.keepsIndexed(columns); err != nil {
		return nil, err
	}
	d := s.Definition()
	d.Columns = nil
	for _, c := range columns {
		d.Columns = append(d.Columns, c.Column)
	}
	d, err := d.Checked()
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i].Column = d.Columns[i]
	}
	return columns, nil
}

func (s *shape) addColumn(add messages.AddColumn) ([]entryColumn, error) {
	switch exists := s.Schema().Index(add.Column.Name) >= 0; {
	case exists && add.IfAbsent:
		return nil, nil
	case exists:
		return nil, messages.ErrExists.Errorf("%q already has a column %q", s.Name, add.Column.Name)
	case add.Column.NotNull:
		return nil, messages.ErrInvalid.Errorf("the new column %q cannot be NOT NULL: old rows have no value for it", add.Column.Name)
	}
	return s.checkedColumns(s.withColumn(s.currentColumns(), add.Column))
}

func (s *shape) dropColumn(drop messages.DropColumn) ([]entryColumn, error) {
	i := s.Schema().Index(drop.Name)
	switch {
	case i < 0 && drop.IfExists:
		return nil, nil
	case i < 0:
		return nil, messages.ErrInvalid.Errorf("%s %q has no column %.300q", s.Kind, s.Name, drop.Name)
	case slices.Contains(s.Identity, s.Schema().Column(i).Name):
		return nil, messages.ErrInvalid.Errorf("the column %q is part of the identity of %q, which is fixed for its life", drop.Name, s.Name)
	case slices.Contains(slices.Concat(s.Key, s.keyNames().RowKey()), s.Schema().Column(i).Name):
		return nil, messages.ErrInvalid.Errorf("the column %q is part of the key of %q, which is fixed for its life", drop.Name, s.Name)
	case s.Schema().Len() == 1:
		return nil, messages.ErrInvalid.Errorf("%q is the only column of %q", drop.Name, s.Name)
	}
	return s.checkedColumns(slices.Delete(s.currentColumns(), i, i+1))
}

func (s *shape) migrateTo(d messages.Definition, drop []string) ([]entryColumn, error) {
	d.Name = s.Name
	d, err := d.Checked()
	if err != nil {
		return nil, err
	}
	if err := d.SameKeys(s.Definition()); err != nil {
		return nil, err
	}
	wanted, err := messages.NewSchema(d.Columns...)
	if err != nil {
		return nil, err
	}
	columns, err := s.keptColumns(wanted, drop)
	if err != nil {
		return nil, err
	}
	changed := len(columns) < s.Schema().Len()
	for _, c := range d.Columns {
		if i := s.Schema().Index(c.Name); i < 0 {
			columns, changed = s.withColumn(columns, c), true
		} else if have := s.Schema().Column(i).Type; !have.Equal(c.Type) {
			return nil, messages.ErrInvalid.Errorf("column %q of %q is %s and cannot become %s, as no row is rewritten: add a column with another name",
				c.Name, s.Name, have, c.Type)
		}
	}
	if !changed {
		return nil, nil
	}
	return s.checkedColumns(columns)
}

// keptColumns returns the current columns that a migration does not drop.
func (s *shape) keptColumns(wanted *messages.Schema, drop []string) ([]entryColumn, error) {
	dropped := map[string]bool{}
	for _, name := range drop {
		if wanted.Index(name) >= 0 {
			return nil, messages.ErrInvalid.Errorf("the migration both has and drops the column %q", name)
		}
		dropped[messages.FoldName(name)] = true
	}
	var kept []entryColumn
	for _, c := range s.currentColumns() {
		if dropped[messages.FoldName(c.Name)] {
			continue
		}
		if c.NotNull && wanted.Index(c.Name) < 0 {
			return nil, messages.ErrInvalid.Errorf("%q has the NOT NULL column %q, which the migration lacks: "+
				"keep its field, or name it as one to drop, which loses its values", s.Name, c.Name)
		}
		kept = append(kept, c)
	}
	return kept, nil
}
