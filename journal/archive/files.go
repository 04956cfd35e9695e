package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// File is one of a store's files. An archive has it byte for byte.
type File = segment.File

// FilesOf returns those of a segment.
func FilesOf(info segment.Info) []File { return []File{info.DataFile(), info.SideFile()} }

// NamesOf returns the names of some files.
func NamesOf(files []File) []string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.Name
	}
	return names
}

// DamagedFile is the cause of an upload's error when the local file is damaged or missing.
type DamagedFile struct{ Name, path string }

func (d *DamagedFile) Error() string { return "the file " + d.path + " is damaged or missing" }

// IcebergFolder has the Iceberg tables, which package iceberg keeps.
const IcebergFolder = "iceberg/"

// FileKey returns where in its bucket an archive has a file.
func FileKey(name string) string { return filesFolder + name }

// fileName matches what a store calls its files, and what an unfinished write of one leaves in a bucket.
var fileName = regexp.MustCompile(`^[0-9a-f]{16}-[0-9]+\.[0-9A-Za-z.]+$`)

const (
	transfersAtOnce = 4
	// An upload of more than askAbove first asks whether it is needed.
	askAbove = 1 << 20
)

// Upload puts files in the bucket. One that is damaged or missing is corrupt, and never gets there.
func (c Chain) Upload(ctx context.Context, files []File, from disk.Files) error {
	return c.each(ctx, len(files), transfersAtOnce, func(i int) error { return c.upload(ctx, files[i], from) })
}

func (c Chain) upload(ctx context.Context, file File, from disk.Files) error {
	if file.Size > askAbove {
		object, err := c.Bucket.Stat(ctx, FileKey(file.Name))
		if err == nil && object.Size == file.Size || err != nil && !errors.Is(err, messages.ErrNotFound) {
			return err
		}
	}
	return c.Replace(ctx, file, from)
}

// Replace uploads a file, even if the bucket seems to have it.
func (c Chain) Replace(ctx context.Context, file File, from disk.Files) error {
	source := &checkedFile{ctx: ctx, file: file, from: from}
	err := c.Bucket.Put(ctx, FileKey(file.Name), io.NewSectionReader(source, 0, file.Size))
	if damage := source.damage(); damage != nil {
		return damage
	}
	return err
}

// Lacking returns those of some files that the bucket does not have.
func (c Chain) Lacking(ctx context.Context, files []File) ([]File, error) {
	sizes := map[string]int64{}
	for object, err := range c.Bucket.List(ctx, filesFolder) {
		if err != nil {
			return nil, err
		}
		sizes[strings.TrimPrefix(object.Key, filesFolder)] = object.Size
	}
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool { return sizes[f.Name] == f.Size }), nil
}

// checkedFile gives a file's last bytes only if the whole has its checksum. It is read in order, once or more.
type checkedFile struct {
	ctx  context.Context
	file File
	from disk.Files

	mu      sync.Mutex // a client may still be reading after its request has failed
	sum     xxh3.Hasher
	next    int64
	damaged bool
}

func (f *checkedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	err := f.from.ReadAt(f.file.Name, p, offset)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.damaged = errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.ErrUnexpectedEOF)
		return 0, errors.New(err.Error()) // a bucket must not take it for one of its own
	}
	if offset == 0 {
		f.sum.Reset()
	} else if offset != f.next {
		return 0, errors.New("the file was not read in order")
	}
	_, _ = f.sum.Write(p)
	f.next = offset + int64(len(p))
	if f.next == f.file.Size && f.sum.Sum64() != f.file.Sum {
		f.damaged = true
		return 0, errDamaged
	}
	return len(p), nil
}

func (f *checkedFile) damage() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.damaged {
		return nil
	}
	return messages.ErrCorrupt.Errorf("%w, so it cannot be archived: put it back with `leat repair`, or trim its rows",
		&DamagedFile{f.file.Name, f.from.Path(f.file.Name)})
}

// DownloadAll is [Chain.Download] for several files.
func (c Chain) DownloadAll(ctx context.Context, files []File, to disk.Files) error {
	return c.each(ctx, len(files), transfersAtOnce, func(i int) error { return c.Download(ctx, files[i], to) })
}

// Download copies a file out of the bucket, and commits it only if it has its checksum. The error is not_found if the
// bucket lacks it.
func (c Chain) Download(ctx context.Context, file File, to disk.Files) error {
	if err := c.checkName(file); err != nil {
		return err
	}
	copied, err := to.Create(file.Name)
	if err != nil {
		return messages.ErrUnavailable.Errorf("cannot write %s: %w", to.Path(file.Name), err)
	}
	defer copied.Abandon()
	if err := c.CopyFile(ctx, file, copied); err != nil {
		return err
	}
	if err := copied.Commit(); err != nil {
		return messages.ErrUnavailable.Errorf("cannot write %s: %w", to.Path(file.Name), err)
	}
	return nil
}

func (c Chain) checkName(file File) error {
	if !fileName.MatchString(file.Name) {
		return messages.ErrCorrupt.Errorf("%s lists a file named %.100q", c.URL(), file.Name)
	}
	return nil
}

// CheckFiles returns not_found if the bucket lacks one of some files, or has it with another size. It reads none.
func (c Chain) CheckFiles(ctx context.Context, files []File) error {
	for _, file := range files {
		if err := c.checkName(file); err != nil {
			return err
		}
	}
	lacking, err := c.Lacking(ctx, files)
	if err == nil && len(lacking) > 0 {
		return messages.ErrNotFound.Errorf("%s is missing or cut short", c.Bucket.URL(FileKey(lacking[0].Name)))
	}
	return err
}

// CopyFile writes out the bucket's copy of a file. If that turns out not to have its checksum, the error is corrupt.
func (c Chain) CopyFile(ctx context.Context, file File, to io.Writer) error {
	key := FileKey(file.Name)
	body, err := c.Bucket.Get(ctx, key, 0, bucket.ToEnd)
	if err != nil {
		return err
	}
	defer body.Close()
	var sum xxh3.Hasher
	size, err := io.Copy(io.MultiWriter(to, &sum), io.LimitReader(body, file.Size+1))
	if err != nil {
		return messages.ErrUnavailable.Errorf("cannot copy %s: %w", c.Bucket.URL(key), err)
	}
	if size != file.Size || sum.Sum64() != file.Sum {
		return messages.ErrCorrupt.Errorf("%s is damaged: %w", c.Bucket.URL(key), errDamaged)
	}
	return nil
}

// SizeOf adds up the sizes of some files.
func SizeOf(files []File) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}
