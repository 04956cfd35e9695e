package segment

import (
	"context"
	"errors"
	"io/fs"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Flaw is a file that [Reader.Mend] found to be damaged or missing.
type Flaw struct {
	File  string
	Found error // what was wrong with it
	Left  error // what is wrong with the other copy, or nil if the file is whole now
}

// In returns a reader of the same segment's copy in another folder.
func (r *Reader) In(files disk.Files) *Reader { return Open(files, r.cache, r.layout, r.info) }

// Mend checks both files, and replaces one that fails with another reader's copy, if that passes. A side file is
// otherwise rebuilt. Each is replaced whole or not at all, and one that passes is never written.
func (r *Reader) Mend(ctx context.Context, from *Reader) ([]Flaw, error) {
	var flaws []Flaw
	if found := r.Check(ctx); found != nil {
		flaws = append(flaws, Flaw{r.data, found, r.take(ctx, from, r.data, r.info.Data)})
	}
	if found := r.CheckIndex(ctx); found != nil {
		left := r.take(ctx, from, r.side, r.info.Side)
		if errors.Is(left, messages.ErrCorrupt) {
			if err := r.Rebuild(ctx); !errors.Is(err, messages.ErrCorrupt) {
				left = err
			}
		}
		flaws = append(flaws, Flaw{r.side, found, left})
	}
	for _, flaw := range flaws {
		if flaw.Left != nil && !errors.Is(flaw.Left, messages.ErrCorrupt) {
			return nil, flaw.Left
		}
	}
	return flaws, ctx.Err()
}

func (r *Reader) take(ctx context.Context, from *Reader, file string, whole Extent) error {
	out := &sink{files: r.files, name: file}
	defer out.discard()
	if err := from.copyFile(ctx, out, whole); err != nil {
		return err
	}
	return out.commit()
}

// CopyDamaged copies one of the files unchecked, for the sake of its whole pages. It does
// nothing if the file is missing, or if the other folder has one of that name.
func (r *Reader) CopyDamaged(ctx context.Context, file string, to disk.Files) error {
	if _, err := to.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	state, err := r.files.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return r.failed(file, err)
	}
	out := &sink{files: to, name: file}
	defer out.discard()
	err = r.checkWhole(ctx, file, Extent{Size: state.Size}, out)
	if err != nil && !errors.Is(err, messages.ErrCorrupt) {
		return err
	}
	if out.file == nil { // it is empty
		return nil
	}
	return out.commit()
}
