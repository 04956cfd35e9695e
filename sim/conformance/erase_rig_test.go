package conformance_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/leatdb/leat/sim/internal/rig"
)

// inFiles returns those of some values that any file of the store has, as it is or once it is decoded.
func inFiles(r *rig.Rig, values ...string) (found []string) {
	r.Helper()
	var contents [][]byte
	r.OK(filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		var raw []byte
		if err == nil && entry.Type().IsRegular() {
			raw, err = os.ReadFile(path)
		}
		if os.IsNotExist(err) { // the sealer has just removed it
			return nil
		}
		contents = append(contents, raw)
		if bytes.HasSuffix(raw, []byte("PAR1")) {
			contents = append(contents, decodeParquet(r, raw)...)
		}
		return err
	}))
	for _, value := range values {
		if slices.ContainsFunc(contents, func(data []byte) bool { return bytes.Contains(data, []byte(value)) }) {
			found = append(found, value)
		}
	}
	return found
}

// decodeParquet returns all the buffers of a file's columns, as a reader that is not Leat's gives them.
func decodeParquet(r *rig.Rig, file []byte) (buffers [][]byte) {
	r.Helper()
	properties := pqarrow.ArrowReadProperties{BatchSize: 1024}
	table := rig.Need(pqarrow.ReadTable(r.Ctx, bytes.NewReader(file), nil, properties, memory.DefaultAllocator))(r)
	defer table.Release()
	var add func(arrow.ArrayData)
	add = func(data arrow.ArrayData) {
		for _, buffer := range data.Buffers() {
			if buffer != nil {
				buffers = append(buffers, bytes.Clone(buffer.Bytes()))
			}
		}
		for _, child := range data.Children() {
			add(child)
		}
	}
	for i := range int(table.NumCols()) {
		for _, chunk := range table.Column(i).Data().Chunks() {
			add(chunk.Data())
		}
	}
	return buffers
}
