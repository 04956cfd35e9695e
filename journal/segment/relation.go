package segment

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/leatdb/leat/journal/disk"
)

const relationKey = "leat.relation"

var errNoFooter = errors.New("the file does not end as a segment does")

// RelationOf returns the name of the relation for which one of a segment's two files was written. It needs no
// record of the segment, and so checks no checksum.
func RelationOf(files disk.Files, name string) (string, error) {
	if base, isSide := strings.CutSuffix(name, sideSuffix); isSide {
		name = base + dataSuffix
	}
	footer, err := readFooter(files, name)
	if err != nil {
		return "", err
	}
	if relation := footer.KeyValueMetadata().FindValue(relationKey); relation != nil {
		return *relation, nil
	}
	return "", errNoFooter
}

func readFooter(files disk.Files, name string) (*metadata.FileMetaData, error) {
	state, err := files.Stat(name)
	if err != nil {
		return nil, err
	}
	var end [4 + len(parquetMagic)]byte // the footer's size comes first
	footerEnd := state.Size - int64(len(end))
	if err := files.ReadAt(name, end[:], max(footerEnd, 0)); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(end[:]))
	if string(end[4:]) != parquetMagic || size > footerEnd {
		return nil, errNoFooter
	}
	encoded := make([]byte, size)
	if err := files.ReadAt(name, encoded, footerEnd-size); err != nil {
		return nil, err
	}
	return metadata.NewFileMetaData(encoded, nil)
}
