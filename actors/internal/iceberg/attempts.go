package iceberg

import (
	"context"
	"fmt"
	"slices"
)

// A snapshot may need more copies than can be written before the next failure or close. This file lets each attempt
// go on from the last.

// attempts is what those at a table's snapshot have left, since the last that succeeded.
type attempts struct {
	lastID int64 // no other may have it, since a write that has failed may yet land
	copies []dataFile
}

// progressKey has the writer's id, since another writer's copies may be of another history.
func (d *draft) progressKey(id int64) string {
	return fmt.Sprintf("%s/metadata/%d-%x.avro", d.folder, id, d.Link.Writer)
}

// storeProgress lists the copies that have been uploaded, for a later opening.
func (d *draft) storeProgress(ctx context.Context) error {
	entries := make([]entry, len(d.attempts.copies))
	for i, f := range d.attempts.copies {
		entries[i].File = f
	}
	encoded, err := encodeAvro(entrySchema, entries, nil)
	if err != nil {
		return err
	}
	return d.put(ctx, d.progressKey(d.id), encoded)
}

// recall reads the last progress among some keys, unless this opening has made an attempt of its own.
func (d *draft) recall(ctx context.Context, keys []string) error {
	if d.attempts.lastID != 0 {
		return nil
	}
	for _, key := range slices.Backward(keys) {
		id := snapshotIn(key)
		if key != d.progressKey(id) {
			continue
		}
		encoded, err := d.read(ctx, key)
		entries, _ := decodeManifest(encoded) // if it is damaged, the copies are written again
		d.id, d.attempts.copies = max(d.id, id+1), filesOf(entries)
		return err
	}
	return nil
}

func filesOf(entries []entry) (files []dataFile) {
	for _, e := range entries {
		files = append(files, e.File)
	}
	return files
}
