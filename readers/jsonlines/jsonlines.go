// Package jsonlines writes a subscription as JSON Lines, a line for each change or
// marker. It is part of the engine, and is not offered to users; the lines are.
//
//	{"op":"schema","columns":[{"name":"id","type":"BIGINT","not_null":true}]}
//	{"op":"insert","seq":8,"commit":9,"ts":"2026-01-02T03:04:05.000006Z","row":{"id":1}}
//	{"op":"update","seq":9,"commit":9,"ts":"2026-01-02T03:04:05.000006Z","row":{"id":2},"old":{"id":1},"cursor":"…"}
//	{"op":"caught_up","cursor":"…"}
//
// A cursor is on the last line of a commit only, so a reader that has stored a line
// with a cursor has stored whole commits. A current row, or a live query's change, leaves out "seq",
// "commit" or "ts" if it has none. Where several relations are followed, "relation" comes after "op".
//
// Start with [Encoder], which cuts a step into [Pieces] and has a [Speller] make the lines of each.
package jsonlines

import (
	"bytes"
	"encoding/json"
	"io"
	"strconv"

	"github.com/leatdb/leat/messages"
)

// TimeLayout spells a commit's time in UTC. Its width is fixed, so times sort as text.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// Encoder writes the steps of one subscription.
type Encoder struct {
	to      io.Writer
	speller Speller
	buffer  []byte
}

// NewEncoder returns an encoder that gives w whole lines only.
func NewEncoder(w io.Writer) *Encoder { return &Encoder{to: w} }

// Encode writes all the lines of a step before it returns.
func (e *Encoder) Encode(c *messages.Commit) (err error) {
	for piece := range Pieces(c) {
		if e.buffer, err = e.speller.Append(e.buffer[:0], piece); err != nil {
			return err
		}
		if _, err := e.to.Write(e.buffer); err != nil {
			return err
		}
	}
	return nil
}

// Speller makes the lines of steps, on one goroutine at a time.
type Speller struct {
	// Quote spells 64-bit and wider integers as strings, for readers whose numbers are doubles.
	Quote bool

	plain  *messages.Schema // the schema of the last rows that were quoted
	quoted *messages.Schema // the same, with TEXT for each wide integer
}

type markerLine struct {
	Op       messages.Marker   `json:"op"`
	Relation string            `json:"relation,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	Columns  []messages.Column `json:"columns,omitempty"`
	Key      []string          `json:"key,omitempty"`
	Order    []messages.Order  `json:"order,omitempty"`
	Partial  bool              `json:"partial_order,omitempty"`
	Seqs     json.RawMessage   `json:"seqs,omitempty"`
	Cursor   messages.Cursor   `json:"cursor,omitempty"`
}

// Append appends a line for each of a step's changes, or one for a marker.
func (s *Speller) Append(lines []byte, c *messages.Commit) ([]byte, error) {
	switch {
	case c.Marker == messages.SchemaMarker:
		return appendMarker(lines, markerLine{
			Op: c.Marker, Relation: c.Relation, Columns: c.Schema.Columns(),
			Key: c.Key, Order: c.Order, Partial: c.PartialOrder,
		})
	case c.Marker == messages.Erased:
		line := markerLine{Op: c.Marker, Relation: c.Relation, Seqs: s.spans(c.Erased), Cursor: c.Cursor}
		return appendMarker(lines, line)
	case c.Marker != "":
		return appendMarker(lines, markerLine{Op: c.Marker, Reason: c.Reason, Cursor: c.Cursor})
	case c.Rows.Len() > 0:
		return s.appendChanges(lines, c)
	case c.Cursor != "":
		// The last part of a bulk commit may match nothing, and still has the commit's cursor.
		return appendMarker(lines, markerLine{Op: messages.Progress, Cursor: c.Cursor})
	}
	return lines, nil
}

// spans spells some as a list, with the first and the last number of each.
func (s *Speller) spans(spans []messages.Span) json.RawMessage {
	list := []byte{'['}
	for i, span := range spans {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(s.appendNumber(s.appendNumber(list, "[", span.First), ",", span.Last), ']')
	}
	return append(list, ']')
}

func appendMarker(lines []byte, line markerLine) ([]byte, error) {
	buffer := bytes.NewBuffer(lines)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(line)
	return buffer.Bytes(), err
}

// appendNumber appends a field with a number, or nothing if that is 0.
func (s *Speller) appendNumber(line []byte, field string, n uint64) []byte {
	switch {
	case n == 0:
		return line
	case s.Quote:
		line = append(append(line, field...), '"')
		return append(strconv.AppendUint(line, n, 10), '"')
	}
	return strconv.AppendUint(append(line, field...), n, 10)
}

func (s *Speller) appendChanges(lines []byte, c *messages.Commit) ([]byte, error) {
	rows, err := s.Rows(c.Rows)
	if err != nil {
		return nil, err
	}
	old, err := s.Rows(c.Old)
	if err != nil {
		return nil, err
	}
	// These fields are the same on every line of a step, so they are spelled once.
	shared := s.appendNumber(make([]byte, 0, 96), `,"commit":`, c.Last)
	if !c.Time.IsZero() {
		shared = append(shared, `,"ts":"`...)
		shared = append(c.Time.UTC().AppendFormat(shared, TimeLayout), '"')
	}
	shared = append(shared, `,"row":`...)
	var relation []byte
	if c.Relation != "" {
		name, err := json.Marshal(c.Relation)
		if err != nil {
			return nil, err
		}
		relation = append([]byte(`,"relation":`), name...)
	}
	updates := 0
	for i := range rows.Len() {
		lines = append(append(append(lines, `{"op":"`...), c.Op(i).String()...), '"')
		lines = s.appendNumber(append(lines, relation...), `,"seq":`, c.Seq(i))
		lines = rows.AppendJSON(append(lines, shared...), i)
		if c.Op(i) == messages.Update {
			lines = old.AppendJSON(append(lines, `,"old":`...), updates)
			updates++
		}
		if i == rows.Len()-1 && c.Cursor != "" {
			// A cursor is safe in a URL, so it has nothing that JSON escapes.
			lines = append(append(append(lines, `,"cursor":"`...), c.Cursor...), '"')
		}
		lines = append(lines, "}\n"...)
	}
	return lines, nil
}
