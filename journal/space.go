package journal

import (
	"errors"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

var errFull = messages.ErrUnavailable.Errorf(
	"%w, so nothing was written: TRIM or DROP something, or make room, and send it again", disk.ErrFull)

// Space measures the room on the disk.
func (j *Journal) Space() disk.Space { return j.disk.Space() }

// CheckSpace refuses new rows if only the disk's reserve is left.
func (j *Journal) CheckSpace() error {
	if j.disk.Full() {
		return errFull
	}
	return nil
}

// CheckDerivedSpace is CheckSpace for views and transforms. They may use half of the reserve, so that they catch up
// with the last writes: reads and trims wait for that.
func (j *Journal) CheckDerivedSpace() error {
	if !j.disk.Full() {
		return nil
	}
	if space := j.Space(); space.Free < space.Reserve/2 {
		return errFull
	}
	return nil
}

// slackBytes is what the records' file may waste without being worth a scrub.
const slackBytes = 4 << 20

// scrubState is how far a scrub has got, and what the last one left.
type scrubState struct {
	begun, swept bool
	besideTails  int64 // about the bytes of the records that are not runs
}

// Wasteful reports whether a scrub would free most of the space that the records take.
func (j *Journal) Wasteful() bool { return j.Waste() > 0 }

// Waste returns by how many bytes the records' file is too large for the state. A node's log must be allowed for.
func (j *Journal) Waste() int64 {
	return j.disk.Size() - slackBytes - 2*(j.State().tailWeight+j.scrub.besideTails)
}

// Scrub takes one short step of a scrub, and begins one if none is under way. Once that is done, the records' file has
// no byte of what was dead when it began. An error ends it.
func (j *Journal) Scrub() (done bool, err error) {
	done, err = j.stepScrub()
	if done || err != nil {
		j.scrub.begun, j.scrub.swept = false, false
	}
	if done {
		j.scrub.besideTails = max(j.disk.Size()-j.State().tailWeight, 0)
	}
	return done, err
}

func (j *Journal) stepScrub() (bool, error) {
	if err := j.Stopped(); err != nil {
		return false, err
	}
	if !j.scrub.begun {
		j.scrub.begun = true
		j.MakeAllDue()
	}
	if !j.scrub.swept && len(j.sweeper.due) > 0 {
		j.sweeper.paused = false
		return false, j.Sweep()
	}
	j.scrub.swept = true
	done, err := j.disk.Scrub()
	switch {
	case errors.Is(err, disk.ErrFull):
		return false, messages.ErrUnavailable.Errorf("there is no room to write %s afresh: %w", disk.RecordsFile, err)
	case err != nil:
		return false, messages.ErrUnavailable.Errorf("cannot write %s afresh: %w", disk.RecordsFile, err)
	}
	return done, nil
}

// HasDropped reports whether anything was ever dropped from the store.
func (s *State) HasDropped() bool {
	var kept uint64
	for _, generation := range s.Generations() {
		if generation >= 1 && generation <= s.lastGeneration {
			kept++
		}
	}
	return kept < s.lastGeneration
}
