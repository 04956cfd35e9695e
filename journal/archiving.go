package journal

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
)

// This file has what a state knows of its archive, and what it tells whoever ships it there.

// Recorder is told of each entry, on the goroutine that appends it. If storage fails, it hears no outcome.
type Recorder interface {
	// Storing comes before the entry's transaction.
	Storing(before *State, entry op.Entry, step *Step)
	// Stored comes once that is durable, before the next state is published.
	Stored(next *State)
	// Refused says that the entry was not stored, and that another will have its number.
	Refused(next *State)
}

// Record sets the journal's recorder, or with nil removes it. Nothing may be appending meanwhile.
func (j *Journal) Record(r Recorder) { j.recorder = r }

// syncRecorded is sync for the records of an entry.
func (j *Journal) syncRecorded(before *State, entry op.Entry, step *Step, records []Record) error {
	if j.recorder == nil {
		return j.sync(step.Next.counters, records)
	}
	j.recorder.Storing(before, entry, step)
	err := j.sync(step.Next.counters, records)
	if err == nil {
		j.recorder.Stored(step.Next)
	} else if j.Stopped() == nil {
		j.recorder.Refused(step.Next)
	}
	return err
}

// Archive returns the store's setting.
func (s *State) Archive() catalog.Archive { return s.archive }

func (t *transition) setArchive(o *op.SetArchive) {
	t.Next.archive = o.Setting
	record := settingRecord(o.Setting)
	t.put(record.Bucket, record.Key, record.Value)
}

func settingRecord(setting catalog.Archive) Record {
	record := Record{Bucket: disk.State, Key: stateKey(archiveRecord, 0)}
	if setting != (catalog.Archive{}) {
		record.Value, _ = json.Marshal(setting) // it has no type that can fail
	}
	return record
}

func (l *loader) loadArchive(value []byte, intact bool) {
	if !intact || json.Unmarshal(value, &l.state.archive) != nil {
		l.damaged("the record of where the archive is has been damaged")
	}
}

// Erased returns a moment that rises whenever earlier states may have rows which no copy may keep. That is when an
// erasure has left the files that the store lists, and after a [op.RestartWindow].
func (s *State) Erased() timeline.Moment { return s.erased }

func (t *transition) noteErased() { t.Next.erased = max(t.nextMoment(), t.Next.erased+1) }

// Clock returns the clock of the last entry, or 0 if there has been none since the state was loaded.
func (s *State) Clock() timeline.Moment { return s.clock }

// StoreID returns a number that only the store and its copies have.
func (s *State) StoreID() uint64 { return s.epochs[0].ID }

// Position returns the state's name in an archive.
func (s *State) Position() archive.Position {
	return archive.Position{Entries: s.entries, Epoch: s.epochs[len(s.epochs)-1].ID, Moment: s.moment}
}

// Includes reports whether the state's history has every commit of another state's.
func (s *State) Includes(p archive.Position) bool {
	commit := timeline.Position{Epoch: p.Epoch, Stamp: timeline.Stamp{Time: p.Moment}}
	return p.Moment <= s.moment && s.epochs.Include(commit)
}

// ArchiveFiles returns all the files that the state lists.
func (s *State) ArchiveFiles() []archive.File { return filesOf(s.segments()) }

// IcebergFolder returns where in an archive the relation's Iceberg table is, or "" if it has none. It has the moment
// of its creation, since a store that is restored from before then gives the generation to another relation.
func (r *Relation) IcebergFolder() string {
	if r.Derived != nil || r.Hidden || r.IsSystem() {
		return ""
	}
	return fmt.Sprintf("%s%d-%x", archive.IcebergFolder, r.Generation(), r.Created())
}

// AddedFiles returns the files that the entry has listed, even if only until a later operation of its own.
func (step *Step) AddedFiles(before *State) []archive.File {
	if step.Next.listing == before.listing {
		return nil
	}
	known, candidates := map[string]bool{}, slices.Clone(step.unlisted)
	for _, generation := range step.Reshaped {
		if r := before.Relation(generation); r != nil {
			for _, s := range r.extents.AllSegments() {
				known[s.File.Name] = true
			}
		}
		if r := step.Next.Relation(generation); r != nil {
			candidates = append(candidates, r.extents.AllSegments()...)
		}
	}
	return filesOf(slices.DeleteFunc(candidates, func(s *extent.Segment) bool { return known[s.File.Name] }))
}

func filesOf(segments []*extent.Segment) (files []archive.File) {
	for _, s := range segments {
		files = append(files, archive.FilesOf(s.File)...)
	}
	return files
}
