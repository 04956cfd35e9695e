package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"

	"github.com/leatdb/leat/messages"
)

const (
	// RecordsFile is the name of the bbolt file in a store's directory.
	RecordsFile = "leat.db"
	lockFile    = "LOCK"
	// markerFile is made once RecordsFile is durable, so that a store which has lost its records
	// is not taken for a new one.
	markerFile = "leat.created"

	// lockWait is how long to wait for the lock, so that one short command can follow another without being refused.
	lockWait = time.Second
)

// boltDisk is the [Disk] on bbolt.
type boltDisk struct {
	path    string // of RecordsFile
	folder  *Folder
	lock    *flock.Flock
	reserve *reserve

	db    *bbolt.DB
	zeros preallocator
	size  int64 // of bbolt's pages, when the last transaction began

	scrub   *scrub         // under way
	closing sync.WaitGroup // for the files that scrubs have replaced
	failure error          // why no transaction could be durable
}

// Open locks the store in dir and opens it. If there is none, it makes one whose
// first records are written by format or, if format is nil, reports not_found.
func Open(ctx context.Context, dir string, format func(Tx) error) (_ Disk, err error) {
	path := filepath.Join(dir, RecordsFile)
	if err := find(dir); err != nil && (format == nil || !errors.Is(err, messages.ErrNotFound)) {
		return nil, err
	}
	if err := MakeDir(dir, 0o700); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot make the store's directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := acquire(ctx, dir, lock.TryLockContext); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = lock.Close()
		}
	}()

	if format != nil && errors.Is(find(dir), messages.ErrNotFound) {
		if err := create(path, format); err != nil {
			return nil, messages.ErrUnavailable.Wrap(err)
		}
	}
	switch flaws, err := inspect(path, nil); {
	case err != nil:
		return nil, messages.ErrUnavailable.Wrap(err)
	case len(flaws) > 0:
		return nil, messages.ErrCorrupt.Errorf("%s: %s; %s", RecordsFile, flaws[0], Advice)
	}
	if err := markCreated(dir); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot sync the store's directory: %w", err)
	}
	// The store outlives any change of the working directory, and a scrub must replace the file and not a link to it.
	if dir, err = filepath.Abs(dir); err == nil {
		path, err = filepath.EvalSymlinks(filepath.Join(dir, RecordsFile))
	}
	if err != nil {
		return nil, messages.ErrUnavailable.Wrap(err)
	}
	db, file, err := openBolt(path)
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot open %q: %w", path, err)
	}
	// A process that was killed may have left its last transaction, or a scrub's rename, in the page cache
	// alone. Nobody may read that until a power cut could no longer take it back.
	if err := errors.Join(db.Sync(), SyncDir(filepath.Dir(path))); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot sync %q: %w", path, errors.Join(err, db.Close()))
	}
	d := &boltDisk{path: path, folder: NewFolder(filepath.Join(dir, FolderName)), lock: lock}
	d.abandonScrub() // that a crash cut short
	d.reserve = newReserve(dir)
	d.folder.reserve = d.reserve
	d.use(db, file)
	return d, nil
}

// use makes a file the one that has the records.
func (d *boltDisk) use(db *bbolt.DB, file *os.File) {
	d.db, d.zeros = db, preallocator{file: file}
	_ = db.View(func(tx *bbolt.Tx) error {
		d.size = tx.Size()
		return nil
	})
}

// find returns nil if dir has a store, or had one, and not_found if not.
func find(dir string) error {
	for _, name := range []string{RecordsFile, markerFile} {
		switch _, err := os.Lstat(filepath.Join(dir, name)); {
		case errors.Is(err, syscall.ENOTDIR):
			return messages.ErrInvalid.Errorf("%q is not a directory", dir)
		case err == nil:
			return nil
		case !errors.Is(err, fs.ErrNotExist):
			return messages.ErrUnavailable.Errorf("cannot look for a store: %w", err)
		}
	}
	return messages.ErrNotFound.Errorf("there is no store in %q", dir)
}

// markCreated makes the name of the records file durable, unless markerFile shows that it already is.
func markCreated(dir string) error {
	path := filepath.Join(dir, markerFile)
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if err := SyncDir(dir); err != nil {
		return err
	}
	// A store on a full disk must still open. The next opening tries again.
	_ = os.WriteFile(path, nil, 0o600)
	return nil
}

// acquire takes the store's lock through try, and waits for it no longer than lockWait.
func acquire(ctx context.Context, dir string, try func(context.Context, time.Duration) (bool, error)) error {
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	switch _, err := try(waiting, 20*time.Millisecond); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case waiting.Err() != nil:
		return messages.ErrLocked.Errorf(
			"the store in %q is open elsewhere: one process owns a store at a time, so close it there first", dir)
	default:
		return messages.ErrUnavailable.Errorf("cannot lock the store: %w", err)
	}
}

// openBolt opens the records, and also returns the file that bbolt uses. It asks for no large initial
// mapping: no read transaction is open during a write, so nothing can block growth.
func openBolt(path string) (db *bbolt.DB, file *os.File, err error) {
	db, err = bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:        lockWait,
		NoFreelistSync: true, // bbolt then walks the tree as it opens, which is safe only after inspect
		FreelistType:   bbolt.FreelistMapType,
		NoStatistics:   true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	return db, file, err
}

// create builds the file under another name, so that a store is there whole or not at all.
// The caller must sync the directory, to make the new name durable.
func create(path string, format func(Tx) error) error {
	temporary := path + unfinishedSuffix
	db, _, err := beginFile(temporary)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return format(&boltTx{tx: tx}) })
	if err := errors.Join(err, db.Sync(), db.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// beginFile makes a file that has the buckets and no records, in place of any other. Its transactions are not synced.
func beginFile(path string) (*bbolt.DB, *os.File, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	db, file, err := openBolt(path)
	if err != nil {
		return nil, nil, err
	}
	db.NoSync, db.NoGrowSync = true, true
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, bucket := range Buckets {
			if _, err := tx.CreateBucket(parts[bucket].name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, file, nil
}

// MakeDir makes dir and any missing parents, and syncs each new entry.
func MakeDir(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := MakeDir(parent, mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the names in a directory durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // it cannot sync a directory, and orders renames itself
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// guard turns a panic or a memory fault in bbolt into an error. Defer what it returns.
func guard(err *error) func() {
	was := debug.SetPanicOnFault(true)
	return func() {
		debug.SetPanicOnFault(was)
		if cause := recover(); cause != nil {
			*err = messages.ErrCorrupt.Errorf("%s is damaged: %v", RecordsFile, cause)
		}
	}
}

func (d *boltDisk) Load(visit func(Bucket, []byte, []byte) error) (err error) {
	defer guard(&err)()
	return d.db.View(func(tx *bbolt.Tx) error {
		for _, part := range parts {
			b := tx.Bucket(part.name)
			if b == nil {
				continue
			}
			err := b.ForEach(func(key, value []byte) error {
				if value == nil { // a large value, in a bucket of its own
					value = get(b, key)
				}
				return visit(part.of, key, value)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *boltDisk) Update(change func(Tx) error) error {
	if d.failure != nil {
		return d.failure
	}
	put, err := d.update(change)
	// The last of the reserve is for a drop, a trim or an acknowledgement, and not for many rows.
	if d.reserve.releasedFor(err) && isRefusedWrite(err) && put <= smallGrowth {
		_, err = d.update(change)
	}
	if isRefusedWrite(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// update tries a transaction, and returns the bytes that it put.
func (d *boltDisk) update(change func(Tx) error) (put int, err error) {
	defer guard(&err)()
	t := &boltTx{scrub: d.scrub}
	err = d.db.Update(func(tx *bbolt.Tx) error {
		t.tx, d.size = tx, tx.Size()
		d.zeros.extend(d.size)
		return change(t)
	})
	if err == nil {
		d.reserve.wrote(int64(t.put))
	}
	return t.put, err
}

func (d *boltDisk) Size() int64 { return d.size }

func (d *boltDisk) Files() Files { return d.folder }

func (d *boltDisk) Close() error {
	d.folder.Close()
	d.abandonScrub()
	d.closing.Wait()
	return errors.Join(d.db.Close(), d.lock.Close())
}
