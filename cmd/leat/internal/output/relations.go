package output

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// Relations prints a list of relations.
func Relations(w io.Writer, format Format, relations []messages.Relation) error {
	if format == JSONLines {
		for _, r := range relations {
			if err := writeJSON(w, r); err != nil {
				return err
			}
		}
		return nil
	}
	const text, number = messages.KindText, messages.KindBigInt
	headings := []heading{
		{"name", text}, {"kind", text}, {"first", number}, {"last", number}, {"bytes", number}, {"segments", number},
		{"retired", messages.KindBoolean}, {"retention", text},
		{"key", text}, {"identity", text}, {"primary_key", text}, {"follows", text},
	}
	var rows [][]value
	for _, r := range relations {
		row := texts(r.Name, string(r.Kind), strconv.FormatUint(r.First, 10), strconv.FormatUint(r.Last, 10),
			strconv.FormatInt(r.Bytes, 10), strconv.Itoa(r.Segments),
			strconv.FormatBool(r.Retired), retention(r),
			strings.Join(r.RoutingKey(), ", "), strings.Join(r.Identity, ", "), strings.Join(r.RowKey(), ", "), "")
		if r.Derived != nil {
			row[len(row)-1].text = strings.Join(r.Derived.Sources, ", ")
			if r.Derived.Work != nil && format == Table {
				row[1].text = "shared " + row[1].text
			}
		}
		if !hasRows(r) { // only its name, kind and sources apply
			for i := 2; i < len(row)-1; i++ {
				row[i] = value{null: format.IsCSV()}
			}
		}
		rows = append(rows, row)
	}
	return printGrid(w, format, headings, rows...)
}

// retention spells a relation's limits of age, in days if that is whole ones, and of size. It is empty with neither.
func retention(r messages.Relation) string {
	const day = 24 * time.Hour
	var limits []string
	switch {
	case r.Retention == 0:
	case r.Retention%day == 0:
		limits = append(limits, fmt.Sprintf("%dd", r.Retention/day))
	default:
		limits = append(limits, r.Retention.String())
	}
	if r.RetentionBytes > 0 {
		limits = append(limits, fmt.Sprintf("%d bytes", r.RetentionBytes))
	}
	return strings.Join(limits, ", ")
}

// Files prints the paths of a relation's Parquet files.
func Files(w io.Writer, format Format, paths []string) error {
	if format == JSONLines {
		for _, path := range paths {
			if err := writeJSON(w, map[string]string{"file": path}); err != nil {
				return err
			}
		}
		return nil
	}
	var rows [][]value
	for _, path := range paths {
		rows = append(rows, texts(path))
	}
	return printGrid(w, format, []heading{{"file", messages.KindText}}, rows...)
}
