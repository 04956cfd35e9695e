package table

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
)

// index is a [catalog.Index] of one moment's rows. A unique one is a [uniqueTree] instead.
type index struct {
	rows    *Rows
	entries *btree.BTreeG[indexEntry]
	mu      sync.Mutex // copying the set writes to it
}

// ForgetIndex frees an index that was dropped.
func (c *Cache) ForgetIndex(generation uint64) { c.indexes.Delete(generation) }

// Find returns the keys of the rows that may have one of some fingerprints. It returns nil, and not an
// empty list, if the rows are older than the index's, and so are cheaper to scan.
func (t Table) Find(x *catalog.Index, rows *Rows, fingerprints [][]byte) ([]string, error) {
	if x.Unique {
		return keysWithAny(rows.treeOf(t.Entry, x).entries, fingerprints), nil
	}
	cached, _ := t.Cache.indexes.Load(x.Generation)
	latest, _ := cached.(*index)
	if latest != nil && latest.rows.seq > rows.seq {
		return nil, nil
	}
	if latest == nil || latest.rows.seq < rows.seq {
		var err error
		if latest, err = t.advanceIndex(x, latest, rows); err != nil {
			return nil, err
		}
		t.Cache.indexes.Store(x.Generation, latest)
	}
	return keysWithAny(latest.entries, fingerprints), nil
}

func keysWithAny(entries *btree.BTreeG[indexEntry], fingerprints [][]byte) []string {
	keys := []string{}
	for _, fingerprint := range fingerprints {
		keys = slices.AppendSeq(keys, keysWith(entries, binary.LittleEndian.Uint64(fingerprint)))
	}
	return keys
}

// advanceIndex returns the index of some rows. It starts from an earlier one, which may be nil, if that is cheaper.
func (t Table) advanceIndex(x *catalog.Index, from *index, rows *Rows) (*index, error) {
	to := &index{rows: rows}
	entry := func(key string, row Row) indexEntry {
		return indexEntry{binary.LittleEndian.Uint64(t.Fingerprint(x, row.version, row.data)), key}
	}
	if from == nil || from.rows.seq < t.Reclaimed || rows.seq-from.rows.seq > uint64(rows.Len()) {
		all := make([]indexEntry, 0, rows.Len())
		rows.tree.Scan(func(key string, row Row) bool {
			all = append(all, entry(key, row))
			return true
		})
		to.entries = newEntries(all)
		return to, nil
	}
	from.mu.Lock()
	to.entries = from.entries.Copy()
	from.mu.Unlock()
	return to, t.Each(timeline.Span{From: from.rows.seq + 1, Through: rows.seq}, func(run *extent.Run) error {
		for key := range ChangedKeys(run) {
			if row, had := from.rows.tree.Get(key); had {
				to.entries.Delete(entry(key, row))
			}
			if row, has := rows.tree.Get(key); has {
				to.entries.Set(entry(key, row))
			}
		}
		return nil
	})
}
