package segment

import (
	"context"
	"errors"
	"io/fs"

	"github.com/leatdb/leat/messages"
)

// File is one of a store's files. An archive has it byte for byte.
type File struct {
	Name string
	Size int64
	Sum  uint64 // XXH3-64
}

// DataFile returns the Parquet file.
func (i Info) DataFile() File { return File{i.Name + dataSuffix, i.Data.Size, i.Data.Sum} }

// SideFile returns the file of indexes.
func (i Info) SideFile() File { return File{i.Name + sideSuffix, i.Side.Size, i.Side.Sum} }

// Remote has the files that a folder lacks. Package cache has the only one, and documents the methods.
type Remote interface {
	HasSources() bool
	Fetch(ctx context.Context, file File, p []byte, offset int64, scanning bool) error
	Expect(file File, offset, size int64, scanning bool)
	Distrust(name string)
	Used(name string)
	Hold(ctx context.Context, files []File, fetch bool) (held []bool, release func(), err error)
	Forget(names []string)
}

// A read of scanRows is taken to go on through its file.
const scanRows = 256

// remote returns nil if the reader has only its folder.
func (r *Reader) remote() Remote {
	if r.Remote != nil {
		return r.Remote()
	}
	remote, _ := r.files.(Remote)
	return remote
}

// mayFetch reports whether an error from the folder says that a file is to be found elsewhere.
func (r *Reader) mayFetch(err error) bool {
	return errors.Is(err, fs.ErrNotExist) && r.remote() != nil && r.remote().HasSources()
}

func (r *Reader) whole(file string) File {
	if file == r.side {
		return File{file, r.info.Side.Size, r.info.Side.Sum}
	}
	return File{file, r.info.Data.Size, r.info.Data.Sum}
}

func (r *Reader) used(file string) {
	if remote := r.remote(); remote != nil {
		remote.Used(file)
	}
}

// readAt fills p from the folder or else from elsewhere, and checks nothing.
func (r *Reader) readAt(ctx context.Context, file string, p []byte, at int64, scanning bool) (fetched bool, _ error) {
	err := r.files.ReadAt(file, p, at)
	if fetched = err != nil && r.mayFetch(err); fetched {
		err = r.remote().Fetch(ctx, r.whole(file), p, at, scanning)
	}
	switch {
	case err == nil:
		return fetched, nil
	case ctx.Err() != nil:
		return fetched, ctx.Err()
	case fetched && errors.Is(err, fs.ErrNotExist):
		lost := messages.ErrCorrupt.Errorf("the file %s is missing, and the archive lacks it", r.files.Path(file))
		return fetched, r.found(file, lost)
	}
	return fetched, r.failed(file, err)
}

// mismatch returns the error for bytes that fail their checksum.
func (r *Reader) mismatch(file string, fetched bool) error {
	if !fetched {
		return r.corrupt(file, badChecksum)
	}
	r.remote().Distrust(file)
	return r.corrupt(file, "the archive's copy does not match its checksum")
}

// expectPages has all of a stripe's pages fetched at once, and not each in its turn.
func (s *stripeRead) expectPages() {
	remote, file := s.reader.remote(), s.reader.whole(s.reader.data)
	for i := range s.shape.leaves {
		if i < s.shape.own || s.reader.layout.Stamped && i > s.shape.seq && i <= s.shape.seq+2 {
			body := readRef(s.record, i).body
			remote.Expect(file, body.Offset, body.Size, s.scanning)
		}
	}
}
