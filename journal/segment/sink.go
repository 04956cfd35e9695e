package segment

import (
	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

const spillBytes = 128 << 10

// sink is a file being written. Write only buffers, so arrow-go never meets the files' errors or panics.
type sink struct {
	files   disk.Files // nil if all stays in the buffer
	name    string
	file    disk.NewFile // nil until the first flush
	named   bool         // a commit was tried, so the file may have its name
	buffer  []byte
	flushed int64
	sum     xxh3.Hasher
	pacer
}

func (s *sink) Write(p []byte) (int, error) {
	s.buffer = append(s.buffer, p...)
	s.pause()
	return len(p), nil
}

func (s *sink) Tell() int64 { return s.flushed + int64(len(s.buffer)) }

// put writes p, and returns where it is.
func (s *sink) put(p []byte) Extent {
	e := Extent{Offset: s.Tell(), Size: int64(len(p)), Sum: xxh3.Hash(p)}
	s.buffer = append(s.buffer, p...)
	return e
}

// spill flushes once there is enough to be worth it.
func (s *sink) spill() error {
	s.pause()
	if len(s.buffer) < spillBytes || s.files == nil {
		return nil
	}
	return s.flush()
}

func (s *sink) flush() error {
	if s.file == nil {
		file, err := s.files.Create(s.name)
		if err != nil {
			return s.failed(err)
		}
		s.file = file
	}
	if _, err := s.file.Write(s.buffer); err != nil {
		return s.failed(err)
	}
	_, _ = s.sum.Write(s.buffer) // it cannot fail
	s.flushed = s.Tell()
	s.buffer = s.buffer[:0]
	return nil
}

// end flushes, and returns the whole file.
func (s *sink) end() (Extent, error) {
	err := s.flush()
	s.buffer = nil
	return Extent{Size: s.flushed, Sum: s.sum.Sum64()}, err
}

func (s *sink) commit() error {
	s.named = true
	if err := s.file.Commit(); err != nil {
		return s.failed(err)
	}
	return nil
}

// discard drops the file, unless it was committed.
func (s *sink) discard() {
	if s.file != nil {
		s.file.Abandon()
	}
}

// remove drops the file even if it was committed. If that fails, the file is in no catalog,
// and goes when the store is next opened.
func (s *sink) remove() {
	s.discard()
	if s.named && s.files.Remove(s.name) == nil {
		s.named = false
	}
}

func (s *sink) failed(err error) error {
	return messages.ErrUnavailable.Errorf("cannot write %s: %w", s.files.Path(s.name), err)
}
