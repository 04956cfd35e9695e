package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file reads and writes the objects of one table.

// metadata is one version of a table's.
type metadata struct {
	Format       int        `json:"format-version"`
	UUID         string     `json:"table-uuid"`
	Location     string     `json:"location"`
	LastSequence int64      `json:"last-sequence-number"`
	Updated      int64      `json:"last-updated-ms"`
	LastColumn   int32      `json:"last-column-id"`
	NextRow      *int64     `json:"next-row-id,omitempty"`
	Properties   properties `json:"properties"`

	Schemas       []object `json:"schemas"`
	CurrentSchema int      `json:"current-schema-id"`
	Specs         []object `json:"partition-specs"`
	DefaultSpec   int      `json:"default-spec-id"`
	LastPartition int      `json:"last-partition-id"`
	Orders        []object `json:"sort-orders"`
	DefaultOrder  int      `json:"default-sort-order-id"`

	Current   int64      `json:"current-snapshot-id"`
	Refs      object     `json:"refs"`
	Snapshots []snapshot `json:"snapshots"` // oldest first
	Log       []logged   `json:"snapshot-log"`
}

// properties say which state the current snapshot shows.
type properties struct {
	Relation string          `json:"leat.relation"`
	Epoch    uint64          `json:"leat.epoch,string"`
	Moment   timeline.Moment `json:"leat.moment,string"`
	Erased   timeline.Moment `json:"leat.erased,string"` // as in the archive's link
	// ManifestSum is the checksum of the snapshot's manifest, since Avro has none, and the next is made from it.
	ManifestSum uint64 `json:"leat.manifest-sum,string"`
}

type snapshot struct {
	ID        int64   `json:"snapshot-id"`
	Parent    int64   `json:"parent-snapshot-id,omitempty"`
	Sequence  int64   `json:"sequence-number"`
	Time      int64   `json:"timestamp-ms"`
	List      string  `json:"manifest-list"`
	Schema    int     `json:"schema-id"`
	Summary   summary `json:"summary"`
	FirstRow  *int64  `json:"first-row-id,omitempty"`
	AddedRows *int64  `json:"added-rows,omitempty"`
}

type summary struct {
	Operation string `json:"operation"`
	Rows      int64  `json:"total-records,string"`
	Files     int    `json:"total-data-files,string"`
	Bytes     int64  `json:"total-files-size,string"`
}

type logged struct {
	ID   int64 `json:"snapshot-id"`
	Time int64 `json:"timestamp-ms"`
}

func (m *metadata) updated() timeline.Moment { return timeline.Moment(m.Updated * 1000) }

// table is the folder of one, with no slash at its end.
type table struct {
	*Source
	folder string
}

const versionName = "v%d.metadata.json"

func (t table) hintKey() string         { return t.folder + "/metadata/version-hint.text" }
func (t table) versionKey(n int) string { return t.folder + "/metadata/" + fmt.Sprintf(versionName, n) }

func (t table) copyKey(name copyName) string { return t.folder + "/data/" + name.String() }

func (t table) manifestKey(id int64) string {
	return fmt.Sprintf("%s/manifests/%d-files.avro", t.folder, id)
}

func (t table) listKey(id int64) string {
	return fmt.Sprintf("%s/manifests/%d-list.avro", t.folder, id)
}

func (t table) url(key string) string { return t.Chain.Bucket.URL(key) }

func (t table) put(ctx context.Context, key string, data []byte) error {
	return t.Chain.Bucket.Put(ctx, key, bucket.Bytes(data))
}

// versionIn returns the number of the version that has a key, or that an unfinished write with that key was for.
func versionIn(key string) (n int, ok bool) {
	_, err := fmt.Sscanf(path.Base(key), versionName, &n)
	return n, err == nil
}

// versionsIn returns the numbers of the versions among some keys, in order.
func (t table) versionsIn(keys []string) (versions []int) {
	for _, key := range keys {
		if n, ok := versionIn(key); ok && key == t.versionKey(n) {
			versions = append(versions, n)
		}
	}
	slices.Sort(versions)
	return versions
}

func (s *Source) keysIn(ctx context.Context, folder string) (keys []string, _ error) {
	for object, err := range s.Chain.Bucket.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, object.Key)
	}
	return keys, nil
}

// read returns nil for an object that is missing.
func (s *Source) read(ctx context.Context, key string) ([]byte, error) {
	data, err := bucket.Read(ctx, s.Chain.Bucket, key)
	if errors.Is(err, messages.ErrNotFound) {
		return nil, nil
	}
	return data, err
}

// readVersion returns nil for one that is missing or damaged. That is no error, since a table can be made afresh.
func (t table) readVersion(ctx context.Context, n int) (m *metadata, _ error) {
	data, err := t.read(ctx, t.versionKey(n))
	if json.Unmarshal(data, &m) != nil {
		m = nil
	}
	return m, err
}

// readEntries returns the files of a version's current snapshot, and whether its manifest is whole.
func (t table) readEntries(ctx context.Context, m *metadata) (_ []entry, whole bool, _ error) {
	data, err := t.read(ctx, t.manifestKey(m.Current))
	if err != nil || xxh3.Hash(data) != m.Properties.ManifestSum {
		return nil, false, err
	}
	entries, err := decodeManifest(data)
	return entries, err == nil, err
}

// commit adds the version after one that was read. The order keeps out a store that has lost the archive: if that was
// before the read, it learns so, and otherwise the owner's version has the number or comes after.
func (t table) commit(ctx context.Context, n int, m *metadata) error {
	m.Updated = max(m.Updated, t.Now.Time().UnixMilli())
	m.Refs = object{"main": object{"snapshot-id": m.Current, "type": "branch"}}
	m.Log = nil
	for _, s := range m.Snapshots {
		m.Log = append(m.Log, logged{s.ID, s.Time})
		m.Updated = max(m.Updated, s.Time)
	}
	data, _ := json.Marshal(m) // it has no type that can fail
	if err := t.Confirm(ctx); err != nil {
		return err
	}
	err := t.Chain.Bucket.Create(ctx, t.versionKey(n), bucket.Bytes(data))
	if errors.Is(err, messages.ErrExists) { // an earlier attempt has landed late
		return messages.ErrUnavailable.Errorf("%s has appeared meanwhile", t.url(t.versionKey(n)))
	}
	if err != nil {
		return err
	}
	return t.putHint(ctx, n)
}

func (t table) putHint(ctx context.Context, n int) error {
	return t.put(ctx, t.hintKey(), []byte(strconv.Itoa(n)))
}

// withdraw leaves nothing by which to open the table. Its files stay for those who are reading it.
func (t table) withdraw(ctx context.Context) error {
	keys, err := t.keysIn(ctx, t.folder+"/metadata/")
	if err != nil {
		return err
	}
	slices.Reverse(keys) // the hint goes first
	return t.Chain.DeleteKeys(ctx, keys, t.Confirm)
}
