package output

import (
	"io"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// Repairs prints a row for each file that a repair mended, then one for each that its backup lacks.
func Repairs(w io.Writer, format Format, mended, lacking []messages.Damage) error {
	type repair struct {
		Status string `json:"status"`
		messages.Damage
	}
	var all []repair
	for _, d := range mended {
		all = append(all, repair{"mended", d})
	}
	for _, d := range lacking {
		all = append(all, repair{"lacking", d})
	}
	if format == JSONLines {
		for _, r := range all {
			if err := writeJSON(w, r); err != nil {
				return err
			}
		}
		return nil
	}
	const text, number = messages.KindText, messages.KindBigInt
	headings := []heading{
		{"status", text}, {"file", text}, {"relation", text}, {"first", number}, {"last", number}, {"problem", text},
	}
	known := func(n uint64) value { return value{text: strconv.FormatUint(n, 10), null: n == 0} }
	rows := make([][]value, len(all))
	for i, r := range all {
		rows[i] = append(texts(r.Status, r.File, r.Relation), known(r.First), known(r.Last), value{text: r.Problem})
	}
	return printGrid(w, format, headings, rows...)
}
