package journal_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
)

type line = journaltest.Line

func lineOf(session string, number int) line { return line{Session: session, Number: int32(number)} }

func must[T any](value T, err error) T { return journaltest.Must(value, err) }

func wantCode(t *testing.T, err error, code messages.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

// stored returns every record on a store's disk, by bucket and key.
func stored(t *testing.T, s *journaltest.Store) (all []journal.Record) {
	err := s.Disk.Load(func(bucket disk.Bucket, key, value []byte) error {
		all = append(all, journal.Record{Bucket: bucket, Key: bytes.Clone(key), Value: bytes.Clone(value)})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// tamper changes a record behind the journal's back, and returns what opening the store then says.
func tamper(t *testing.T, s *journaltest.Store, r journal.Record) error {
	err := s.Disk.Update(func(tx disk.Tx) error {
		if r.Value == nil {
			return tx.Delete(r.Bucket, r.Key)
		}
		return tx.Put(r.Bucket, r.Key, r.Value)
	})
	if err != nil {
		t.Fatal(err)
	}
	return s.TryReopen(func(d disk.Disk) disk.Disk { return d })
}

func sweep(t *testing.T, s *journaltest.Store) {
	for s.SweepDue() {
		if err := s.Sweep(); err != nil {
			t.Fatal(err)
		}
	}
}
