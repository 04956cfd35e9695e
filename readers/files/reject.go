package files

import (
	"cmp"
	"errors"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// Rejected is a row that was left out. Its JSON form is a line of the command's file of rejects.
type Rejected struct {
	File   string `json:"file"`
	Line   int64  `json:"line,omitempty"` // in a text file
	Row    int64  `json:"row,omitempty"`  // in a columnar one
	Reason string `json:"reason"`
	// Text is the whole row. If that is not UTF-8, Bytes has it instead.
	Text  string `json:"text,omitempty"`
	Bytes []byte `json:"base64,omitempty"`
}

func (o *Options) reject(at place, refusal error, text []byte) error {
	row := Rejected{File: at.file, Line: at.line, Row: at.row, Reason: messages.ErrInvalid.Wrap(refusal).Message}
	if utf8.Valid(text) {
		row.Text = string(text)
	} else {
		row.Bytes = text
	}
	return o.Reject(row)
}

// leaveOut returns nil if a pass may go on without the row that an error refuses.
func (t *text) leaveOut(r rows, refusal error) error {
	isRefusal := errors.Is(refusal, messages.ErrInvalid) || errors.Is(refusal, messages.ErrTooLarge)
	if t.options.Reject == nil || !isRefusal {
		return refusal
	}
	loading := !t.surveying && !t.conventions.looking
	for _, e := range t.conventions.columns {
		// In a column that is written by two conventions, the row that shows it is no worse than the others.
		if loading && !e.text && (e.shown | e.taken).mixed() {
			return refusal
		}
	}
	text, err := r.refused()
	switch {
	case text == nil:
		return cmp.Or(err, refusal)
	case loading:
		return t.options.reject(r.here(), refusal, text)
	}
	return nil // the load meets the row again
}
