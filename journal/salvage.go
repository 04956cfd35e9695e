package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// salvage is the making of a new store from a damaged one. It reads the records (salvagerecords.go, salvagelog.go,
// salvagecatalog.go), finds what remains of each relation (salvageremains.go, salvageunlisted.go), works out what is in
// doubt (salvagedoubt.go), and writes the rest (salvagerows.go, salvagederived.go, salvagestreams.go).
type salvage struct {
	ctx   context.Context
	files disk.Files // of the damaged store
	to    disk.Files // of the new one
	old   *loader
	next  *State

	readLog LogReader
	log     salvagedLog

	records map[uint64][]Record // those that are whole, by generation
	remains map[uint64]*remains
	// unlisted has the segments that no record lists, until a relation takes them.
	unlisted []*unlistedFile

	earlier     bool   // the records may be those of a transaction before the last
	incomplete  bool   // some records are missing
	behind      bool   // and those that are there may be out of date
	lastMissing uint64 // the highest number of a run that is not there
	// onlyDamaged is set if no record has vanished, and none of the damaged ones is a segment's.
	onlyDamaged bool
	damagedRuns []damagedRun
	// trims has, by generation, the furthest trim that any copy of a catalog entry shows.
	trims     map[uint64]timeline.Stamp
	announced map[uint64]*announced // by generation, if some records are missing
	periods   []period              // in which commits are lost

	epoch  uint64 // the id of the new store's, if anything is lost
	now    timeline.Moment
	lost   []messages.Damage
	unread []string
}

// Salvage builds a store in dest from all that is whole of the one in dir, which it only reads. The report has what the
// new store holds, and as its damage what was lost or may have been. random names the new epoch and files.
func Salvage(
	ctx context.Context, dir, dest string, readLog LogReader, now timeline.Moment, random uint64,
) (messages.Report, error) {
	release, err := disk.Share(ctx, dir)
	if err != nil {
		return messages.Report{}, err
	}
	defer release()
	files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
	defer files.Close()
	return salvageFrom(ctx, dir, files, dest, readLog, now, random)
}

// withBadSectors gives a file that the device fails to read as a damaged one.
type withBadSectors struct{ disk.Files }

func (f withBadSectors) ReadAt(name string, p []byte, offset int64) error {
	err := f.Files.ReadAt(name, p, offset)
	if errors.Is(err, syscall.EIO) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func salvageFrom(
	ctx context.Context, dir string, files disk.Files, dest string, readLog LogReader, now timeline.Moment,
	random uint64,
) (_ messages.Report, err error) {
	files = withBadSectors{files}
	s := &salvage{
		ctx: ctx, files: files, old: newLoader(extent.NewFileStore(files, 0)), now: now, epoch: random,
		readLog: readLog,
		records: map[uint64][]Record{}, remains: map[uint64]*remains{}, trims: map[uint64]timeline.Stamp{},
	}
	if s.unread, err = listSetAside(dir); err != nil {
		return messages.Report{}, err
	}
	if err := s.readRecords(dir); err != nil {
		return messages.Report{}, err
	}
	defer s.old.state.reachArchives()()
	err = disk.Build(ctx, dest, func(_ context.Context, to disk.Files) (func(disk.Tx) error, error) {
		s.to, s.next = to, emptyState(extent.NewFileStore(to, random))
		if err := s.build(); err != nil {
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

func (s *salvage) build() error {
	s.next.counters = s.old.state.counters
	if err := s.findRemains(); err != nil {
		return err
	}
	last := s.next.moment
	for _, step := range []func() error{s.keepRelations, s.keepUnlisted, s.keepViews, s.reportHalves} {
		if err := step(); err != nil {
			return err
		}
	}
	s.keepFollowers()
	s.reportEarlier(last)
	s.keepEpochs(last)
	return nil
}

// keepEpochs ends the old store's history at its last known moment, if anything is lost. Cursors up to
// then still work, but for those of the relations whose FirstEpoch is the new one.
func (s *salvage) keepEpochs(last timeline.Moment) {
	s.next.epochs = s.old.state.epochs
	if len(s.lost) == 0 {
		return
	}
	if s.behind { // even the numbers of generations may be used again
		s.next.epochs = nil
	}
	s.next.epochs = append(s.next.epochs, timeline.Epoch{ID: s.epoch, After: last})
	s.takeMoment()
	for _, r := range s.next.relations.Values() {
		isFirst := func(e timeline.Epoch) bool { return e.ID == r.FirstEpoch }
		firstIsLost := r.FirstEpoch != 0 && !slices.ContainsFunc(s.next.epochs, isFirst)
		if firstIsLost || r.Generation() == catalog.StreamGeneration { // which is not told what a salvage does
			r.Entry = r.Changed(func(record *catalog.Record) { record.FirstEpoch = s.epoch })
		}
	}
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
