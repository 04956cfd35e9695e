package segment

import (
	"context"
	"math"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Rebuild writes the side file again, byte for byte, from a Parquet file that passes [Reader.Check].
func (r *Reader) Rebuild(ctx context.Context) error {
	if err := r.Check(ctx); err != nil {
		return err
	}
	entries := newIndexEntries(r.files, r.info.Name, r.layout.Indexes)
	defer entries.discard()
	for row := 0; row < r.info.Rows && r.layout.Indexes > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch, _, err := r.Read(row, r.info.Rows, math.MaxInt)
		if err != nil {
			return err
		}
		_, hashes := r.layout.Keys(batch)
		if err := entries.admit(hashes, batch.Len()); err != nil {
			return err
		}
		if err := entries.add(hashes, row); err != nil {
			return err
		}
		row += batch.Len()
	}
	out := &sink{files: r.files, name: r.side}
	defer out.discard()
	whole, _, err := entries.write(out, r.info)
	if err != nil {
		return err
	}
	if whole != r.info.Side {
		return messages.ErrCorrupt.Errorf("the rows of %s do not give the index that the catalog records",
			r.files.Path(r.data))
	}
	if err := out.commit(); err != nil {
		return err
	}
	return r.found(r.side, nil)
}

// Copy copies both files to another folder. Neither is committed until both have been checked.
func (r *Reader) Copy(ctx context.Context, to disk.Files) error {
	data, side := &sink{files: to, name: r.data}, &sink{files: to, name: r.side}
	defer data.discard()
	defer side.discard()
	if err := r.copyFile(ctx, data, r.info.Data); err != nil {
		return err
	}
	if err := r.copyFile(ctx, side, r.info.Side); err != nil {
		return err
	}
	if err := data.commit(); err != nil {
		return err
	}
	return side.commit()
}

func (r *Reader) copyFile(ctx context.Context, out *sink, whole Extent) error {
	if _, err := r.stat(out.name, whole); err != nil {
		return err
	}
	return r.checkWhole(ctx, out.name, whole, out)
}
