package journal

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// salvage is the making of a new store from a damaged one. It reads the records (salvagerecords.go), finds what
// remains of each relation (salvageremains.go, salvageunlisted.go), and writes that (salvagerows.go,
// salvagederived.go).
type salvage struct {
	ctx   context.Context
	files disk.Files // of the damaged store
	to    disk.Files // of the new one
	old   *loader
	next  *State

	records map[uint64][]Record // those that are whole, by generation
	remains map[uint64]*remains
	// unlisted has the segments that no record lists, until a relation takes them.
	unlisted []*unlistedFile

	incomplete  bool   // some records are missing
	behind      bool   // and those that are there may be out of date
	lastMissing uint64 // the highest number of a run that is not there
	// damagedRuns has, by generation, where the keys of damaged runs say that they begin.
	damagedRuns map[uint64][]uint64

	now    timeline.Moment
	lost   []messages.Damage
	unread []string
}

// Salvage builds a store in dest from all that is whole of the one in dir, which it only reads. The report has what the
// new store holds, and as its damage what was lost or may have been. random names the new epoch and files.
func Salvage(ctx context.Context, dir, dest string, now timeline.Moment, random uint64) (messages.Report, error) {
	release, err := disk.Share(ctx, dir)
	if err != nil {
		return messages.Report{}, err
	}
	defer release()
	files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
	defer files.Close()
	s := &salvage{
		ctx: ctx, files: files, old: newLoader(extent.NewFileStore(files, 0)), now: now,
		records: map[uint64][]Record{}, remains: map[uint64]*remains{}, damagedRuns: map[uint64][]uint64{},
	}
	if s.unread, err = listSetAside(dir); err != nil {
		return messages.Report{}, err
	}
	if err := s.readRecords(dir); err != nil {
		return messages.Report{}, err
	}
	err = disk.Build(ctx, dest, func(_ context.Context, to disk.Files) (func(disk.Tx) error, error) {
		s.to, s.next = to, emptyState(extent.NewFileStore(to, random))
		if err := s.build(random); err != nil {
			return nil, err
		}
		return func(tx disk.Tx) error {
			_, err := store(tx, s.next.counters, 0, s.next.Records())
			return err
		}, nil
	})
	if err != nil {
		return messages.Report{}, err
	}
	report, err := Verify(ctx, dest)
	report.Damage, report.SetAside = append(s.lost, report.Damage...), s.unread
	return report, err
}

func (s *salvage) build(epoch uint64) error {
	s.next.counters = s.old.state.counters
	for _, step := range []func() error{s.findRemains, s.keepRelations, s.keepUnlisted, s.keepViews} {
		if err := step(); err != nil {
			return err
		}
	}
	s.keepFollowers()
	s.next.epochs = s.old.state.epochs
	if len(s.lost) > 0 { // so that every cursor of the old store is refused
		s.next.epochs = timeline.Epochs{{ID: epoch}}
		s.takeMoment()
	}
	return nil
}

// lose reports a loss. Whatever is not known is zero.
func (s *salvage) lose(relation string, first, last uint64, format string, args ...any) {
	s.lost = append(s.lost, messages.Damage{
		File: disk.RecordsFile, Relation: relation, First: first, Last: last, Problem: fmt.Sprintf(format, args...),
	})
}

// sawMoment and sawGeneration keep the new store from using either again, even if the head is lost.
func (s *salvage) sawMoment(m timeline.Moment) { s.next.moment = max(s.next.moment, m) }

func (s *salvage) sawGeneration(generation uint64) {
	if !catalog.IsBuiltIn(generation) {
		s.next.lastGeneration = max(s.next.lastGeneration, generation)
	}
}

func (s *salvage) takeMoment() timeline.Moment {
	s.next.moment = max(s.now, s.next.moment+1)
	return s.next.moment
}
