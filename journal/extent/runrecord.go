package extent

import (
	"errors"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// plainForm is the form of a stored run whose rows are as a batch holds them. It is the only one.
const plainForm = 0

// AppendRecord appends the stored form of a run of whole commits. Identity keys are left
// out: they cost less to compute than to write.
func (r *Run) AppendRecord(record []byte) []byte {
	record = fields.Append(record, plainForm, uint64(r.Version.Number), uint64(len(r.Commits)))
	previous := timeline.Stamp{Last: r.First - 1}
	for _, c := range r.Commits {
		record = fields.Append(record, c.Last-previous.Last, uint64(c.Time-previous.Time))
		previous = c
	}
	return append(record, r.Rows.Bytes()...)
}

// DecodeRun reads the stored form of a run that begins at a sequence number. The run keeps record.
func DecodeRun(e *catalog.Entry, first uint64, record []byte) (*Run, error) {
	r := fields.Reader{Rest: record}
	form, version, commits := r.Uint(), r.Uint(), r.Uint()
	knownVersion := version < uint64(len(e.Versions()))
	if r.Failed || form != plainForm || !knownVersion || commits == 0 || commits > uint64(len(r.Rest)) {
		return nil, errors.New("its header is malformed")
	}
	run := &Run{Version: e.Versions()[version], First: first, Commits: make([]timeline.Stamp, commits)}
	previous := timeline.Stamp{Last: first - 1}
	for i := range run.Commits {
		c := timeline.Stamp{Last: previous.Last + r.Uint(), Time: previous.Time + timeline.Moment(r.Uint())}
		if c.Last <= previous.Last || c.Time <= previous.Time {
			return nil, errors.New("its commits are out of order")
		}
		run.Commits[i], previous = c, c
	}
	var err error
	if run.Rows, err = messages.NewBatch(run.Version.Stored, r.Rest); err != nil {
		return nil, err
	}
	if run.Last() != previous.Last {
		return nil, errors.New("its commits do not cover its rows")
	}
	return run, nil
}
