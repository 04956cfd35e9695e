package journal

import (
	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/internal/grow"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Relation is one generation of a relation at one moment. It is immutable.
type Relation struct {
	*catalog.Entry
	extents  extent.Set      // it has the same entry
	epochs   timeline.Epochs // enough of the store's to cover its head
	marks    *btree.Map[string, grow.List[Marked]]
	progress catalog.Progress // of a derived relation
	shared   timeline.Moment  // see [Relation.LastShared]
	stored   *Relation        // see [Relation.Stored]

	// These are caches of its current rows. See [table.Table].
	rows  *table.Rows
	cache *table.Cache
}

func newRelation(entry *catalog.Entry, files *extent.FileStore) *Relation {
	return &Relation{
		Entry:   entry,
		extents: extent.NewSet(entry, files),
		marks:   new(btree.Map[string, grow.List[Marked]]),
		cache:   new(table.Cache),
	}
}

// Extents returns where its rows are.
func (r *Relation) Extents() *extent.Set { return &r.extents }

// Table returns it as a relation with current rows, which it must be if those are to be read.
func (r *Relation) Table() table.Table {
	return table.Table{Set: &r.extents, AtHead: r.rows, Cache: r.cache}
}

// Cursors returns what makes its cursors.
func (r *Relation) Cursors() timeline.Cursors {
	return timeline.Cursors{Epochs: r.epochs.From(r.FirstEpoch), Name: r.NameSum(), Generation: r.Generation()}
}

// Head returns the last sequence number, or 0 if there is none.
func (r *Relation) Head() uint64 { return r.extents.Head.Last }

// HeadStamp returns the last commit.
func (r *Relation) HeadStamp() timeline.Stamp { return r.extents.Head }

// LastShared returns the moment of its last commit that a transaction made together with one to another relation.
// It is not stored, so it only serves to compare two states of one opening.
func (r *Relation) LastShared() timeline.Moment { return r.shared }

// Progress returns that of a derived relation.
func (r *Relation) Progress() catalog.Progress { return r.progress }

// Cover returns the relation's present state, as a view of it records that.
func (r *Relation) Cover() catalog.Cover {
	c := catalog.Cover{Last: r.Head(), Version: r.Version().Number}
	if !r.HasRows() {
		c.First = r.First()
	}
	return c
}

// Unchecked reports whether the relation is a view whose rows were worked out under format 1. That bound
// names again after each migration, and broke ties another way, so the view must be built afresh once.
func (r *Relation) Unchecked() bool {
	return r.Kind == messages.View && len(r.Derived.Sources) > 0 && r.Derived.Bound == 0 && !r.progress.Checked
}

// BindingOf returns the earliest moment at which some relations all had their present names and columns.
func BindingOf(sources ...*Relation) (moment timeline.Moment) {
	for _, source := range sources {
		moment = max(moment, source.Settled())
	}
	return moment
}
