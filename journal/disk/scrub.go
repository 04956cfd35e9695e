package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"go.etcd.io/bbolt"
)

// A scrub copies the records to a new file, a step at a time, and renames that over the old one. Until the rename the
// old file has every transaction, and by then the new one has too and is synced. So a crash leaves one or the other.

// scrubStepBytes is what a step copies, beyond what keeps it ahead of the transactions.
const scrubStepBytes = 256 << 10

// place is where a record is, in the order of a load.
type place struct {
	bucket Bucket
	key    []byte
}

func (p place) after(other place) bool {
	return p.bucket > other.bucket || p.bucket == other.bucket && bytes.Compare(p.key, other.key) > 0
}

// scrub is one that is under way.
type scrub struct {
	db     *bbolt.DB
	file   *os.File
	copied place   // the last record that it has reached
	stale  []place // those up to there that have changed since
	added  int     // the bytes that have been put since its last step
}

// note is told of each record that a transaction changes. It does nothing for a nil scrub.
func (s *scrub) note(bucket Bucket, key []byte, size int) {
	if s == nil {
		return
	}
	s.added += size
	if !(place{bucket, key}).after(s.copied) {
		s.stale = append(s.stale, place{bucket, bytes.Clone(key)})
	}
}

func (d *boltDisk) Scrub() (bool, error) {
	done, err := d.stepScrub()
	if err == nil {
		return done, nil
	}
	d.abandonScrub()
	if !isNoRoom(err) {
		return false, err
	}
	if failure := d.punchFreePages(); failure != nil {
		return false, fmt.Errorf("%w: %w", ErrFull, errors.Join(err, failure))
	}
	return true, nil
}

func (d *boltDisk) stepScrub() (done bool, err error) {
	defer guard(&err)()
	if d.failure != nil {
		return false, d.failure
	}
	if d.scrub == nil {
		db, file, err := beginFile(d.path + unfinishedSuffix)
		if err != nil {
			return false, err
		}
		d.scrub = &scrub{db: db, file: file}
	}
	s := d.scrub
	err = d.db.View(func(from *bbolt.Tx) error {
		return s.db.Update(func(to *bbolt.Tx) (err error) {
			done, err = s.copySome(&boltTx{tx: from}, &boltTx{tx: to})
			return err
		})
	})
	if err != nil {
		return false, err
	}
	if !done {
		startWriteback(s.file, 0, 0) // so that the last step has little to wait for
		return false, nil
	}
	return true, d.finishScrub()
}

// copySome brings what it has copied up to date, copies some more, and reports whether that was all.
func (s *scrub) copySome(from, to *boltTx) (done bool, err error) {
	for _, p := range s.stale {
		if value := from.Get(p.bucket, p.key); value != nil {
			err = to.Put(p.bucket, p.key, value)
		} else {
			err = to.Delete(p.bucket, p.key)
		}
		if err != nil {
			return false, err
		}
	}
	budget := scrubStepBytes + 2*s.added
	s.stale, s.added = nil, 0

	for _, part := range parts {
		b := from.tx.Bucket(part.name)
		if b == nil || part.of < s.copied.bucket {
			continue
		}
		if part.of > s.copied.bucket {
			s.copied = place{bucket: part.of}
		}
		cursor := b.Cursor()
		for key, _ := cursor.Seek(s.copied.key); key != nil; key, _ = cursor.Next() {
			if bytes.Equal(key, s.copied.key) {
				continue
			}
			if budget <= 0 {
				return false, nil
			}
			value := get(b, key)
			if err := to.Put(part.of, key, value); err != nil {
				return false, err
			}
			s.copied.key = append(s.copied.key[:0], key...)
			budget -= elementSize + len(key) + len(value)
		}
	}
	return true, nil
}

// finishScrub puts the new file in the old one's place.
func (d *boltDisk) finishScrub() error {
	s, old := d.scrub, d.db
	opened, err := d.zeros.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(d.path); err != nil || !os.SameFile(opened, named) {
		return fmt.Errorf("%s has been moved or removed", RecordsFile)
	}
	_ = s.file.Chmod(opened.Mode()) // not every file system has modes
	if err := s.file.Sync(); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		return d.renameClosed()
	}
	if err := os.Rename(s.file.Name(), d.path); err != nil {
		return err
	}
	s.db.NoSync, s.db.NoGrowSync = false, false
	d.scrub = nil
	d.use(s.db, s.file)
	// If a power cut could bring the old file back, no transaction in the new one would be durable.
	d.failure = SyncDir(filepath.Dir(d.path))
	if d.Full() {
		return errors.Join(d.failure, old.Close())
	}
	d.closing.Go(func() { _ = old.Close() }) // which frees its blocks, and can take long
	return d.failure
}

// renameClosed finishes a scrub where an open file cannot be renamed.
func (d *boltDisk) renameClosed() error {
	err := errors.Join(d.scrub.db.Close(), d.db.Close())
	if err == nil {
		err = os.Rename(d.scrub.file.Name(), d.path)
	}
	d.abandonScrub()
	db, file, failure := openBolt(d.path)
	if failure != nil {
		d.failure = failure
		return failure
	}
	d.use(db, file)
	return err
}

func (d *boltDisk) abandonScrub() {
	if d.scrub != nil {
		_ = d.scrub.db.Close()
		d.scrub = nil
	}
	_ = os.Remove(d.path + unfinishedSuffix) // if it stays, the next opening removes it
}

// punchFreePages scrubs in place, when there is no room for a copy. The file keeps its length. The pages that only
// the older meta page leads to go too: the newer is synced, and nothing ever falls back on the older. bbolt writes
// each page from a buffer of zeros, so one that is in use holds nothing else.
func (d *boltDisk) punchFreePages() error {
	file := d.zeros.file
	w := &pageWalk{file: file}
	if err := w.walk(w.structure); err != nil {
		return err
	}
	if len(w.flaws) > 0 {
		return flaw(w.flaws[0])
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	const metaPages = 2
	pageSize := int64(w.pageSize)
	free := metaPages * pageSize // where the present stretch of free pages starts
	punchUpTo := func(end int64) error {
		if free >= end {
			return nil
		}
		return punch(file, free, end-free)
	}
	for id, used := range w.seen {
		if !used {
			continue
		}
		if err := punchUpTo(int64(id) * pageSize); err != nil {
			return err
		}
		free = max(free, int64(id+1)*pageSize)
	}
	if err := punchUpTo(info.Size()); err != nil {
		return err
	}
	return file.Sync()
}
