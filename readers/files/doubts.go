package files

import (
	"bytes"
	"fmt"
	"strings"
)

// doubts counts what in a CSV file is read one way, though its writer may have meant another.
type doubts struct {
	skipped, nulls, guarded int64
	absent                  []string // columns of the schema
}

// isTotal reports whether a row's first field labels it as a total.
func isTotal(label []byte) bool {
	if len(label) < len("total") || label[0]|0x20 != 't' && label[0]|0x20 != 'g' {
		return false
	}
	label = bytes.TrimRight(label, ": ")
	return bytes.EqualFold(label, []byte("total")) || bytes.EqualFold(label, []byte("totals")) ||
		bytes.EqualFold(label, []byte("grand total"))
}

// IsTotal reports whether a last row that starts with this field needs quotes around it to be read as data.
func IsTotal(field string) bool { return isTotal([]byte(field)) }

func (d *doubts) addApostrophe(text []byte) {
	if strings.IndexByte("=+-@", text[1]) >= 0 {
		d.guarded++
	}
}

func (d *doubts) remarks() (remarks []string) {
	remark := func(format string, n int64) {
		if n > 0 {
			remarks = append(remarks, fmt.Sprintf(format, n))
		}
	}
	remark("empty lines read as NULL, because there is one column: %d", d.nulls)
	remark("rows skipped because they have no values at all: %d", d.skipped)
	remark("values that keep an apostrophe which may only have been meant to stop a spreadsheet's formula: %d",
		d.guarded)
	if len(d.absent) > 0 {
		const format = "columns that the file lacks, and that are NULL in new rows: %q"
		remarks = append(remarks, fmt.Sprintf(format, d.absent))
	}
	return remarks
}
