package journal_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

func TestEveryChangedOrMissingRecordIsCorrupt(t *testing.T) {
	s := journaltest.New(t)
	claimed := s.Commit("logs", 0, lineOf("a", 1))
	claimed.Claim = op.Claim{Producer: "p", Counter: 1}
	s.Do(claimed)
	s.Write(lineOf("a", 2))
	for _, record := range stored(t, s) {
		flipped := bytes.Clone(record.Value)
		flipped[len(flipped)/3] ^= 4
		for _, value := range [][]byte{flipped, record.Value[:len(flipped)-1], nil} {
			record.Value = value
			if err := tamper(t, s.Fork(), record); !errors.Is(err, messages.ErrCorrupt) {
				t.Errorf("%s record %q as %x: got %v, want corrupt", record.Bucket, record.Key, value, err)
			}
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	value := binary.AppendUvarint(nil, journal.FormatVersion+1)
	value = binary.LittleEndian.AppendUint64(value, journal.Checksum(journal.HeadKey, value))
	head := journal.Record{Bucket: disk.Head, Key: journal.HeadKey, Value: value}
	wantCode(t, tamper(t, journaltest.New(t), head), messages.ErrUnsupported)
}

// failingSync stores a transaction, and reports that it did not.
type failingSync struct {
	disk.Disk
	failing bool
}

func (d *failingSync) Update(change func(disk.Tx) error) error {
	err := d.Disk.Update(change)
	if d.failing {
		return errors.New("input/output error")
	}
	return err
}

func TestAFailedSyncStopsWritesAndShowsNothingUntilAReopen(t *testing.T) {
	s, failing := journaltest.New(t), new(failingSync)
	err := s.TryReopen(func(d disk.Disk) disk.Disk {
		failing.Disk = d
		return failing
	})
	if err != nil {
		t.Fatal(err)
	}
	entry := s.Entry(s.Commit("logs", 0, lineOf("a", 1)))
	failing.failing = true
	_, err = s.Append(entry, nil)
	wantCode(t, err, messages.ErrOutcomeUnknown)
	_, err = s.Append(entry, nil)
	wantCode(t, err, messages.ErrUnavailable)
	if head := s.Relation("logs").Head(); head != 0 {
		t.Fatalf("a commit in doubt is readable, up to %d", head)
	}
	s.Reopen()
	if s.Relation("logs").Head() != 1 {
		t.Fatal("the commit that did reach the disk is not recovered")
	}
}

func TestCursorsHoldUpToWhereTwoCopiesParted(t *testing.T) {
	s := journaltest.New(t)
	shared := s.Write(lineOf("a", 1)).Cursor
	copied := s.Fork()
	lost := s.Write(lineOf("a", 2)).Cursor
	logs := messages.Target{Name: "LOGS"}
	for range 3 { // before the copy writes, when it has the same numbers, and when it has more
		if _, at, err := copied.State().Resume(logs, shared); err != nil || at.Last != 1 {
			t.Fatalf("the shared cursor resumes at %d: %v", at.Last, err)
		}
		_, _, err := copied.State().Resume(logs, lost)
		wantCode(t, err, messages.ErrDiverged)
		copied.Write(lineOf("b", 1))
	}
	_, _, err := s.State().Resume(logs, copied.Write(lineOf("b", 2)).Cursor)
	wantCode(t, err, messages.ErrDiverged)
}
