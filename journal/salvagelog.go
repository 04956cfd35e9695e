package journal

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
)

// salvagedLog is what a salvage has found of a cluster's log.
type salvagedLog struct {
	NodeRecords        // those that are whole
	last        uint64 // the index of the last entry, even if that is damaged
	others      memoryTx
}

// take reports whether a record is the node's own. Damage to one of those is none to the store's.
func (l *salvagedLog) take(bucket disk.Bucket, key, stored []byte, intact bool) bool {
	value, _, _ := splitChecksum(key, stored)
	switch {
	case bucket == disk.Log && isEntryKey(key):
		l.last = max(l.last, binary.BigEndian.Uint64(key[1:]))
		if intact {
			l.Entries = append(l.Entries, value)
		}
		return true
	case bucket == disk.State && bytes.Equal(key, stateKey(nodeRecord, 0)):
		if intact {
			l.Node = value
		}
		return true
	}
	_ = l.others.Put(bucket, key, stored) // it never fails
	return false
}

const unappliedLost = "the last entries of the cluster's log are left out, and may have commits that were " +
	"acknowledged, or a TRIM, DROP or ERASE: if another node's copy is whole, use that"

// finishLog makes the records those that a node would have after the rest of its log, or reports what that loses.
func (s *salvage) finishLog() error {
	log := s.log
	s.log = salvagedLog{}
	if log.Node == nil {
		if log.last > 0 {
			s.lose("", 0, 0, unappliedLost)
		}
		return nil
	}
	rest, _ := s.readLog(log.NodeRecords) // it tells how far it got
	state, digest := s.loadWhole(log.others)
	if state != nil && rest.Joining && state.IsBlank() {
		return errNoCopy
	}
	if rest.Through < log.last || state == nil && len(rest.Entries) > 0 {
		s.lose("", 0, 0, unappliedLost)
	}
	if state == nil || len(rest.Entries) == 0 {
		return nil
	}
	for _, entry := range rest.Entries {
		step := Apply(state, entry, nil)
		state = step.Next
		digest, _ = store(&log.others, state.counters, digest, step.Records) // as in take
	}
	s.old, s.records = newLoader(s.old.state.files), map[uint64][]Record{}
	met := &tally{runs: map[uint64]bool{}}
	return log.others.load(func(bucket disk.Bucket, key, stored []byte) error {
		return s.takeRecord(met, bucket, key, stored)
	})
}

// loadWhole returns the state in the store's own records and their digest, or nil if any is lost.
func (s *salvage) loadWhole(records memoryTx) (_ *State, digest uint64) {
	l := newLoader(extent.NewFileStore(s.files, 0))
	if s.incomplete || records.load(l.record) != nil {
		return nil, 0
	}
	l.head.digest = l.digest // which lacks the node's records; the whole has been checked
	l.finish()
	if len(l.damage) > 0 {
		return nil, 0
	}
	return l.state, l.digest
}

// memoryTx is a [disk.Tx] on records in memory.
type memoryTx [len(disk.Buckets)]map[string][]byte

func (m *memoryTx) Get(bucket disk.Bucket, key []byte) []byte { return m[bucket][string(key)] }

func (m *memoryTx) Put(bucket disk.Bucket, key, value []byte) error {
	if m[bucket] == nil {
		m[bucket] = map[string][]byte{}
	}
	m[bucket][string(key)] = value
	return nil
}

func (m *memoryTx) Delete(bucket disk.Bucket, key []byte) error {
	delete(m[bucket], string(key))
	return nil
}

// load is as [disk.Disk.Load].
func (m *memoryTx) load(visit func(disk.Bucket, []byte, []byte) error) error {
	for _, bucket := range disk.Buckets {
		for _, key := range slices.Sorted(maps.Keys(m[bucket])) {
			if err := visit(bucket, []byte(key), m[bucket][key]); err != nil {
				return err
			}
		}
	}
	return nil
}
