package table

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/catalog"
)

// Rows have a further tree for each unique index, which is copied and changed along with them. It is built when it
// is first needed, and never stored. It can hold a value twice, as rows do that part of the way through a write.

// uniqueTree finds the rows that have a value in one unique index. It leaves out those with a NULL there.
type uniqueTree struct {
	entry   *catalog.Entry
	index   *catalog.Index
	entries *btree.BTreeG[indexEntry]
	scratch []byte // for whoever changes it
}

// indexEntry is a row's place in an index. The fingerprint is a number, so that a search seldom follows a pointer.
type indexEntry struct {
	fingerprint uint64
	key         string
}

func compareEntries(a, b indexEntry) int {
	if a.fingerprint != b.fingerprint {
		return cmp.Compare(a.fingerprint, b.fingerprint)
	}
	return cmp.Compare(a.key, b.key)
}

// newEntries returns a tree of some entries, which it sorts.
func newEntries(all []indexEntry) *btree.BTreeG[indexEntry] {
	less := func(a, b indexEntry) bool {
		return a.fingerprint < b.fingerprint || a.fingerprint == b.fingerprint && a.key < b.key
	}
	entries := btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})
	slices.SortFunc(all, compareEntries)
	for _, entry := range all {
		entries.Load(entry)
	}
	return entries
}

// keysWith yields the keys of the entries that have a fingerprint.
func keysWith(entries *btree.BTreeG[indexEntry], fingerprint uint64) iter.Seq[string] {
	return func(yield func(string) bool) {
		entries.Ascend(indexEntry{fingerprint: fingerprint}, func(entry indexEntry) bool {
			return entry.fingerprint == fingerprint && yield(entry.key)
		})
	}
}

func (u *uniqueTree) fork() *uniqueTree {
	return &uniqueTree{entry: u.entry, index: u.index, entries: u.entries.Copy()}
}

// appendValue is [catalog.Entry.AppendValue]. The zero row has no value.
func (u *uniqueTree) appendValue(dst []byte, row Row) []byte {
	if row.version == nil {
		return nil
	}
	return u.entry.AppendValue(dst, u.index, row.version, row.data)
}

func (u *uniqueTree) fingerprint(row Row) (_ uint64, hasValue bool) {
	value := u.appendValue(u.scratch[:0], row)
	if value == nil {
		return 0, false
	}
	u.scratch = value
	return catalog.HashValue(value), true
}

// reindex notes that a key's row has changed. Either may be the zero row, for none.
func (r *Rows) reindex(key string, old, row Row) {
	for _, u := range r.unique {
		before, had := u.fingerprint(old)
		after, has := u.fingerprint(row)
		if had == has && before == after {
			continue
		}
		if had {
			u.entries.Delete(indexEntry{before, key})
		}
		if has {
			u.entries.Set(indexEntry{after, key})
		}
	}
}

// builtTree returns the tree of a unique index, or nil if it has yet to be built.
func (r *Rows) builtTree(x *catalog.Index) *uniqueTree {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, u := range r.unique {
		if u.index.Generation == x.Generation {
			return u
		}
	}
	return nil
}

// treeOf returns the tree of one of a relation's unique indexes, which it builds if need be.
func (r *Rows) treeOf(e *catalog.Entry, x *catalog.Index) *uniqueTree {
	if u := r.builtTree(x); u != nil {
		return u
	}
	r.building.Lock()
	defer r.building.Unlock()
	if u := r.builtTree(x); u != nil {
		return u
	}
	u := &uniqueTree{entry: e, index: x}
	all := make([]indexEntry, 0, r.Len())
	r.tree.Scan(func(key string, row Row) bool {
		if fingerprint, ok := u.fingerprint(row); ok {
			all = append(all, indexEntry{fingerprint, key})
		}
		return true
	})
	u.entries = newEntries(all)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unique = append(r.unique, u)
	return u
}

// Index builds what the rows lack of a relation's unique indexes, which takes a pass over them for each.
func (r *Rows) Index(e *catalog.Entry) {
	for _, x := range e.UniqueIndexes() {
		r.treeOf(e, x)
	}
}

// Indexed reports whether [Rows.Index] would return at once.
func (r *Rows) Indexed(e *catalog.Entry) bool {
	lacks := func(x *catalog.Index) bool { return r.builtTree(x) == nil }
	return r.Len() == 0 || !slices.ContainsFunc(e.UniqueIndexes(), lacks)
}

// Holder is a row that has a value in a unique index.
type Holder struct {
	Key string
	Row
}

// Holder returns the row that has a value, from [catalog.Entry.AppendValue], in one of a relation's unique indexes.
func (r *Rows) Holder(e *catalog.Entry, x *catalog.Index, value []byte) (_ Holder, exists bool) {
	return r.holderBeside("", r.treeOf(e, x), value)
}

// holderBeside returns a row that has a value and does not have a key.
func (r *Rows) holderBeside(own string, u *uniqueTree, value []byte) (_ Holder, exists bool) {
	if value == nil {
		return Holder{}, false
	}
	for key := range keysWith(u.entries, catalog.HashValue(value)) {
		if key == own {
			continue
		}
		if row, _ := r.tree.Get(key); bytes.Equal(u.appendValue(nil, row), value) {
			return Holder{key, row}, true
		}
	}
	if r.others != nil {
		return r.others(u.index, value)
	}
	return Holder{}, false
}

// clash is a row that was given a value which another had at the time. Either may yet give that up.
type clash struct {
	key    string
	number int // in its write
	in     *uniqueTree
}

// noteClashes looks for other rows with the values that a key's row has just gained over an old one.
func (e *Editor) noteClashes(key string, old Row, row []byte) {
	for _, u := range e.rows.unique {
		value := e.valueOf(u, row)
		if value == nil || bytes.Equal(value, u.appendValue(u.scratch[:0], old)) {
			continue
		}
		if _, taken := e.rows.holderBeside(key, u, value); taken {
			e.clashes = append(e.clashes, clash{key, e.given, u})
		}
	}
}

// valueOf returns that of a row with the editor's columns. It is valid until the next call.
func (e *Editor) valueOf(u *uniqueTree, row []byte) []byte {
	value := e.entry.AppendValue(e.value[:0], u.index, e.version, row)
	if value != nil {
		e.value = value
	}
	return value
}

// isTaken reports whether any of a new row's unique values is another's.
func (e *Editor) isTaken(row []byte) bool {
	return slices.ContainsFunc(e.rows.unique, func(u *uniqueTree) bool {
		_, taken := e.rows.holderBeside("", u, e.valueOf(u, row))
		return taken
	})
}

// EndWrite refuses the write that it has been given, if that leaves two rows with one value in a unique index. Errors
// then count rows from the start of another write.
func (e *Editor) EndWrite() error {
	for _, c := range e.clashes {
		row, _ := e.rows.tree.Get(c.key)
		other, taken := e.rows.holderBeside(c.key, c.in, c.in.appendValue(nil, row))
		if !taken {
			continue
		}
		if other.Seq >= e.first {
			other.Seq = 0
		}
		return e.entry.ErrTaken(c.in.index, row.version, row.data, c.number, other.Seq)
	}
	e.clashes, e.given = nil, 0
	return nil
}
