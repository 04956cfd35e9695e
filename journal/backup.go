package journal

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Copy is a [disk.Filler] that makes another store of a pinned view. The files are
// checked as they are copied, and the records were when they were read.
func (v *View) Copy(ctx context.Context, to disk.Files) (func(disk.Tx) error, error) {
	for s := range v.segments() {
		if err := s.reader.Copy(ctx, to); err != nil {
			return nil, err
		}
	}
	return func(tx disk.Tx) error {
		t := &transaction{view: *v}
		for i, e := range v.epochs {
			t.put(disk.State, stateKey(epochRecord, uint64(i)), e.encode())
		}
		v.relations.Scan(func(_ uint64, r *Relation) bool {
			t.putWhole(r)
			return true
		})
		t.view.head.digest = 0
		return commit(tx, &t.view.head, t.sorted())
	}, ctx.Err()
}

// Restorer returns the [disk.Filler] that copies the store in dir, which it only reads.
func Restorer(dir string) disk.Filler {
	return func(ctx context.Context, to disk.Files) (func(disk.Tx) error, error) {
		files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
		defer files.Close()
		l := newLoader(files, 0)
		flaws, err := disk.Inspect(ctx, dir, l.record)
		if err != nil {
			return nil, err
		}
		if l.finish(); len(flaws) > 0 || len(l.damage) > 0 {
			return nil, messages.ErrCorrupt.Errorf("the backup in %q is damaged: `leat verify --dir` on it says where", dir)
		}
		return l.view.Copy(ctx, to)
	}
}

func (t *transaction) putWhole(r *Relation) {
	entry, _ := json.Marshal(r.entry) // it was stored so before
	t.put(disk.State, stateKey(entryRecord, r.generation), entry)
	for key, value := range r.sideRecords() {
		t.put(disk.State, key, value)
	}
	for _, run := range r.tail {
		t.put(disk.Log, runKey(run.number, r.generation, run.First), run.appendTo(nil))
	}
}
