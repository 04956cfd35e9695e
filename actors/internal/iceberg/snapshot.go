package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
)

// listedSnapshots is the most that a version lists. The files of older ones stay for the window all the same.
const listedSnapshots = 64

// noPartitionField is the id before the first that a field of a partition would get.
const noPartitionField = 999

// draft is a table's next snapshot, as it is made.
type draft struct {
	table
	relation *journal.Relation
	id       int64
	version  int        // of the metadata that will have it
	earlier  []snapshot // those that stay
	previous []entry    // the files of the last of those, or of the last before an erasure
	attempts *attempts
}

// addSnapshot has the table show a relation.
func (t table) addSnapshot(ctx context.Context, r *journal.Relation, failed *attempts) error {
	d := &draft{table: t, relation: r, id: max(int64(t.Now), failed.lastID+1), version: 1, attempts: failed}
	if err := d.load(ctx); err != nil {
		return err
	}
	if d.earlier == nil {
		if err := d.passLeftovers(ctx); err != nil {
			return err
		}
	}
	failed.lastID = d.id
	pieces, err := d.plan(ctx)
	if err != nil {
		return err
	}
	m := d.newMetadata()
	if err := d.putManifests(ctx, m, pieces); err != nil {
		return err
	}
	d.addSchemas(m)
	return t.commit(ctx, d.version, m)
}

// load takes from the table's last version what the next can use.
func (d *draft) load(ctx context.Context) error {
	keys, err := d.keysIn(ctx, d.folder+"/metadata/")
	if err != nil {
		return err
	}
	if err := d.recall(ctx, keys); err != nil {
		return err
	}
	versions := d.versionsIn(keys)
	if len(versions) == 0 {
		return nil
	}
	d.version = slices.Max(versions) + 1
	last, err := d.readVersion(ctx, d.version-1)
	if err != nil {
		return err
	}
	// Garbage is told by its snapshot's id, so a file that a later snapshot may have passed over must not come back.
	passedOver := func(f dataFile) bool { return last == nil || snapshotIn(f.Path) < last.Current }
	d.attempts.copies = slices.DeleteFunc(d.attempts.copies, passedOver)
	if last == nil {
		return nil
	}
	d.id = max(d.id, last.Current+1)
	if !d.State.Includes(archive.Position{Epoch: last.Properties.Epoch, Moment: last.Properties.Moment}) {
		return nil // it shows a history that a take-over has left behind
	}
	if last.Properties.Erased == d.Link.Erased {
		d.earlier = last.Snapshots[max(len(last.Snapshots)+1-listedSnapshots, 0):]
	}
	d.previous, _, err = d.readEntries(ctx, last)
	return err
}

// passLeftovers raises the id above that of every file. So after an erasure they are all garbage unless they are
// listed, whatever the clock has done.
func (d *draft) passLeftovers(ctx context.Context) error {
	keys, err := d.keysIn(ctx, d.folder+"/")
	for _, key := range keys {
		d.id = max(d.id, snapshotIn(key)+1)
	}
	return err
}

func (d *draft) newMetadata() *metadata {
	r, position := d.relation, d.State.Position()
	m := &metadata{
		Format: formatOf(r.Entry), Location: d.url(d.folder), LastSequence: int64(d.version), Current: d.id,
		UUID:       uuid.NewSHA1(uuid.Nil, fmt.Append(nil, d.State.StoreID(), d.folder)).String(),
		LastColumn: segment.TimeField, CurrentSchema: r.Version().Number,
		Properties: properties{Relation: r.Name, Epoch: position.Epoch, Moment: position.Moment, Erased: d.Link.Erased},

		Specs: []object{{"spec-id": 0, "fields": []object{}}}, LastPartition: noPartitionField,
		Orders: []object{{"order-id": 0, "fields": []object{}}},
	}
	m.NextRow = m.rowID(r.Head() + 1)
	return m
}

// rowID returns what format 3 calls a row's id, for the first row of a file. In format 2 it is nil.
func (m *metadata) rowID(seq uint64) *int64 {
	if m.Format < 3 {
		return nil
	}
	return new(int64(seq))
}

// putManifests stores the snapshot's manifest and its list, and adds the snapshot to the metadata.
func (d *draft) putManifests(ctx context.Context, m *metadata, pieces []piece) error {
	known := make(map[string]entry, len(d.previous))
	for _, e := range d.previous {
		known[e.File.Path] = e
	}
	l := listing{
		Path: d.url(d.manifestKey(d.id)), Snapshot: d.id, Sequence: m.LastSequence, MinSequence: m.LastSequence,
		FirstRow: m.NextRow,
	}
	total := summary{Operation: "append", Files: len(pieces)}
	entries := make([]entry, len(pieces))
	for i, p := range pieces {
		e, exists := known[p.file.Path]
		if exists {
			e.Status, l.MinSequence = statusExisting, min(l.MinSequence, *e.Sequence)
			l.ExistingFiles++
			l.ExistingRows += p.file.Rows
		} else {
			e = entry{Status: statusAdded, Snapshot: &d.id, Sequence: &m.LastSequence, FileSequence: &m.LastSequence}
			l.AddedFiles++
			l.AddedRows += p.file.Rows
		}
		e.File = p.file
		e.File.FirstRow = m.rowID(p.From)
		entries[i] = e
		total.Rows += p.file.Rows
		total.Bytes += p.file.Bytes
	}
	if int(l.ExistingFiles) < len(known) {
		total.Operation = "overwrite"
	}

	manifest, err := encodeManifest(entries, d.relation.Version(), m.Format)
	if err != nil {
		return err
	}
	l.Bytes, m.Properties.ManifestSum = int64(len(manifest)), xxh3.Hash(manifest)
	list, err := encodeList(l, m.Format)
	if err != nil {
		return err
	}
	m.Snapshots = append(slices.Clip(d.earlier), d.newSnapshot(m, total))
	if err := d.put(ctx, d.manifestKey(d.id), manifest); err != nil {
		return err
	}
	return d.put(ctx, d.listKey(d.id), list)
}

func (d *draft) newSnapshot(m *metadata, total summary) snapshot {
	s := snapshot{
		ID: d.id, Sequence: m.LastSequence, Time: timeline.Moment(d.id).Time().UnixMilli(),
		List: d.url(d.listKey(d.id)), Schema: m.CurrentSchema, Summary: total,
		FirstRow: m.NextRow, AddedRows: m.rowID(0), // no row inherits an id, since each file has its own first
	}
	if len(d.earlier) > 0 {
		s.Parent = d.earlier[len(d.earlier)-1].ID
	}
	return s
}

// addSchemas adds those that the snapshots have.
func (d *draft) addSchemas(m *metadata) {
	for _, v := range d.relation.Versions() {
		if slices.ContainsFunc(m.Snapshots, func(s snapshot) bool { return s.Schema == v.Number }) {
			m.Schemas = append(m.Schemas, schemaOf(v))
		}
	}
}
