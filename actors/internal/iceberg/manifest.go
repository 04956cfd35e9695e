package iceberg

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

// This file has the two Avro files of a snapshot. The fields' names and ids are those of Iceberg's specification.
// Those that its format 3 adds are NULL in format 2.

// entry is a manifest's record of one Parquet file.
type entry struct {
	Status       int32    `avro:"status"`
	Snapshot     *int64   `avro:"snapshot_id"`
	Sequence     *int64   `avro:"sequence_number"`
	FileSequence *int64   `avro:"file_sequence_number"`
	File         dataFile `avro:"data_file"`
}

const statusExisting, statusAdded = 0, 1

type dataFile struct {
	Content   int32    `avro:"content"`
	Path      string   `avro:"file_path"`
	Format    string   `avro:"file_format"`
	Partition struct{} `avro:"partition"`
	Rows      int64    `avro:"record_count"`
	Bytes     int64    `avro:"file_size_in_bytes"`
	Lower     *[]bound `avro:"lower_bounds"`
	Upper     *[]bound `avro:"upper_bounds"`
	FirstRow  *int64   `avro:"first_row_id"`
}

type bound struct {
	Field int32  `avro:"key"`
	Value []byte `avro:"value"`
}

// listing is a list's record of one manifest.
type listing struct {
	Path          string `avro:"manifest_path"`
	Bytes         int64  `avro:"manifest_length"`
	Spec          int32  `avro:"partition_spec_id"`
	Content       int32  `avro:"content"`
	Sequence      int64  `avro:"sequence_number"`
	MinSequence   int64  `avro:"min_sequence_number"`
	Snapshot      int64  `avro:"added_snapshot_id"`
	AddedFiles    int32  `avro:"added_files_count"`
	ExistingFiles int32  `avro:"existing_files_count"`
	DeletedFiles  int32  `avro:"deleted_files_count"`
	AddedRows     int64  `avro:"added_rows_count"`
	ExistingRows  int64  `avro:"existing_rows_count"`
	DeletedRows   int64  `avro:"deleted_rows_count"`
	FirstRow      *int64 `avro:"first_row_id"`
}

var (
	entrySchema = record("manifest_entry",
		required(0, "status", `"int"`),
		optional(1, "snapshot_id", `"long"`),
		optional(3, "sequence_number", `"long"`),
		optional(4, "file_sequence_number", `"long"`),
		required(2, "data_file", record("r2",
			required(134, "content", `"int"`),
			required(100, "file_path", `"string"`),
			required(101, "file_format", `"string"`),
			required(102, "partition", record("r102")),
			required(103, "record_count", `"long"`),
			required(104, "file_size_in_bytes", `"long"`),
			optional(125, "lower_bounds", boundsSchema(126, 127)),
			optional(128, "upper_bounds", boundsSchema(129, 130)),
			optional(142, "first_row_id", `"long"`))))

	listingSchema = record("manifest_file",
		required(500, "manifest_path", `"string"`),
		required(501, "manifest_length", `"long"`),
		required(502, "partition_spec_id", `"int"`),
		required(517, "content", `"int"`),
		required(515, "sequence_number", `"long"`),
		required(516, "min_sequence_number", `"long"`),
		required(503, "added_snapshot_id", `"long"`),
		required(504, "added_files_count", `"int"`),
		required(505, "existing_files_count", `"int"`),
		required(506, "deleted_files_count", `"int"`),
		required(512, "added_rows_count", `"long"`),
		required(513, "existing_rows_count", `"long"`),
		required(514, "deleted_rows_count", `"long"`),
		optional(520, "first_row_id", `"long"`))
)

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func required(id int, name, schema string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, schema, id)
}

func optional(id int, name, schema string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, schema, id)
}

func boundsSchema(key, value int) string {
	name := fmt.Sprintf("k%d_v%d", key, value)
	pair := record(name, required(key, "key", `"int"`), required(value, "value", `"bytes"`))
	return fmt.Sprintf(`{"type":"array","logicalType":"map","items":%s}`, pair)
}

// boundedColumns is how many of a relation's first columns have bounds in a manifest, which keeps that small.
const boundedColumns = 32

// addBounds gives the file those of a field, if its cells are spelled as Iceberg's bounds are. An INTEGER has
// none, since pyiceberg fails on them once the column has been widened.
func (f *dataFile) addBounds(field catalog.Field, b segment.Bounds) {
	switch field.Type.Kind {
	case messages.KindBigInt, messages.KindText, messages.KindDate,
		messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS:
		if b.Min != nil && b.Max != nil {
			*f.Lower = append(*f.Lower, bound{field.ID, b.Min})
			*f.Upper = append(*f.Upper, bound{field.ID, b.Max})
		}
	default:
	}
}

// newDataFile describes a file of a version's rows. system has the bounds of the three last system columns.
func newDataFile(url string, rows, size int64, v *catalog.Version, own, system []segment.Bounds) dataFile {
	f := dataFile{Path: url, Format: "PARQUET", Rows: rows, Bytes: size, Lower: new([]bound), Upper: new([]bound)}
	for i, field := range v.Fields()[:min(v.Schema.Len(), boundedColumns)] {
		f.addBounds(field, own[i])
	}
	fields := systemFields(v)
	for i, field := range fields[len(fields)-len(system):] {
		f.addBounds(field, system[i])
	}
	return f
}

func encodeManifest(entries []entry, v *catalog.Version, format int) ([]byte, error) {
	schema, _ := json.Marshal(schemaOf(v)) // it has no type that can fail
	return encodeAvro(entrySchema, entries, map[string][]byte{
		"schema": schema, "schema-id": decimal(int64(v.Number)), "format-version": decimal(int64(format)),
		"partition-spec": []byte("[]"), "partition-spec-id": decimal(0), "content": []byte("data"),
	})
}

func encodeList(l listing, format int) ([]byte, error) {
	return encodeAvro(listingSchema, []listing{l}, map[string][]byte{
		"snapshot-id": decimal(l.Snapshot), "sequence-number": decimal(l.Sequence),
		"format-version": decimal(int64(format)),
	})
}

func decimal(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

// syncMarker is fixed, so that a file's bytes are the same in each simulation. Only a reader that splits a file
// searches for it, and Iceberg's read these whole.
var syncMarker = [16]byte([]byte("\xffleat\xfe\x00manifest\xfd"))

func encodeAvro[T any](schema string, records []T, header map[string][]byte) ([]byte, error) {
	parsed, err := avro.Parse(schema)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	w, err := ocf.NewWriter(&encoded, parsed, ocf.WithSchema(schema), ocf.WithMetadata(header),
		ocf.WithSyncMarker(syncMarker), ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)))
	if err != nil {
		return nil, err
	}
	for i := range records {
		if err := w.Encode(&records[i]); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return encoded.Bytes(), err
}

func decodeManifest(encoded []byte) (entries []entry, _ error) {
	r, err := ocf.NewReader(bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		var e entry
		if err := r.Decode(&e); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
}
