package extent

import (
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Spool keeps the rows of a large write to a table in a draft, until the write's turn comes and its
// changes can be worked out. One goroutine at a time uses it.
type Spool struct {
	files     *FileStore
	schema    *messages.Schema
	pageBytes int
	draft     disk.Draft // nil until there are rows, and once it is discarded
	pages     []spooledPage
}

type spooledPage struct {
	bytes  int
	absent int // the size of the bitmap of absent columns, which follows the rows
	sum    uint64
}

// NewSpool returns an empty spool for rows with some columns.
func (f *FileStore) NewSpool(schema *messages.Schema, sizes Sizes) *Spool {
	return &Spool{files: f, schema: schema, pageBytes: sizes.StepBytes()}
}

// Add takes more rows.
func (s *Spool) Add(batch *messages.Batch) error {
	if s.draft == nil {
		draft, err := s.files.disk.Draft(s.files.newName() + ".rows")
		if err != nil {
			return errSpool(err)
		}
		s.draft = draft
	}
	for start := 0; start < batch.Len(); {
		end := start
		for bytes := 0; end < batch.Len() && bytes < s.pageBytes; end++ {
			bytes += len(rows.Encoded(batch, end))
		}
		part := batch.Slice(start, end)
		page, absent := part.Bytes(), rows.AbsentBitmap(part)
		if len(absent) > 0 {
			page = slices.Concat(page, absent)
		}
		if _, err := s.draft.Write(page); err != nil {
			return errSpool(err)
		}
		s.pages = append(s.pages, spooledPage{len(page), len(absent), xxh3.Hash(page)})
		start = end
	}
	return nil
}

// Each calls visit with all the rows in order, a page at a time.
func (s *Spool) Each(visit func(*messages.Batch) error) error {
	var offset int64
	for _, page := range s.pages {
		data := make([]byte, page.bytes)
		if _, err := s.draft.ReadAt(data, offset); err != nil {
			return errSpool(err)
		}
		if xxh3.Hash(data) != page.sum {
			return errSpool(errors.New("the file fails its checksum"))
		}
		end := page.bytes - page.absent
		batch, err := rows.NewPartialBatch(s.schema, data[:end:end], data[end:])
		if err != nil {
			return errSpool(err)
		}
		if err := visit(batch); err != nil {
			return err
		}
		offset += int64(page.bytes)
	}
	return nil
}

// Discard has the draft removed. It does no I/O, and may be called again.
func (s *Spool) Discard() {
	if draft := s.draft; draft != nil {
		s.draft, s.pages = nil, nil
		s.files.discardDraft(draft)
	}
}

func errSpool(err error) error {
	return messages.ErrUnavailable.Errorf("cannot keep the write's rows on disk until its turn: %w", err)
}
