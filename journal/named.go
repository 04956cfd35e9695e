package journal

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// StoredSelection is a named subscription's keys and filters, as the catalog records them. The place of
// a subscription passes the rows that it does not select, so it means nothing under another selection.
type StoredSelection struct {
	Keys    [][]byte       `json:"keys,omitempty"` // encoded and sorted
	Filters []storedFilter `json:"filters,omitempty"`
}

type storedFilter struct {
	Column   ColumnID          `json:"column"`
	Operator messages.Operator `json:"operator"`
	Cells    [][]byte          `json:"cells,omitempty"`
}

func compareFilters(a, b storedFilter) int {
	return cmp.Or(
		cmp.Compare(a.Column, b.Column),
		cmp.Compare(a.Operator, b.Operator),
		slices.CompareFunc(a.Cells, b.Cells, bytes.Compare))
}

func sameFilter(a, b storedFilter) bool { return compareFilters(a, b) == 0 }

// StoredSelection binds a selection to the relation's columns. The order of its parts, their
// repetition and the Go types of their values make no difference to the result.
func (r *Relation) StoredSelection(selection messages.Selection) (*StoredSelection, error) {
	selector, err := r.Select(selection)
	if err != nil {
		return nil, err
	}
	stored := new(StoredSelection)
	if len(selection.Keys) > 0 { // otherwise the selector's keys only follow from its filters
		for _, key := range selector.keys {
			stored.Keys = append(stored.Keys, []byte(key))
		}
	}
	for _, t := range selector.terms {
		f := storedFilter{t.column.ID, t.operator, slices.CompactFunc(slices.Clone(t.cells), bytes.Equal)}
		if f.Operator == messages.In && len(f.Cells) == 1 {
			f.Operator = messages.Equal
		}
		stored.Filters = append(stored.Filters, f)
	}
	slices.SortFunc(stored.Filters, compareFilters)
	stored.Filters = slices.CompactFunc(stored.Filters, sameFilter)
	return stored, nil
}

// Describe returns the selection in words, or "" if it takes every row.
func (s *StoredSelection) Describe(source *Relation) string {
	var parts []string
	if len(s.Keys) > 0 {
		parts = append(parts, "key in "+listSome(s.Keys, source.Version().Key.Format))
	}
	for _, f := range s.Filters {
		column := source.columnByID(f.Column)
		format := func(cell []byte) string { return column.Type.Format(cell) }
		part := messages.QuoteName(column.Name) + " " + string(f.Operator)
		if f.Operator == messages.In {
			part += " [" + listSome(f.Cells, format) + "]"
		} else if len(f.Cells) > 0 {
			part += " " + format(f.Cells[0])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " and ")
}

// listSome returns the first few values as text.
func listSome(values [][]byte, format func([]byte) string) string {
	const most = 10
	var texts []string
	for _, value := range values[:min(len(values), most)] {
		texts = append(texts, format(value))
	}
	if len(values) > most {
		texts = append(texts, "…")
	}
	return strings.Join(texts, ", ")
}

// columnByID returns a system column, or one that the relation has or once had.
func (s *shape) columnByID(id ColumnID) messages.Column {
	for _, v := range slices.Backward(s.versions) {
		if i := v.position(id); i >= 0 {
			return v.Schema.Column(i)
		}
	}
	for _, c := range systemColumns {
		if c.ID == id {
			return c.Column
		}
	}
	return messages.Column{}
}

// CheckSelection refuses another selection than the one that a named subscription has stored.
func (r *Relation) CheckSelection(asked *StoredSelection, source *Relation) error {
	stored := r.Derived.Selection
	if slices.EqualFunc(stored.Keys, asked.Keys, bytes.Equal) && slices.EqualFunc(stored.Filters, asked.Filters, sameFilter) {
		return nil
	}
	return messages.ErrExists.Errorf("the subscription %q was made for other keys or filters (%.500s): "+
		"give those, or use another name", r.Name, cmp.Or(stored.Describe(source), "none"))
}

// SetSelection gives a named subscription its selection, unless it has one.
type SetSelection struct {
	Generation uint64
	Selection  *StoredSelection
}

func (op *SetSelection) apply(t *transaction) (Result, error) {
	if r := t.view.Relation(op.Generation); r == nil || r.Derived.Selection != nil {
		return Result{}, nil
	}
	d, err := t.draft(op.Generation)
	if err != nil {
		return Result{}, err
	}
	derivation := *d.Derived
	derivation.Selection = op.Selection
	d.shape = d.changed(func(e *entry) { e.Derived = &derivation })
	return Result{Relation: d.Relation}, t.putEntry(d.shape)
}

// Place is how far a named subscription has got.
type Place struct {
	Passed       uint64 // its next holder starts after this
	Acknowledged uint64 // the commits after this, up to Passed, needed no acknowledgement
}

// Max returns the later of two places.
func (p Place) Max(other Place) Place {
	return Place{max(p.Passed, other.Passed), max(p.Acknowledged, other.Acknowledged)}
}

// Place returns that of a named subscription.
func (p Progress) Place() Place {
	return Place{Passed: p.Covered[0].Last, Acknowledged: p.Covered[0].Last - p.Unmatched}
}

// Acknowledge moves a named subscription forward, and never back.
type Acknowledge struct {
	Generation uint64
	Place      Place
}

func (op *Acknowledge) apply(t *transaction) (Result, error) {
	return t.changeProgress(op.Generation, func(p *Progress) {
		place := p.Place().Max(op.Place)
		p.Covered, p.Unmatched = []Cover{{Last: place.Passed}}, place.Passed-place.Acknowledged
	})
}
