package segment

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

const badChecksum = "it does not match its checksum"

func (r *Reader) corrupt(file, why string) error {
	return r.found(file, messages.ErrCorrupt.Errorf("the file %s is damaged: %s", r.files.Path(file), why))
}

// found passes on what has been learnt of a file, and returns it.
func (r *Reader) found(file string, damage error) error {
	if r.Found != nil {
		r.Found(file, damage)
	}
	return damage
}

// failed gives a code to an error from the files.
func (r *Reader) failed(file string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r.found(file, messages.ErrCorrupt.Errorf("the file %s is missing", r.files.Path(file)))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return r.corrupt(file, "it is cut short")
	}
	return messages.ErrUnavailable.Errorf("cannot read %s: %w", r.files.Path(file), err)
}

// read fills p from an extent, and checks it. Bytes that were fetched have a second chance, since they may have been
// damaged on their way.
func (r *Reader) read(file string, p []byte, at Extent, scanning bool) (fetched bool, err error) {
	for again := false; ; again = true {
		fetched, err = r.readAt(context.Background(), file, p, at.Offset, scanning)
		if err != nil || xxh3.Hash(p) == at.Sum {
			return fetched, err
		}
		if again || !fetched {
			return fetched, r.mismatch(file, fetched)
		}
		r.remote().Distrust(file)
	}
}

// table returns the directory or an index's fences, through the cache.
func (r *Reader) table(file string, at Extent, scanning bool) ([]byte, error) {
	r.used(file)
	key := cacheKey{file, at.Offset, at.Sum}
	if entry := r.cache.tables.get(key); entry != nil {
		return entry.table, nil
	}
	table := make([]byte, at.Size)
	if _, err := r.read(file, table, at, scanning); err != nil {
		return nil, err
	}
	r.cache.tables.put(&cached{at: key, table: table})
	return table, nil
}

// elsewhere is the state of a file that only an archive has.
var elsewhere = disk.FileState{Size: -1}

// stat refuses a file of the wrong size.
func (r *Reader) stat(file string, whole Extent) (disk.FileState, error) {
	if r.err != nil {
		return disk.FileState{}, r.err
	}
	state, err := r.files.Stat(file)
	if r.mayFetch(err) { // reading it will tell
		return elsewhere, nil
	}
	if err != nil {
		return state, r.failed(file, err)
	}
	if state.Size != whole.Size {
		return state, r.corrupt(file, "its size has changed")
	}
	return state, nil
}

// checkWhole reads and checks a whole file. If duplicate is set, the bytes go to it as they are read.
func (r *Reader) checkWhole(ctx context.Context, file string, whole Extent, duplicate *sink) error {
	var sum xxh3.Hasher
	var anyFetched bool
	buffer := make([]byte, min(whole.Size, spillBytes))
	for offset := int64(0); offset < whole.Size; offset += spillBytes {
		if err := ctx.Err(); err != nil {
			return err
		}
		p := buffer[:min(whole.Size-offset, spillBytes)]
		fetched, err := r.readAt(ctx, file, p, offset, true)
		if err != nil {
			return err
		}
		anyFetched = anyFetched || fetched
		_, _ = sum.Write(p)
		if duplicate != nil {
			duplicate.buffer = p
			if err := duplicate.flush(); err != nil {
				return err
			}
		}
	}
	if sum.Sum64() != whole.Sum {
		return r.mismatch(file, anyFetched)
	}
	return r.found(file, nil)
}

// Check checks the whole Parquet file, as is needed before another program reads it. This
// reader remembers success for as long as the file's state is the same.
func (r *Reader) Check(ctx context.Context) error {
	state, err := r.stat(r.data, r.info.Data)
	if err != nil {
		return err
	}
	if last := r.checked.Load(); last != nil && *last == state {
		return nil
	}
	if err := r.checkWhole(ctx, r.data, r.info.Data, nil); err != nil {
		return err
	}
	if state != elsewhere { // nothing shows whether an archive's copy has changed
		r.checked.Store(&state)
	}
	return nil
}

// CheckIndex checks the whole side file, and remembers nothing.
func (r *Reader) CheckIndex(ctx context.Context) error {
	if _, err := r.stat(r.side, r.info.Side); err != nil {
		return err
	}
	return r.checkWhole(ctx, r.side, r.info.Side, nil)
}
