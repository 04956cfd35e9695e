package disk

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/leatdb/leat/messages"
)

// Advice is what to tell someone whose store is refused as damaged.
const Advice = "restore a backup, or build a new store from what is whole with `leat salvage DEST`; " +
	"see `leat verify` for all that is damaged"

// Inspect visits, as [Disk.Load] does, every record of the store in dir that can still be
// reached, and returns what is wrong with the structure of [RecordsFile]. It writes nothing.
func Inspect(ctx context.Context, dir string, visit func(Bucket, []byte, []byte) error) (flaws []string, err error) {
	if err := find(dir); err != nil {
		return nil, err
	}
	release, err := Share(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer release()
	flaws, err = inspect(filepath.Join(dir, RecordsFile), func(bucket Bucket, key, value []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(bucket, key, value)
	})
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	return flaws, err
}

// Share keeps the store in dir from being opened, until release is called. It writes nothing.
func Share(ctx context.Context, dir string) (release func(), err error) {
	// Opening a store makes the lock file. If there is none, as in a copy, no process has the store open.
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	release = func() { _ = lock.Close() }
	if err := acquire(ctx, dir, lock.TryRLockContext); err != nil && !errors.Is(err, fs.ErrNotExist) {
		release()
		return nil, err
	}
	return release, nil
}

// inspect walks the file at path, which bbolt can safely open if it has no flaws.
// If visit is nil it reads no values.
func inspect(path string, visit func(Bucket, []byte, []byte) error) (flaws []string, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		const missing = "it is missing from a directory that held a store (to start afresh, remove " + markerFile + ")"
		return []string{missing}, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	w := &pageWalk{file: file}
	err = w.allRecords(w.walk, visit)
	return w.flaws, err
}

// partNamed returns a place in parts, or -1.
func partNamed(name []byte) int {
	return slices.IndexFunc(parts[:], func(p part) bool { return bytes.Equal(p.name, name) })
}

// allRecords visits those of the buckets that walkRoot finds.
func (w *pageWalk) allRecords(walkRoot func(visitor) error, visit func(Bucket, []byte, []byte) error) error {
	// The file has its buckets in order of their names, which is not the order of visits.
	var walks [len(parts)]func() error
	err := walkRoot(func(n node, e element) error {
		i := partNamed(e.key)
		if i < 0 || e.flags != bucketFlag {
			return w.structure(n, e) // a later format's, perhaps, which is not damage
		}
		walks[i] = func() error { return w.bucket(n, e, w.records(parts[i].of, visit)) }
		return nil
	})
	for i := 0; err == nil && i < len(walks); i++ {
		if walks[i] != nil {
			err = w.note(walks[i]())
		} else if len(w.flaws) == 0 && i != logEnd {
			err = w.note(damaged("it has lost its %s records", parts[i].of))
		}
	}
	return err
}

// records returns the visitor of a bucket's entries, each of which is a value or a bucket that holds a large one.
func (w *pageWalk) records(bucket Bucket, visit func(Bucket, []byte, []byte) error) visitor {
	if visit == nil {
		return w.structure
	}
	read := func(key []byte, n node, e element) error {
		value, err := w.bytes(n, e.value, e.valueSize)
		if err != nil {
			return err
		}
		return visit(bucket, key, value)
	}
	return func(n node, e element) error {
		if e.flags != bucketFlag {
			return read(e.key, n, e)
		}
		return w.bucket(n, e, func(own node, large element) error {
			if large.flags == bucketFlag || !bytes.Equal(large.key, largeKey) {
				return damaged("page %d has a bad entry", own.id)
			}
			return read(e.key, own, large)
		})
	}
}

// structure is the visitor that only checks the pages below an entry.
func (w *pageWalk) structure(n node, e element) error { return w.bucket(n, e, w.structure) }
