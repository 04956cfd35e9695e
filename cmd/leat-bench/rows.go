package main

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/google/uuid"
)

// row is what every side stores: a UUID as text, an integer, a double and 16 random letters.
type row struct {
	Session string  `leat:"session,key,identity"`
	Line    int64   `leat:"line,identity"`
	Value   float64 `leat:"value"`
	Body    string  `leat:"body"`
}

const (
	sessionLines = 100
	batchRows    = 1000
)

// sessionLog is sessions of 100 lines each. Any of its rows can be made from its place alone.
type sessionLog struct {
	rows int
	// interleaved spreads each session evenly over the whole log. Otherwise its rows are adjacent.
	interleaved bool
}

func (l sessionLog) row(i int) row {
	session, line := i/sessionLines, i%sessionLines
	if sessions := l.rows / sessionLines; l.interleaved {
		// Sessions are out of step, or a line number would tell where in the log its row is.
		session, line = i%sessions, (i/sessions+i%sessions)%sessionLines
	}
	var id uuid.UUID
	var random rand.PCG
	random.Seed(uint64(session), 1)
	binary.LittleEndian.PutUint64(id[:], random.Uint64())
	binary.LittleEndian.PutUint64(id[8:], random.Uint64())
	random.Seed(uint64(i), 2)
	var body [16]byte
	binary.LittleEndian.PutUint64(body[:], random.Uint64())
	binary.LittleEndian.PutUint64(body[8:], random.Uint64())
	for j, c := range body {
		body[j] = 'a' + c%26
	}
	return row{id.String(), int64(line), float64(random.Uint64()>>11) / (1 << 53), string(body[:])}
}

func (l sessionLog) slice(from, n int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = l.row(from + i)
	}
	return rows
}

// each gives the whole log, a batch at a time.
func (l sessionLog) each(take func([]row)) {
	for from := 0; from < l.rows; from += batchRows {
		take(l.slice(from, batchRows))
	}
}

// ready returns the rows of many commits of one size. Writers cycle through them, so that making rows is not timed.
func ready(size int) [][]row {
	return slices.Collect(slices.Chunk(sessionLog{rows: 250_000}.slice(0, 250_000), size))
}

// appendTo encodes a row for a peer that stores bytes, in about the cheapest way that there is.
func (r *row) appendTo(data []byte) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(r.Line))
	data = binary.LittleEndian.AppendUint64(data, math.Float64bits(r.Value))
	data = append(data, byte(len(r.Session)))
	data = append(data, r.Session...)
	return append(data, r.Body...)
}

func (r *row) encode() []byte { return r.appendTo(make([]byte, 0, 72)) }

func decodeRow(data []byte) row {
	text, n := string(data[17:]), data[16]
	line := int64(binary.LittleEndian.Uint64(data))
	value := math.Float64frombits(binary.LittleEndian.Uint64(data[8:]))
	return row{text[:n], line, value, text[n:]}
}
