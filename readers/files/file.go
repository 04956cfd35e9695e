package files

import (
	"context"
	"io"
	"os"

	"github.com/leatdb/leat/messages"
)

// file is content that can be read again and at any offset. Its size is fixed
// when it is opened, so each pass over a growing file sees the same rows.
type file struct {
	name  string
	data  io.ReaderAt
	size  int64
	close func()

	onRead  func(n int64) // may be nil
	remarks []string      // see [Set.Remarks]
}

func openFile(ctx context.Context, path string, stdin io.Reader) (*file, error) {
	in, err := OpenInput(ctx, path, stdin)
	if err != nil {
		return nil, err
	}
	if f := in.asFile(); f != nil {
		return f, nil
	}
	defer in.Close()
	return spool(in)
}

// asFile returns nil for an input that can be read only once.
func (in *Input) asFile() *file {
	if in.opened == nil || in.arrivals != nil {
		return nil
	}
	return &file{name: in.name, data: in.opened, size: in.size, close: in.Close}
}

// spool copies an input that cannot be read twice into a temporary file.
func spool(in *Input) (*file, error) {
	temp, err := os.CreateTemp("", "leat-ingest-")
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot make a temporary copy of %s: %w", in.name, err)
	}
	// Where an open file can be unlinked, not even a crash leaves the copy behind.
	unlinked := os.Remove(temp.Name()) == nil
	f := &file{name: in.name, data: temp, close: func() {
		temp.Close()
		if !unlinked {
			os.Remove(temp.Name())
		}
	}}
	if f.size, err = io.Copy(temp, in); err != nil {
		f.close()
		return nil, ioError(in.name, err)
	}
	return f, nil
}

// section starts a pass, which counts as progress.
func (f *file) section() *io.SectionReader { return io.NewSectionReader(counted{f}, 0, f.size) }

// uncounted returns the same content, for a pass that is no progress.
func (f *file) uncounted() *file { return &file{name: f.name, data: f.data, size: f.size} }

type counted struct{ *file }

func (c counted) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.data.ReadAt(p, offset)
	if c.onRead != nil {
		c.onRead(int64(n))
	}
	return n, err
}

type cancellable struct {
	ctx    context.Context
	source io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.source.Read(p)
}
