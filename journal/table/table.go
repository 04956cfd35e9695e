package table

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Table is a relation with current rows, at one moment.
type Table struct {
	*extent.Set
	// AtHead is its rows, if its last commit's sender had worked them out. Otherwise it is nil.
	AtHead *Rows
	Cache  *Cache
}

// Cache holds what readers have worked out of one generation's rows. All its moments share one.
type Cache struct {
	working sync.Mutex // held while rows are worked out, so that many readers at once do that once
	last    atomic.Pointer[Rows]
	indexes sync.Map // from the generation of a [catalog.Index] to its latest *index
}

// Loaded returns the rows at the head, or nil if that takes reading.
func (t Table) Loaded() *Rows {
	if t.Head.Last == 0 {
		return newRows()
	}
	return t.AtHead
}

// InMemory is Loaded that also takes the rows which a reader has worked out.
func (t Table) InMemory() *Rows {
	if rows := t.Loaded(); rows != nil {
		return rows
	}
	if cached := t.Cache.last.Load(); cached != nil && cached.seq == t.Head.Last {
		return cached
	}
	return nil
}

// MostRows returns a number that the rows at the head do not exceed, if that is known without reading.
func (t Table) MostRows() (int, bool) {
	known := cmp.Or(t.AtHead, t.Cache.last.Load())
	if known == nil {
		return 0, false
	}
	changesSince := t.Head.Last - min(known.seq, t.Head.Last)
	return known.Len() + int(changesSince), true
}

// MemoryBytes returns about how much memory the rows take that have been loaded, without their indexes.
func (t Table) MemoryBytes() int64 {
	if known := cmp.Or(t.AtHead, t.Cache.last.Load()); known != nil {
		return known.bytes
	}
	return 0
}

// Current returns the rows at the head.
func (t Table) Current() (*Rows, error) { return t.RowsAt(t.Head.Last) }

// RowsAt returns the rows after a commit that is not before the last one trimmed. At worst it costs
// the rows of the nearest checkpoint, and the changes since.
func (t Table) RowsAt(seq uint64) (*Rows, error) {
	if t.AtHead != nil && t.AtHead.seq == seq {
		return t.AtHead, nil
	}
	if seq < t.Trimmed.Last {
		return nil, t.ErrTrimmed()
	}
	if !t.Files.Reentrant() {
		t.Cache.working.Lock()
		defer t.Cache.working.Unlock()
	}
	cached := t.Cache.last.Load()
	if cached != nil && cached.seq == seq {
		return cached, nil
	}
	rows, err := t.startFor(seq, cached)
	if err != nil {
		return nil, err
	}
	err = t.Each(timeline.Span{From: rows.seq + 1, Through: seq}, func(run *extent.Run) error {
		rows.fold(run, nil)
		return nil
	})
	if err != nil {
		return nil, err
	}
	rows.seq = seq                                            // the last numbers may be holes
	if cached == nil || cached.seq < seq || t.AtHead != nil { // so a read of the past never displaces the head's
		t.Cache.last.Store(rows)
	}
	return rows, nil
}

// startFor returns a private copy of the rows from which it is cheapest to reach a sequence number.
func (t Table) startFor(seq uint64, cached *Rows) (*Rows, error) {
	checkpoint := t.CheckpointAt(seq)
	usable := cached != nil && cached.seq < seq && cached.seq >= t.Reclaimed
	if usable && cached.seq+uint64(checkpoint.Rows) >= checkpoint.Seq {
		return cached.fork(), nil
	}
	return t.Restore(checkpoint)
}

// Merger turns an attribute table's observations into changes of its current rows.
type Merger struct{ rows *Rows }

// Merger returns one for the commits after a sequence number. It must be given every
// observation of each entity that it is given any of.
func (t Table) Merger(after uint64) (*Merger, error) {
	rows, err := t.RowsAt(after)
	if err != nil {
		return nil, err
	}
	return rows.Merger(), nil
}

// Merger returns one that starts from the rows.
func (r *Rows) Merger() *Merger { return &Merger{r.fork()} }

// Merge changes a step whose rows are of a version.
func (m *Merger) Merge(v *catalog.Version, step *messages.Commit) {
	var effects extent.Changes
	m.rows.fold(extent.RunOf(v, step, step.Rows), &effects)
	effects.Fill(step)
}
