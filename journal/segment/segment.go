package segment

import (
	"slices"
	"sync"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

// MaxRows is the most rows that a segment may hold.
const MaxRows = 1 << rowBits

// format rises with any change to either file that older code could not read.
const format = 1

// The field ids of the system columns. A layout's own are all lower.
const (
	IDField = 1<<30 + 1<<20 + iota
	SeqField
	CommitField
	TimeField
)

// Layout is what a segment's file holds. It is immutable, shared by many segments, and not to be copied.
type Layout struct {
	Schema   *messages.Schema // any storable column types
	FieldIDs []int32          // Parquet field id of each column, from 1
	// PartIDs has the field ids of what is inside the nested columns, depth first, or is empty to give those none.
	PartIDs []int32
	// Identity, if not empty, adds the column _leat_id, and these names to the file's metadata.
	Identity []string
	// Stamped adds the columns _leat_seq, _leat_commit and _leat_ts.
	Stamped bool
	// HugeIntsAsDecimals stores a HUGEINT in the 16 bytes of a DECIMAL(38,0), and not as text. It is for
	// views, which nearly all have sums, and whose files DuckDB is never given.
	HugeIntsAsDecimals bool
	// Indexes is how many indexes the side file has.
	Indexes int
	// Keys returns each row's identity key (nil with no Identity), and its hash in each index.
	// It is for [Reader.Rebuild]: a writer is given them.
	Keys func(rows *messages.Batch) ([]identity.ID, [][]uint64)

	once     sync.Once
	shape    *shape
	shapeErr error
}

// Stamp is where a commit ends, and when it was made, in microseconds since 1970.
type Stamp struct {
	Last uint64
	Time int64
}

// Sizes affect speed and memory, never a result. Zero means the default. Pages and row
// groups are also cut by bytes, so that large rows stay in bounded memory.
type Sizes struct {
	PageRows, GroupRows int
	// Rest, if set, is called often during a writer's work. It may sleep, and reports whether it did.
	Rest func() bool
}

// Info is what the catalog records of a segment, as JSON. Its checksums cover both files.
type Info struct {
	Name   string   `json:"name"` // the files are Name+".parquet" and Name+".index"
	Rows   int      `json:"rows"`
	Bytes  int64    `json:"bytes"`  // of both files
	Raw    int64    `json:"raw"`    // of the batches that were written
	Bounds []Bounds `json:"bounds"` // one for each of the schema's columns

	// Portable is set if the Parquet file is as Iceberg's readers need it: every field has an id, and JSON is a string.
	Portable bool `json:"portable,omitempty"`

	Format    int      `json:"format"`
	Data      Extent   `json:"data"`             // the whole Parquet file
	Directory Extent   `json:"directory"`        // in the Parquet file
	Side      Extent   `json:"side"`             // the whole side file
	Fences    []Extent `json:"fences,omitempty"` // in the side file, one for each index
}

// Files returns the names of the Parquet file and the side file.
func (i Info) Files() []string { return []string{i.Name + dataSuffix, i.Name + sideSuffix} }

// possible reports whether the sizes, which a reader allocates by, are those of some segment.
func (i Info) possible() bool {
	stripes, blocks := i.Directory.Size/stripeBytes, (i.Rows+blockEntries-1)/blockEntries
	return 0 < stripes && stripes <= int64(i.Rows) && i.Rows <= MaxRows && i.Data.Size > 0 && i.Side.Size > 0 &&
		!slices.ContainsFunc(i.Fences, func(e Extent) bool { return e.Size != int64(blocks*fenceBytes) })
}

const dataSuffix, sideSuffix, sortSuffix = ".parquet", ".index", ".sort"

// Extent is a run of a file's bytes, with their XXH3 checksum.
type Extent struct {
	Offset int64  `json:"offset,omitempty"`
	Size   int64  `json:"size"`
	Sum    uint64 `json:"sum"`
}

// Bounds encloses a column's cells in the order of [messages.Type.Compare], so NaN is greatest.
// Min and Max are nil where they are not known (nested, JSON, long values) or there is no value.
type Bounds struct {
	Min   []byte `json:"min,omitzero"`
	Max   []byte `json:"max,omitzero"`
	Nulls int    `json:"nulls,omitempty"`
}

// Rows is the rows of one call of [Writer.Write], with what their system columns and indexes need.
type Rows struct {
	Batch  *messages.Batch
	IDs    []identity.ID // if the layout has an Identity
	Hashes [][]uint64    // for each index, one for each row; uniformly distributed, with any number of repeats
	First  uint64        // if Stamped: the sequence number of the first row; the others follow
	// Commits, if Stamped, are in order. A row belongs to the first whose Last is not before it.
	Commits []Stamp
	// IsBlank, if set, says which sequence numbers are those of blanks. Their _leat_seq is 0.
	IsBlank func(seq uint64) bool
}
