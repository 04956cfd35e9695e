package files

import (
	"errors"
	"io"

	"github.com/leatdb/leat/messages"
)

// Batching says where a [Feed] ends a commit.
type Batching struct {
	// Rows ends a commit after so many rows. If it is 0, a commit ends with
	// the last whole row that has arrived.
	Rows int
	// Whole refuses rows that are together over the commit limit. Otherwise the
	// commit ends before the row that would take it there.
	Whole bool
}

// Feed cuts JSON or CSV into commits. If Rows is set, the cuts depend on the input's
// bytes alone, and not on how they arrive.
type Feed struct {
	*text
	input    *Input
	window   *window
	schema   *messages.Schema
	batching Batching

	rows rows // nil until the first commit is asked for
	held bool // the current row did not fit in the last commit
}

// Part is the rows of one commit, and the lines on which the first and the last start.
type Part struct {
	Rows                *messages.Batch
	FirstLine, LastLine int64
}

// NewFeed returns a feed of rows with this schema.
func NewFeed(input *Input, schema *messages.Schema, options Options, batching Batching) *Feed {
	t := newText(options, input.asFile())
	t.mayBeBlank = true
	w := t.window(input.name, input)
	w.ready = input.ready
	input.onRead = options.OnRead
	return &Feed{text: t, input: input, window: w, schema: schema, batching: batching}
}

// Next returns the next commit, or [io.EOF]. Unless the options take rejects, a bad row refuses its
// whole commit, and ends the feed.
func (f *Feed) Next() (part Part, err error) {
	if f.rows == nil {
		r, err := f.open(f.input.ctx, f.window, f.schema)
		if err != nil {
			return Part{}, err
		}
		f.rows = r
	}
	builder := messages.NewBuilder(f.schema, f.options.Limits)
	for f.batching.Rows == 0 || builder.Len() < f.batching.Rows {
		follows := builder.Len() > 0
		f.window.noWait = follows && f.batching.Rows == 0
		err := f.add(builder)
		if f.held && f.batching.Whole {
			return Part{}, f.rows.here().errorf(messages.ErrTooLarge,
				"%d rows make a commit larger than the limit of %d bytes: use a smaller batch",
				f.batching.Rows, f.options.Limits.Commit)
		}
		if err != nil {
			if err = f.leaveOut(f.rows, err); err == nil {
				continue
			}
		}
		if f.held || follows && (errors.Is(err, io.EOF) || errors.Is(err, errNotArrived)) {
			break
		}
		if err != nil {
			return Part{}, err
		}
		part.LastLine = f.rows.here().line
		if !follows {
			part.FirstLine = part.LastLine
		}
	}
	part.Rows = builder.Batch()
	return part, nil
}

// add takes the next row, or holds it if it only has to start another commit.
func (f *Feed) add(builder *messages.Builder) error {
	if !f.held {
		if err := f.rows.next(); err != nil {
			return err
		}
	}
	err := f.rows.add(builder)
	f.held = false
	if builder.Len() > 0 && errors.Is(err, messages.ErrTooLarge) {
		err = f.rows.add(messages.NewBuilder(f.schema, f.options.Limits))
		f.held = err == nil
	}
	return err
}

// Remarks is [Set.Remarks] for the rows so far.
func (f *Feed) Remarks() (remarks []string) {
	if f.rows != nil {
		for _, remark := range append(f.rows.remarks(), f.conventions.remarks()...) {
			remarks = append(remarks, f.input.name+": "+remark)
		}
	}
	return remarks
}
