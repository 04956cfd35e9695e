package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
)

// bbolt checksums only its two meta pages and trusts the rest, so a damaged tree can
// make it loop, fault, or panic in a goroutine that nobody can recover. This file
// walks the tree with every bound checked before bbolt sees it. It reads version 2 of
// bbolt's format, which is in the machine's byte order.
const (
	pageHeader   = 16 // id uint64, flags uint16, count uint16, overflow uint32
	elementSize  = 16
	bucketHeader = 16 // root page uint64, sequence uint64
	metaSummed   = 56 // the bytes of a meta page before its checksum

	branchPage = 0x01
	leafPage   = 0x02
	metaPage   = 0x04
	bucketFlag = 0x01

	boltMagic   = 0xED0CDAED
	boltVersion = 2
	minPageSize = 512
	maxDepth    = 64
)

var native = binary.NativeEndian

// flaw is damage to the file's structure. Any other error of a walk ends it.
type flaw string

func (f flaw) Error() string { return string(f) }

func damaged(format string, args ...any) error { return flaw(fmt.Sprintf(format, args...)) }

// pageSource is the file that a walk reads.
type pageSource interface {
	io.ReaderAt
	Stat() (fs.FileInfo, error)
}

// pageWalk is one walk of the file's tree. It notes what is damaged, skips it, and goes on.
type pageWalk struct {
	file     pageSource
	pageSize uint64
	pages    uint64 // the number in use
	seen     []bool // for each page that the file has, whether the walk has met it
	flaws    []string
}

// visitor is given each entry of a bucket, in order.
type visitor func(node, element) error

// note keeps a flaw, and returns any other error.
func (w *pageWalk) note(err error) error {
	if f, ok := errors.AsType[flaw](err); ok {
		w.flaws = append(w.flaws, string(f))
		return nil
	}
	return err
}

// walk visits the entries of the file's root bucket.
func (w *pageWalk) walk(visit visitor) error {
	info, err := w.file.Stat()
	if err != nil {
		return err
	}
	size := uint64(info.Size())
	newest, err := w.newestMeta(size)
	if err != nil || newest == (meta{}) {
		return err
	}
	w.pageSize, w.pages = newest.pageSize, newest.pages
	w.seen = make([]bool, min(w.pages, size/w.pageSize))
	if uint64(len(w.seen)) < w.pages {
		w.flaws = append(w.flaws, fmt.Sprintf("it is cut short, to %d bytes of %d: the pages from %d on are lost",
			size, w.pages*w.pageSize, len(w.seen)))
	}
	return w.note(w.page(newest.root, nil, nil, 0, visit))
}

// newestMeta returns the later of the meta pages that are whole, or zero. It is a flaw if either is damaged:
// bbolt would fall back on the older, and so silently drop a transaction that was acknowledged.
func (w *pageWalk) newestMeta(size uint64) (meta, error) {
	if size < minPageSize {
		return meta{}, w.note(damaged("it is cut short, to %d bytes", size))
	}
	first, err := readMeta(w.file, size, 0, 0)
	if err := w.note(err); err != nil {
		return meta{}, err
	}
	second, err := readMeta(w.file, size, 1, cmp.Or(first.pageSize, uint64(os.Getpagesize())))
	if len(w.flaws) == 0 && err == nil && max(first.txid, second.txid)-min(first.txid, second.txid) > 1 {
		err = damaged("its meta pages are of transactions %d and %d", first.txid, second.txid)
	}
	if first.txid >= second.txid {
		return first, w.note(err)
	}
	return second, w.note(err)
}

// meta is what a walk needs of a meta page.
type meta struct{ pageSize, root, pages, txid uint64 }

func readMeta(file pageSource, size, id, offset uint64) (meta, error) {
	page := make([]byte, pageHeader+metaSummed+8)
	if offset+uint64(len(page)) > size {
		return meta{}, damaged("it is cut short, before meta page %d", id)
	}
	if _, err := file.ReadAt(page, int64(offset)); err != nil {
		return meta{}, err
	}
	body := page[pageHeader:]
	sum := fnv.New64a()
	sum.Write(body[:metaSummed])
	m := meta{
		pageSize: uint64(native.Uint32(body[8:])),
		root:     native.Uint64(body[16:]),
		pages:    native.Uint64(body[40:]),
		txid:     native.Uint64(body[48:]),
	}
	isMeta := native.Uint64(page) == id && native.Uint16(page[8:]) == metaPage
	isBolt := native.Uint32(body) == boltMagic && native.Uint32(body[4:]) == boltVersion
	if !isMeta || !isBolt || native.Uint64(body[metaSummed:]) != sum.Sum64() || m.pageSize < minPageSize {
		return meta{}, damaged("meta page %d fails its checksum, so the last transaction may be lost", id)
	}
	return m, nil
}

// page checks a page and all below it. If first is set it is the page's first key,
// and if limit is set every key is less.
func (w *pageWalk) page(id uint64, first, limit []byte, depth int, visit visitor) error {
	if id < 2 || id >= w.pages || depth > maxDepth {
		return damaged("a page points to page %d, which cannot be", id)
	}
	if id >= uint64(len(w.seen)) {
		return nil // walk has noted that the file is cut short
	}
	data := make([]byte, w.pageSize)
	if _, err := w.file.ReadAt(data, int64(id*w.pageSize)); err != nil {
		return err
	}
	count := 1 + uint64(native.Uint32(data[12:])) // the page and its overflow pages
	if native.Uint64(data) != id || id+count > w.pages {
		return damaged("page %d has a bad header", id)
	}
	if id+count > uint64(len(w.seen)) {
		return nil
	}
	for p := id; p < id+count; p++ {
		if w.seen[p] {
			return damaged("page %d is used twice", p)
		}
		w.seen[p] = true
	}
	return w.node(node{id: id, loaded: data, size: count * w.pageSize}, first, limit, depth, visit)
}

// node is a page, or a small bucket that is stored inside its parent's page.
type node struct {
	id     uint64
	loaded []byte // its first bytes; large values are not read
	size   uint64
	inline bool
}

func (w *pageWalk) bytes(n node, from, length uint64) ([]byte, error) {
	if from+length > n.size {
		return nil, damaged("page %d points outside itself", n.id)
	}
	if from+length <= uint64(len(n.loaded)) {
		return n.loaded[from : from+length], nil
	}
	data := make([]byte, length)
	_, err := w.file.ReadAt(data, int64(n.id*w.pageSize+from))
	return data, err
}

// element is an entry of a page.
type element struct {
	key              []byte
	child            uint64 // in a branch
	flags            uint32 // in a leaf, as are the next two
	value, valueSize uint64
}

func (w *pageWalk) elements(n node, leaf bool) ([]element, error) {
	count := uint64(native.Uint16(n.loaded[10:]))
	table, err := w.bytes(n, pageHeader, count*elementSize)
	if err != nil {
		return nil, err
	}
	elements := make([]element, count)
	for i := range elements {
		raw, e := table[i*elementSize:], &elements[i]
		if leaf {
			e.flags, e.valueSize = native.Uint32(raw), uint64(native.Uint32(raw[12:]))
			raw = raw[4:]
		} else {
			e.child = native.Uint64(raw[8:])
		}
		at := uint64(pageHeader+i*elementSize) + uint64(native.Uint32(raw))
		keySize := uint64(native.Uint32(raw[4:]))
		e.value = at + keySize
		if keySize == 0 || keySize > 1<<15 || e.value+e.valueSize > n.size || e.flags > bucketFlag {
			return nil, damaged("page %d has a bad entry", n.id)
		}
		if e.key, err = w.bytes(n, at, keySize); err != nil {
			return nil, err
		}
		if i > 0 && bytes.Compare(elements[i-1].key, e.key) >= 0 {
			return nil, damaged("the keys in page %d are out of order", n.id)
		}
	}
	return elements, nil
}

func (w *pageWalk) node(n node, first, limit []byte, depth int, visit visitor) error {
	flags := native.Uint16(n.loaded[8:])
	if flags != leafPage && (flags != branchPage || n.inline) {
		return damaged("page %d is of no known kind", n.id)
	}
	elements, err := w.elements(n, flags == leafPage)
	switch {
	case err != nil:
		return err
	case len(elements) == 0 && (first != nil || flags == branchPage):
		return damaged("page %d is empty", n.id)
	case first != nil && !bytes.Equal(first, elements[0].key),
		limit != nil && bytes.Compare(elements[len(elements)-1].key, limit) >= 0:
		return damaged("the keys in page %d are not those that its parent expects", n.id)
	}
	for i, e := range elements {
		switch {
		case flags == branchPage && i+1 < len(elements):
			err = w.page(e.child, e.key, elements[i+1].key, depth+1, visit)
		case flags == branchPage:
			err = w.page(e.child, e.key, limit, depth+1, visit)
		default:
			err = visit(n, e)
		}
		if err := w.note(err); err != nil {
			return err
		}
	}
	return nil
}

// bucket visits the entries of the bucket that e is. It does nothing if e is a plain value.
func (w *pageWalk) bucket(parent node, e element, visit visitor) error {
	if e.flags != bucketFlag {
		return nil
	}
	if parent.inline || e.valueSize < bucketHeader || e.valueSize > w.pageSize {
		return damaged("page %d has a bad bucket", parent.id)
	}
	value, err := w.bytes(parent, e.value, e.valueSize)
	if err != nil {
		return err
	}
	if root := native.Uint64(value); root != 0 {
		return w.page(root, nil, nil, 0, visit)
	}
	inline := value[bucketHeader:]
	if len(inline) < pageHeader || native.Uint64(inline) != 0 || native.Uint32(inline[12:]) != 0 {
		return damaged("page %d has a bad bucket", parent.id)
	}
	return w.node(node{id: parent.id, loaded: inline, size: uint64(len(inline)), inline: true}, nil, nil, 0, visit)
}
