package trial

import (
	"errors"
	"fmt"
	"time"

	"github.com/leatdb/leat/actors/follow"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// archiveReader follows the archive from another machine, which stands still between its turns.
type archiveReader struct {
	*machine.Machine
	reader *follow.Reader // nil while it is opening
	failed bool           // to open
}

// runArchiveReader lets the reader take some steps, or starts one. It may only be where the chain has been.
func (t *trial) runArchiveReader() {
	a := t.archiving
	if a.head.Base == (archive.Base{}) || t.Failure() != nil {
		return
	}
	if a.reader == nil || a.reader.failed {
		t.openArchiveReader()
	}
	r := a.reader
	r.Odds = t.bucketOdds()
	r.Clock.Pass(pick(t, 0, time.Second, 6*time.Second))
	for n := pick(t, 3, 30, 300); n > 0 && r.Step(); {
		n--
	}
	if err := r.Failure(); err != nil {
		t.Fail(fmt.Errorf("in a reader of the archive: %w", err))
	}
	if r.reader != nil && !a.moments[timeline.MomentOf(r.reader.Status().Shipped)] {
		t.violate(archived, "a reader is at a moment that the chain never had: %+v", *r.reader.Status())
	}
}

func (t *trial) openArchiveReader() {
	t.endArchiveReader()
	r := &archiveReader{Machine: t.Beside()}
	t.archiving.reader = r
	r.FollowArchive(func(reader *follow.Reader, err error) {
		r.reader, r.failed = reader, err != nil
		if err != nil && !errors.Is(err, messages.ErrUnavailable) {
			t.violate(archived, "a reader does not open: %v", err)
		}
	})
}

// checkReaderCatchesUp runs once faults have stopped, and the archive no longer changes.
func (t *trial) checkReaderCatchesUp() {
	a := t.archiving
	if a.reader == nil {
		return
	}
	for range 200 {
		t.runArchiveReader()
		if a.reader.reader == nil {
			continue
		}
		status := a.reader.reader.Status()
		if status.Error == "" && status.Shipped.Equal(a.head.Position.Moment.Time()) &&
			status.Earliest.Equal(a.head.Earliest().Time()) {
			t.Trace.Count("path: reader of the archive caught up")
			return
		}
	}
	t.violate(liveness, "a reader does not catch up with the archive")
}

func (t *trial) endArchiveReader() {
	if t.archiving != nil && t.archiving.reader != nil {
		t.archiving.reader.Crash()
	}
}
