package archived_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestCommitsThatWaitBehindAWholeStateCanBeRestored(t *testing.T) {
	withArchive(t, func(s store) {
		s.bucket.fail(down)
		s.add("erased")
		s.Refused(rig.ErrorOf(s.DB.Erase(s.Ctx, "events", leat.Key("erased"))), leat.ErrOutcomeUnknown)
		s.Reopen()
		moments := []time.Time{s.add("a"), s.add("b")}
		time.Sleep(time.Minute)
		s.bucket.mend()
		s.sync()
		s.checkRestores(moments...)
	})
}

func TestAnOwnerIsNotFencedOffByItsOwnUnfinishedTakeOver(t *testing.T) {
	withArchive(t, func(s store) {
		s.add("a")
		s.sync()
		s.bucket.fail(func(q request) error {
			if !q.writes("log/") {
				return q.do()
			}
			s.OK(q.do())
			s.bucket.fail(down)
			return errDown
		})
		s.Refused(s.DB.TakeOverArchive(s.Ctx, leat.Archive{}), leat.ErrUnavailable)
		s.bucket.mend()
		later := s.add("b")
		s.sync()
		s.checkRestores(later)
	})
}
