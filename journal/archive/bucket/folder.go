package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path"
	"path/filepath"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// folder is a bucket in a directory, with a file for each object. Only [Prepare] makes the directory itself. So one
// that has gone, as a volume does when it is unmounted, is unavailable and not empty.
//
// That directory is private if it is made here. The files in it are not, so its mode alone says who may read them.
type folder struct{ dir string }

func (f folder) make() error { return f.failure(disk.MakeDir(f.dir, 0o700), "") }

func (f folder) path(key string) string { return filepath.Join(f.dir, filepath.FromSlash(key)) }

func (f folder) URL(key string) string {
	return Location("file", "", path.Join("/", filepath.ToSlash(f.dir), key))
}

func (f folder) Put(ctx context.Context, key string, body *io.SectionReader) error {
	return f.failure(f.write(ctx, key, body, os.Rename), key)
}

func (f folder) Create(ctx context.Context, key string, body *io.SectionReader) error {
	return f.failure(f.write(ctx, key, body, os.Link), key)
}

// write syncs a file under a name of its own, and then has place give it the key's.
func (f folder) write(ctx context.Context, key string, body *io.SectionReader, place func(_, _ string) error) error {
	if err := f.ready(ctx); err != nil {
		return err
	}
	name := f.path(key)
	if err := disk.MakeDir(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.Create(name + "." + rand.Text() + ".new")
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(body, 0, body.Size()))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = place(file.Name(), name)
	}
	_ = os.Remove(file.Name()) // if it stays, it is listed
	if errors.Is(err, fs.ErrNotExist) {
		return messages.ErrUnavailable.Errorf("cannot write %s: %v", f.URL(key), err)
	}
	// Even a write that has lost syncs the name, since its caller may go on to rely on the winner's.
	if unsynced := disk.SyncDir(filepath.Dir(name)); unsynced != nil {
		return unsynced
	}
	return err
}

func (f folder) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := f.ready(ctx); err != nil {
		return nil, err
	}
	file, err := os.Open(f.path(key))
	if err != nil {
		return nil, f.failure(err, key)
	}
	if length == ToEnd {
		length = math.MaxInt64 - offset
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

func (f folder) Stat(ctx context.Context, key string) (Object, error) {
	if err := f.ready(ctx); err != nil {
		return Object{}, err
	}
	info, err := os.Stat(f.path(key))
	if err != nil {
		return Object{}, f.failure(err, key)
	}
	return Object{Key: key, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (f folder) List(ctx context.Context, within string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		visit := func(key string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil && !entry.IsDir() {
				info, err = entry.Info()
			}
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case info != nil && !yield(Object{Key: key, Size: info.Size(), Modified: info.ModTime()}, nil):
				return fs.SkipAll
			}
			return err
		}
		err := f.ready(ctx)
		if err == nil {
			err = fs.WalkDir(os.DirFS(f.dir), path.Clean(within), visit)
		}
		if err != nil {
			yield(Object{}, f.failure(err, within))
		}
	}
}

func (f folder) Delete(ctx context.Context, key string) error {
	if err := f.ready(ctx); err != nil {
		return err
	}
	err := os.Remove(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = disk.SyncDir(filepath.Dir(f.path(key)))
	}
	return f.failure(err, key)
}

func (f folder) ready(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		_, err = os.Stat(f.dir)
	}
	if err != nil {
		return messages.ErrUnavailable.Errorf("cannot reach %s: %w", f.URL(""), err)
	}
	return nil
}

// failure gives an error its code.
func (f folder) failure(err error, key string) error {
	_, coded := errors.AsType[*messages.Error](err)
	switch {
	case err == nil, coded:
		return err
	case errors.Is(err, fs.ErrNotExist):
		return messages.ErrNotFound.Errorf("there is no %s", f.URL(key))
	case errors.Is(err, fs.ErrExist):
		return messages.ErrExists.Errorf("%s is there already", f.URL(key))
	case errors.Is(err, fs.ErrPermission):
		return messages.ErrUnauthorized.Errorf("cannot use %s: %w", f.URL(key), err)
	}
	return messages.ErrUnavailable.Errorf("cannot use %s: %w", f.URL(key), err)
}
