package output

import (
	"io"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// Report prints a verification: a row for each relation that was checked, then one for each damage.
func Report(w io.Writer, format Format, report messages.Report) error {
	if format == JSONLines {
		return reportLines(w, report)
	}
	const text, number = messages.KindText, messages.KindBigInt
	headings := []heading{
		{"status", text}, {"relation", text},
		{"rows", number}, {"commits", number}, {"segments", number}, {"marks", number},
	}
	if len(report.Damage) > 0 || format.IsCSV() {
		headings = append(headings,
			heading{"file", text}, heading{"first", number}, heading{"last", number}, heading{"problem", text})
	}
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	known := func(n uint64) string {
		if n == 0 {
			return ""
		}
		return count(n)
	}
	var rows [][]value
	for _, c := range report.Relations {
		rows = append(rows, texts("checked", c.Relation,
			count(c.Rows), count(c.Commits), count(c.Segments), count(c.Marks), "", "", "", ""))
		if c.Erased > 0 {
			rows = append(rows, texts("erased", c.Relation, count(c.Erased), "", "", "", "", "", "", ""))
		}
	}
	for _, d := range report.Damage {
		rows = append(rows, texts("damaged", d.Relation, "", "", "", "",
			d.File, known(d.First), known(d.Last), d.Problem))
	}
	for r, row := range rows {
		for i := range row {
			row[i].null = format.IsCSV() && row[i].text == ""
		}
		rows[r] = row[:len(headings)]
	}
	return printGrid(w, format, headings, rows...)
}

func reportLines(w io.Writer, report messages.Report) error {
	type checked struct {
		Status string `json:"status"`
		messages.Checked
	}
	type damaged struct {
		Status string `json:"status"`
		messages.Damage
	}
	for _, c := range report.Relations {
		if err := writeJSON(w, checked{"checked", c}); err != nil {
			return err
		}
	}
	for _, d := range report.Damage {
		if err := writeJSON(w, damaged{"damaged", d}); err != nil {
			return err
		}
	}
	return nil
}
