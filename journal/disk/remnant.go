package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/leatdb/leat/messages"
)

// Remnant is a [RecordsFile] that is read for a salvage, however damaged it is.
type Remnant struct {
	file  pageSource // nil if it is missing
	close func() error

	pageSize, pages uint64 // by its size, and not by what it says
	root            uint64 // of the last transaction, or 0 unless both meta pages are whole
	// Flaws is what has been found wrong with its structure.
	Flaws []string
}

// OpenRemnant opens that of the store in dir, which the caller must [Share]. If the
// directory has no trace of one, the error is [messages.ErrNotFound].
func OpenRemnant(dir string) (*Remnant, error) {
	if err := find(dir); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(dir, RecordsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return MissingRemnant(), nil
	} else if err != nil {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	r, err := newRemnant(file)
	if err != nil {
		return nil, messages.ErrUnavailable.Wrap(errors.Join(err, file.Close()))
	}
	r.close = file.Close
	return r, nil
}

// MissingRemnant returns one with no pages.
func MissingRemnant() *Remnant { return &Remnant{Flaws: []string{"it is missing"}} }

func newRemnant(file pageSource) (*Remnant, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	w := &pageWalk{file: withBadSectors{file}}
	newest, err := w.newestMeta(uint64(info.Size()))
	r := &Remnant{file: w.file, pageSize: newest.pageSize, Flaws: w.flaws}
	if r.pageSize == 0 {
		r.pageSize = uint64(os.Getpagesize())
	}
	r.pages = uint64(info.Size()) / r.pageSize
	if len(w.flaws) == 0 {
		r.root = newest.root
	}
	return r, err
}

// Close closes the file.
func (r *Remnant) Close() {
	if r.close != nil {
		_ = r.close() // it was only read
	}
}

// withBadSectors makes a flaw of each read that the device fails.
type withBadSectors struct{ pageSource }

func (f withBadSectors) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.pageSource.ReadAt(p, offset)
	if errors.Is(err, syscall.EIO) {
		err = damaged("the disk cannot read %d bytes at %d", len(p), offset)
	}
	return n, err
}

func (r *Remnant) newWalk() *pageWalk {
	return &pageWalk{file: r.file, pageSize: r.pageSize, pages: r.pages, seen: make([]bool, r.pages)}
}

// Root is the page at which one transaction's tree begins.
type Root struct {
	page       uint64
	Key, Value []byte // of its record in [Head], which may be damaged
}

// LastRoot returns that of the last transaction, or nil if it is damaged or it is not known which that was.
func (r *Remnant) LastRoot() (*Root, error) { return r.rootAt(r.root) }

// Roots returns every root that the file has. bbolt leaves the tree of the transaction before the last as it was.
// Older ones may lead to pages that have been used again.
func (r *Remnant) Roots(ctx context.Context) (roots []*Root, err error) {
	for id := uint64(0); id < r.pages && ctx.Err() == nil; id++ {
		root, err := r.rootAt(id)
		if err != nil {
			return nil, err
		}
		if root != nil {
			roots = append(roots, root)
		}
	}
	return roots, ctx.Err()
}

func (r *Remnant) rootAt(id uint64) (*Root, error) {
	w := &pageWalk{file: r.file, pageSize: r.pageSize, pages: r.pages}
	n, elements, err := w.leaf(id)
	if err != nil {
		return nil, readFailure(w.note(err))
	}
	var root *Root
	for _, bucket := range Buckets {
		i := slices.IndexFunc(elements, func(e element) bool { return partNamed(e.key) == int(bucket) })
		if i < 0 || elements[i].flags != bucketFlag {
			return nil, nil
		}
		if bucket == Head {
			err = w.bucket(n, elements[i], w.records(Head, func(_ Bucket, key, value []byte) error {
				root = &Root{id, key, value}
				return nil
			}))
		}
	}
	return root, readFailure(w.note(err))
}

// Tree visits, as [Inspect] does, the records that a root leads to.
func (r *Remnant) Tree(root *Root, visit func(Bucket, []byte, []byte) error) error {
	w := r.newWalk()
	err := w.allRecords(func(each visitor) error { return w.note(w.page(root.page, nil, nil, 0, each)) }, visit)
	r.Flaws = append(r.Flaws, w.flaws...)
	return readFailure(err)
}

// Leaves visits the records of every page that has any, in no order. Those of
// a free page may since have been replaced or deleted, or were never committed.
func (r *Remnant) Leaves(ctx context.Context, visit func(key, value []byte)) error {
	w := r.newWalk()
	record := w.records(Log, func(_ Bucket, key, value []byte) error {
		visit(key, value)
		return nil
	})
	for id := uint64(0); id < r.pages && ctx.Err() == nil; id++ {
		n, elements, err := w.leaf(id)
		for i := 0; err == nil && i < len(elements); i++ {
			if e := elements[i]; partNamed(e.key) < 0 && !slices.Equal(e.key, largeKey) {
				err = w.note(record(n, e))
			}
		}
		if err := w.note(err); err != nil {
			return readFailure(err)
		}
		w.flaws = nil
	}
	return ctx.Err()
}

// leaf returns a page's entries, or none if it is no leaf.
func (w *pageWalk) leaf(id uint64) (node, []element, error) {
	if id < 2 || id >= w.pages {
		return node{}, nil, nil
	}
	data := make([]byte, w.pageSize)
	if _, err := w.file.ReadAt(data, int64(id*w.pageSize)); err != nil {
		return node{}, nil, err
	}
	count := 1 + uint64(native.Uint32(data[12:]))
	if native.Uint64(data) != id || native.Uint16(data[8:]) != leafPage || id+count > w.pages {
		return node{}, nil, nil
	}
	n := node{id: id, loaded: data, size: count * w.pageSize}
	elements, err := w.elements(n, true)
	return n, elements, err
}

func readFailure(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return messages.ErrUnavailable.Wrap(err)
}
