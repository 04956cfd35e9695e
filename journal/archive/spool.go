package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/timeline"
)

// Spooled is an entry that waits to be shipped.
type Spooled struct {
	Previous, Position Position // the states before it and after it
	Clock              timeline.Moment
	Files              []File // that it adds
	Entry              []byte // encoded
}

// spooledHeader comes before the files and the entry.
type spooledHeader struct {
	Format             uint32
	Previous, Position Position
	Clock              timeline.Moment
	Files, Entry       uint32 // their sizes
	Sum                uint64 // of both
}

func (s Spooled) encode() []byte {
	files := encodeFiles(s.Files)
	var sum xxh3.Hasher
	_, _ = sum.Write(files)
	_, _ = sum.Write(s.Entry)
	h := spooledHeader{Format, s.Previous, s.Position, s.Clock, uint32(len(files)), uint32(len(s.Entry)), sum.Sum64()}
	return slices.Concat(summed(h), files, s.Entry)
}

// decodeSpooled returns the entry at the start of some bytes, and its size, which is 0 if there is no whole one.
func decodeSpooled(data []byte) (Spooled, int) {
	h, rest, ok := unsummed[spooledHeader](data)
	size := int(h.Files) + int(h.Entry)
	if !ok || h.Format != Format || size > len(rest) || xxh3.Hash(rest[:size]) != h.Sum {
		return Spooled{}, 0
	}
	files, _ := decodeFiles(rest[:h.Files])
	return Spooled{h.Previous, h.Position, h.Clock, files, rest[h.Files:size]}, len(data) - len(rest) + size
}

// Spool is the entries that wait to be shipped, in files of a [Folder]. A write to it is not synced, and may fail.
// So it may have gaps, which its reader finds, but it never gives an entry that the store does not have.
//
// One goroutine adds and takes back. The other methods are for any.
type Spool struct {
	folder    Folder
	fileBytes int64

	mu     sync.Mutex
	files  []*spoolFile
	open   LocalFile // the last file, while entries are added to it
	lastAt int64     // where in it the last entry starts
	// hasStrays is set if the folder may have spool files that are not among files.
	hasStrays bool
	resumed   resumption
}

type spoolFile struct {
	first, last uint64 // entries
	size        int64
	synced      int64
}

func (f *spoolFile) name() string { return fmt.Sprintf("spool-%0*d", digits, f.first) }

// resumption is where the last read ended, which spares the next one reading all before that again.
type resumption struct {
	file    *spoolFile
	offset  int64
	entries uint64
}

// ErrGap says that a spool lacks the next entry.
var ErrGap = errors.New("the backlog has a gap")

// OpenSpool returns the spool of a store that has applied so many entries, and removes any later ones from it.
// fileBytes is the size at which it begins another file. If the folder cannot be read, the spool starts with a gap.
func OpenSpool(folder Folder, entries uint64, fileBytes int) *Spool {
	s := &Spool{folder: folder, fileBytes: int64(fileBytes)}
	if s.load(entries) != nil {
		s.files, s.hasStrays = nil, true
		_ = s.removeStrays() // Trim tries again, and reports the error
	}
	return s
}

func (s *Spool) list() (files []*spoolFile, _ error) {
	listed, err := s.folder.List()
	for _, l := range listed {
		f := &spoolFile{size: l.Size}
		if _, err := fmt.Sscanf(l.Name, "spool-%d", &f.first); err == nil && f.name() == l.Name {
			files = append(files, f)
		}
	}
	return files, err
}

func (s *Spool) load(entries uint64) error {
	listed, err := s.list()
	if err != nil {
		return err
	}
	for _, f := range listed {
		if f.first > entries {
			s.hasStrays = true
			continue
		}
		if n := len(s.files); n > 0 {
			s.files[n-1].last = f.first - 1
		}
		f.last = entries
		s.files = append(s.files, f)
	}
	if err := s.removeStrays(); err != nil || len(s.files) == 0 {
		return err
	}
	return s.cutAfter(s.files[len(s.files)-1], entries)
}

// removeStrays durably removes the files that the spool does not know.
func (s *Spool) removeStrays() error {
	if !s.hasStrays {
		return nil
	}
	listed, err := s.list()
	for _, f := range listed {
		if !slices.ContainsFunc(s.files, func(known *spoolFile) bool { return known.first == f.first }) {
			err = cmp.Or(err, s.folder.Remove(f.name()))
		}
	}
	err = cmp.Or(err, s.folder.Sync())
	s.hasStrays = err != nil
	return err
}

func (s *Spool) cutAfter(f *spoolFile, entries uint64) error {
	data, err := s.folder.Read(f.name(), 0)
	if err != nil {
		return err
	}
	kept := 0
	for {
		spooled, size := decodeSpooled(data[kept:])
		if size == 0 || spooled.Position.Entries > entries {
			break
		}
		kept += size
	}
	if kept == len(data) {
		return nil
	}
	return s.cut(f, int64(kept))
}

// cut syncs, since a power cut could otherwise bring an entry back in place of the one that has taken its number.
func (s *Spool) cut(f *spoolFile, size int64) error {
	file, err := s.folder.Open(f.name())
	if err != nil {
		return err
	}
	f.size, f.synced = size, size
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}

// Add appends the entry that the store is about to apply. After an error there is a gap.
func (s *Spool) Add(spooled Spooled) error {
	record, number := spooled.encode(), spooled.Position.Entries
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil || s.files[len(s.files)-1].size >= s.fileBytes {
		if err := s.begin(number); err != nil {
			return err
		}
	}
	f := s.files[len(s.files)-1]
	s.lastAt, f.last = f.size, number
	if _, err := s.open.WriteAt(record, f.size); err != nil {
		s.closeFile()
		return err
	}
	f.size += int64(len(record))
	return nil
}

func (s *Spool) begin(first uint64) (err error) {
	s.closeFile()
	s.files = slices.DeleteFunc(s.files, func(f *spoolFile) bool { return f.first == first }) // it was taken back
	f := &spoolFile{first: first}
	if s.open, err = s.folder.Open(f.name()); err == nil {
		s.files = append(s.files, f)
	}
	return err
}

func (s *Spool) closeFile() {
	if s.open != nil {
		_ = s.open.Close() // at worst there is a gap
		s.open = nil
	}
}

// TakeBack removes the entry that was added last, which has a number, since the store has not applied it.
func (s *Spool) TakeBack(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.files) == 0 || s.files[len(s.files)-1].last != number {
		return
	}
	f := s.files[len(s.files)-1]
	f.last--
	if s.cut(f, s.lastAt) != nil {
		s.closeFile()
		s.files, s.hasStrays = s.files[:len(s.files)-1], true
		_ = s.removeStrays() // a gap is better than that entry
	}
}

// Read returns the entries that follow a state, up to one that the store has applied, and up to about some bytes.
func (s *Spool) Read(from Position, through uint64, most int) (entries []Spooled, _ error) {
	for taken := 0; from.Entries < through && taken < most; {
		f, offset, last := s.find(from.Entries)
		if f == nil {
			break
		}
		data, err := s.folder.Read(f.name(), offset)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		before := len(entries)
		for from.Entries < min(through, last) && taken < most {
			spooled, size := decodeSpooled(data)
			if size == 0 || spooled.Position.Entries > from.Entries && spooled.Previous != from {
				break
			}
			data, offset = data[size:], offset+int64(size)
			if spooled.Previous == from {
				entries, from, taken = append(entries, spooled), spooled.Position, taken+size
				s.resumeAt(resumption{f, offset, from.Entries})
			}
		}
		if len(entries) == before {
			break
		}
	}
	if len(entries) == 0 {
		return nil, ErrGap
	}
	return entries, nil
}

func (s *Spool) resumeAt(r resumption) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resumed = r
}

// find returns the file that should have the entry after so many, an offset at or before that, and its last entry.
func (s *Spool) find(entries uint64) (_ *spoolFile, offset int64, last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.files, func(f *spoolFile) bool { return f.first <= entries+1 && entries < f.last })
	if i < 0 {
		return nil, 0, 0
	}
	if s.resumed.file == s.files[i] && s.resumed.entries == entries {
		offset = s.resumed.offset
	}
	return s.files[i], offset, s.files[i].last
}

// Trim removes the files that have only entries up to a number. One that has some of those takes no more.
func (s *Spool) Trim(through uint64) error {
	s.mu.Lock()
	if s.open != nil && s.files[len(s.files)-1].first <= through {
		s.closeFile()
	}
	passed := slices.DeleteFunc(slices.Clone(s.files), func(f *spoolFile) bool {
		return f.first > through || f.last > through
	})
	strayErr := s.removeStrays()
	s.mu.Unlock()
	for _, f := range passed {
		if err := s.folder.Remove(f.name()); err != nil {
			return err
		}
		s.mu.Lock()
		s.files = slices.DeleteFunc(s.files, func(other *spoolFile) bool { return other == f })
		s.mu.Unlock()
	}
	return strayErr
}

// Sync makes all that has been added or removed so far durable.
func (s *Spool) Sync() error {
	s.mu.Lock()
	files := slices.Clone(s.files)
	s.mu.Unlock()
	for _, f := range files {
		file, err := s.openUnsynced(f)
		if file != nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return s.folder.Sync()
}

// openUnsynced returns nil for a file that is synced or removed.
func (s *Spool) openUnsynced(f *spoolFile) (file LocalFile, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.synced < f.size && slices.Contains(s.files, f) {
		f.synced = f.size
		file, err = s.folder.Open(f.name())
	}
	return file, err
}

// Bytes returns what the spool takes on the disk.
func (s *Spool) Bytes() (total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		total += f.size
	}
	return total
}

// Close lets go of the file that is open.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeFile()
}
