package output

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

// Changes prints the steps of a subscription, each before the call returns.
type Changes interface {
	Encode(*messages.Commit) error
}

// NewChanges returns a printer of one subscription. With ops, a table or CSV says what each change does.
func NewChanges(w io.Writer, format Format, ops bool) Changes {
	if format == JSONLines {
		return jsonlines.NewEncoder(w)
	}
	g := &changeGrid{to: w, format: format, leading: positionHeadings}
	if ops {
		g.leading = append([]heading{opHeading}, positionHeadings...)
	}
	return g
}

// NewMergedChanges returns a printer of a subscription to several relations. Their columns differ, so a table or
// CSV names each change's relation, and has its row as JSON in one column.
func NewMergedChanges(w io.Writer, format Format) Changes {
	if format == JSONLines {
		return jsonlines.NewEncoder(w)
	}
	g := &changeGrid{to: w, format: format, merged: true}
	g.leading = append([]heading{{"_leat_relation", messages.KindText}, opHeading}, positionHeadings...)
	g.grid = newGrid(w, format, append(slices.Clip(g.leading), heading{"row", messages.KindText}))
	g.row.values = make([]value, len(g.leading)+1)
	return g
}

var opHeading = heading{"_leat_op", messages.KindText}

// positionHeadings are the system columns that say where in its relation a change is.
var positionHeadings = []heading{
	{messages.SeqColumn, messages.KindBigInt},
	{messages.CommitColumn, messages.KindBigInt},
	{messages.TimeColumn, messages.KindTimestampTZ},
}

// changeGrid prints each change as its row, after its system columns.
type changeGrid struct {
	to      io.Writer
	format  Format
	leading []heading
	merged  bool // it follows several relations
	grid    grid
	row     rowText
	reset   bool
	schema  *messages.Schema
}

func (g *changeGrid) Encode(c *messages.Commit) error {
	// A reset is a row of its own, so it waits until the columns are known.
	if g.reset && g.grid != nil && c.Marker != messages.SchemaMarker {
		g.reset = false
		if err := g.add(string(messages.Reset), slices.Repeat([]value{{null: true}}, len(g.row.values))); err != nil {
			return err
		}
	}
	switch c.Marker {
	case messages.SchemaMarker:
		if g.merged || g.schema != nil && g.schema.Equal(c.Schema) {
			return nil
		}
		g.schema = c.Schema
		if g.grid != nil && g.format == Table {
			if _, err := fmt.Fprintln(g.to, "-- the columns have changed"); err != nil {
				return err
			}
		}
		g.grid = newGrid(g.to, g.format, slices.Concat(g.leading, headingsOf(c.Schema)))
		g.row = newRowText(c.Schema, len(g.leading))
		return nil // the headings wait for the first rows, which set the widths
	case messages.Reset:
		g.reset = true
		return nil
	case messages.CaughtUp:
		err := g.grid.flush()
		if err == nil && g.format == Table {
			_, err = fmt.Fprintln(g.to, "-- caught up, at cursor", c.Cursor)
		}
		return err
	case messages.Erased:
		if g.format != Table {
			return nil
		}
		for _, span := range c.Erased {
			notice := strings.TrimSpace(fmt.Sprintf("-- erased: %d to %d %s", span.First, span.Last, c.Relation))
			if _, err := fmt.Fprintln(g.to, Escape(notice)); err != nil {
				return err
			}
		}
		return nil
	case messages.Stalled, messages.Resumed:
		if g.format != Table {
			return nil
		}
		_, err := fmt.Fprintln(g.to, Escape(StallNotice(c)))
		return err
	}
	return g.changes(c)
}

// StallNotice returns the line that tells a person of a stalled or a resumed marker, and "" for any other step.
func StallNotice(c *messages.Commit) string {
	switch c.Marker {
	case messages.Stalled:
		return "-- stalled: " + c.Reason
	case messages.Resumed:
		return "-- resumed"
	}
	return ""
}

// changes prints an update as two rows, the first with the operation "old".
func (g *changeGrid) changes(c *messages.Commit) error {
	if c.Rows.Len() == 0 {
		return nil
	}
	position := g.row.values[len(g.leading)-len(positionHeadings):]
	position[1] = numberOrNull(c.Last)
	position[2] = value{null: true}
	if !c.Time.IsZero() {
		position[2] = value{text: c.Time.UTC().Format(jsonlines.TimeLayout)}
	}
	updates := 0
	for i := range c.Rows.Len() {
		position[0] = numberOrNull(c.Seq(i))
		if c.Op(i) == messages.Update {
			if err := g.add("old", g.valuesOf(c, c.Old, updates)); err != nil {
				return err
			}
			updates++
		}
		if err := g.add(c.Op(i).String(), g.valuesOf(c, c.Rows, i)); err != nil {
			return err
		}
	}
	return g.grid.flush()
}

// valuesOf returns the values of one of a step's new or old rows, with room for the leading ones.
func (g *changeGrid) valuesOf(c *messages.Commit, rows *messages.Batch, i int) []value {
	if !g.merged {
		return g.row.of(rows, i)
	}
	values := g.row.values
	values[0], values[len(values)-1] = value{text: c.Relation}, value{text: string(rows.AppendJSON(nil, i))}
	return values
}

func (g *changeGrid) add(op string, row []value) error {
	if at := len(g.leading) - len(positionHeadings) - 1; at >= 0 {
		row[at] = value{text: op}
	}
	return g.grid.add(row)
}

func numberOrNull(n uint64) value {
	if n == 0 {
		return value{null: true}
	}
	return value{text: strconv.FormatUint(n, 10)}
}
