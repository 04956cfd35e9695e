package output

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// Description is all that describe says of a relation.
type Description struct {
	messages.Relation
	Timers Timers `json:"timers,omitzero"`
}

// Timers sums up the writes that are scheduled for a relation.
type Timers struct {
	Pending int       `json:"pending"`
	Next    time.Time `json:"next,omitzero"` // when the first of those is due
	Failed  int       `json:"failed"`
}

func (t Timers) notes() (lines []string) {
	if t.Pending > 0 {
		lines = append(lines, fmt.Sprintf("timers pending: %d, the next at %s",
			t.Pending, t.Next.Format(jsonlines.TimeLayout)))
	}
	if t.Failed > 0 {
		lines = append(lines, fmt.Sprintf("timers failed: %d, with their errors in %s", t.Failed, messages.Timers))
	}
	return lines
}

// Describe prints one relation: as an object, as its definition and position, or in CSV as a row for
// each column. One with no columns has a row for its position instead.
func Describe(w io.Writer, format Format, r Description) error {
	const text, flag, number = messages.KindText, messages.KindBoolean, messages.KindBigInt
	switch d := r.Derived; {
	case format == JSONLines:
		return writeJSON(w, r)
	case format == Table:
		described := CreateStatement(r.Definition)
		if d != nil {
			described = derivation(*d, r.Columns)
		}
		for _, note := range append(notes(r.Relation), r.Timers.notes()...) {
			described += "-- " + Escape(note) + "\n"
		}
		_, err := io.WriteString(w, described)
		return err
	case d != nil && len(r.Columns) == 0:
		headings := []heading{
			{"name", text}, {"kind", text}, {"source", text}, {"position", number}, {"lag", number}, {"stalled", text},
		}
		position, lag := strconv.FormatUint(d.Position, 10), strconv.FormatUint(d.Lag, 10)
		row := texts(d.Name, string(d.Kind), d.Sources[0], position, lag, d.Stalled)
		if work := d.Work; work != nil {
			headings = append(headings, heading{"pending", number}, heading{"in_flight", number},
				heading{"workers", number}, heading{"parked", number})
			for _, n := range []uint64{work.Pending, work.InFlight, work.Workers, work.Parked} {
				row = append(row, value{text: strconv.FormatUint(n, 10)})
			}
		}
		return printGrid(w, format, headings, row)
	}
	var rows [][]value
	for _, c := range r.Columns {
		rows = append(rows, texts(c.Name, c.Type.String(), strconv.FormatBool(c.NotNull),
			strconv.FormatBool(slices.Contains(r.RoutingKey(), c.Name)),
			strconv.FormatBool(slices.Contains(r.Identity, c.Name)),
			strconv.FormatBool(slices.Contains(r.RowKey(), c.Name))))
	}
	headings := []heading{
		{"name", text}, {"type", text}, {"not_null", flag}, {"key", flag}, {"identity", flag}, {"primary_key", flag},
	}
	return printGrid(w, format, headings, rows...)
}

// notes returns what a relation's definition does not say, a line each.
func notes(r messages.Relation) []string {
	var lines []string
	if r.Kind == messages.View || r.Kind == messages.PlainView {
		columns := make([]string, len(r.Columns))
		for i, c := range r.Columns {
			columns[i] = messages.QuoteName(c.Name) + " " + c.Type.String()
		}
		lines = append(lines, "columns ("+strings.Join(columns, ", ")+")"+clause("KEY", r.Key))
	}
	created := r.Created.UTC().Format(jsonlines.TimeLayout)
	lines = append(lines, fmt.Sprintf("generation %d, created %s", r.Generation, created))
	if hasRows(r) {
		lines = append(lines, holdings(r)...)
	}
	if r.Derived != nil {
		lines = append(lines, progress(*r.Derived))
	}
	for _, d := range r.Dependents {
		lines = append(lines, fmt.Sprintf("%s %s: %s", d.Kind, messages.QuoteName(d.Name), progress(d)))
	}
	return lines
}

func hasRows(r messages.Relation) bool { return len(r.Columns) > 0 && r.Kind != messages.PlainView }

func holdings(r messages.Relation) []string {
	lines := []string{"holds no changes"}
	if r.Last >= r.First && r.Last > 0 {
		lines[0] = fmt.Sprintf("holds changes %d to %d, in %d bytes; segments: %d",
			r.First, r.Last, r.Bytes, r.Segments)
	}
	if r.RemoteBytes > 0 {
		lines = append(lines, fmt.Sprintf("only in the archive: %d bytes", r.RemoteBytes))
	}
	if r.First > 1 {
		lines = append(lines, fmt.Sprintf("trimmed before %d", r.First))
	}
	if r.Erased > 0 {
		lines = append(lines, fmt.Sprintf("erased changes: %d", r.Erased))
	}
	if limits := retention(r); limits != "" {
		lines = append(lines, "retention "+limits)
	}
	for _, h := range r.Holds {
		lines = append(lines, hold(h))
	}
	if r.Owner != "" {
		lines = append(lines, "written only by its owner: "+string(r.Owner))
	}
	if r.Retired {
		lines = append(lines, "retired")
	}
	if r.Iceberg != "" {
		lines = append(lines, "iceberg "+r.Iceberg)
	}
	return append(lines, "cursor "+string(r.Cursor))
}

func hold(h messages.Hold) string {
	if h.Name == "" {
		return fmt.Sprintf("each %s holds the events after its snapshot", h.Kind)
	}
	line := fmt.Sprintf("held from %d by the %s %s", h.From, h.Kind, messages.QuoteName(h.Name))
	if h.Overdue > 0 {
		line += fmt.Sprintf(", with %d changes past the retention", h.Overdue)
	}
	return line
}

func progress(d messages.Derived) string {
	switch {
	case len(d.Sources) == 0:
		return "reads no relation"
	case d.Kind == messages.PlainView:
		return "reads " + strings.Join(d.Sources, ", ")
	}
	line := fmt.Sprintf("position %d in %s, lag %d", d.Position, messages.QuoteName(d.Sources[0]), d.Lag)
	if work := d.Work; work != nil {
		line += fmt.Sprintf(", pending %d, in flight %d, workers %d, parked %d",
			work.Pending, work.InFlight, work.Workers, work.Parked)
	}
	if d.Options != nil && d.Options.HoldsNoHistory {
		line += ", holds no history"
	}
	if d.Selection != "" {
		line += ", only " + d.Selection
	}
	if d.Stalled != "" {
		line += ", stalled: " + d.Stalled
	}
	return line
}
