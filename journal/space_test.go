package journal_test

import (
	"errors"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
)

// fullDisk has no room for any transaction while it is full.
type fullDisk struct {
	disk.Disk
	full bool
}

func (d *fullDisk) Full() bool { return d.full }

func (d *fullDisk) Update(change func(disk.Tx) error) error {
	return d.Disk.Update(func(tx disk.Tx) error {
		if err := change(tx); !d.full {
			return err
		}
		return disk.ErrFull
	})
}

func TestAFullDiskRefusesAnEntryAndTakesTheNext(t *testing.T) {
	s, d := journaltest.New(t), new(fullDisk)
	err := s.TryReopen(func(opened disk.Disk) disk.Disk {
		d.Disk = opened
		return d
	})
	if err != nil {
		t.Fatal(err)
	}
	s.Write(lineOf("a", 1))
	s.Seal("logs") // so that there are dead records too
	d.full = true
	_, err = s.Append(s.Entry(s.Commit("logs", 0, lineOf("a", 2))), nil)
	wantCode(t, err, messages.ErrUnavailable)
	wantCode(t, s.CheckSpace(), messages.ErrUnavailable)
	if _, err := s.Scrub(); !errors.Is(err, disk.ErrFull) || s.SweepDue() {
		t.Errorf("a scrub gives %v, and a sweep is due: %t", err, s.SweepDue())
	}

	d.full = false
	if err := errors.Join(s.Stopped(), s.CheckSpace()); err != nil {
		t.Fatal(err)
	}
	s.Write(lineOf("b", 2))
	s.Reopen()
	if head := s.Relation("logs").Head(); head != 2 {
		t.Errorf("the stream ends at %d, want 2", head)
	}
}
