package files

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/leatdb/leat/messages"
)

// Set is the open files of one ingest. It can be read more than once, by one goroutine at a time.
type Set struct {
	options  Options
	files    []*file
	readers  []reader
	inferred []string // the remarks of Infer

	// reading is held by each pass, since a load may outlast an ingest that has failed.
	reading sync.Mutex
	// guess is set while the rows are loaded by one, and checked once such a load has surveyed them all.
	guess, checked *findings
}

// reader is one file, read as its format.
type reader interface {
	// survey tells s of every column and, unless the format declares types, every value.
	survey(ctx context.Context, s *survey) error
	// load adds every row to the sink.
	load(ctx context.Context, to *sink) error
}

// Open opens the files and recognises their formats. The path "-" is stdin.
func Open(ctx context.Context, paths []string, stdin io.Reader, options Options) (*Set, error) {
	s := &Set{options: options}
	for _, path := range paths {
		if err := s.add(ctx, path, stdin); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Set) add(ctx context.Context, path string, stdin io.Reader) error {
	f, err := openFile(ctx, path, stdin)
	if err != nil {
		return err
	}
	f.onRead = s.options.OnRead
	s.files = append(s.files, f)
	r, err := detect(f, s.options)
	if err != nil {
		return err
	}
	s.readers = append(s.readers, r)
	return nil
}

// Close releases the files.
func (s *Set) Close() {
	for _, f := range s.files {
		f.close()
	}
}

// Size returns the bytes that a pass over the files reads.
func (s *Set) Size() (total int64) {
	for _, f := range s.files {
		total += f.size
	}
	return total
}

// Remarks says what was done with lines and values that could be read in two ways.
func (s *Set) Remarks() []string {
	remarks := slices.Clone(s.inferred)
	for _, f := range s.files {
		for _, remark := range f.remarks {
			remarks = append(remarks, f.name+": "+remark)
		}
	}
	return remarks
}

// Infer reads all of the files, and gives a relation the columns that hold every value in
// them unchanged. Only those of its keys and its identity are NOT NULL.
func (s *Set) Infer(ctx context.Context, relation messages.Definition) (messages.Definition, error) {
	whole, err := s.survey(ctx, newSurvey(relation))
	if err != nil {
		return messages.Definition{}, err
	}
	return whole.definition, nil
}

func (s *Set) survey(ctx context.Context, found *survey) (*findings, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for _, r := range s.readers {
		if err := r.survey(ctx, found); err != nil {
			return nil, err
		}
	}
	return s.conclude(found)
}

func (s *Set) conclude(found *survey) (_ *findings, err error) {
	if s.options.Reject != nil {
		clear(found.gaps) // the load rejects those rows
	}
	definition := found.relation
	if definition.Columns, err = found.columns(s.options.Text); err != nil {
		return nil, err
	}
	s.inferred = found.remarks(definition.Columns)
	if definition, err = definition.Checked(); err != nil {
		return nil, err
	}
	return &findings{found.relation, definition, s.conventions()}, nil
}

// Rows yields the rows of all of the files as the schema holds them, a few megabytes at a time.
// It reads ahead while the caller stores them.
func (s *Set) Rows(ctx context.Context, schema *messages.Schema) iter.Seq2[messages.Rows, error] {
	return func(yield func(messages.Rows, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		chunks := make(chan *messages.Batch, chunksAhead)
		var err error
		go func() {
			defer close(chunks)
			err = s.load(ctx, newSink(schema, s.options.Limits, func(b *messages.Batch) bool {
				chunks <- b
				return ctx.Err() == nil
			}))
			if errors.Is(err, errStopped) {
				err = ctx.Err()
			}
		}()
		defer func() {
			cancel()
			for range chunks { // the reader has ended when the channel is closed
			}
		}()
		for chunk := range chunks {
			if !yield(chunk, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (s *Set) load(ctx context.Context, to *sink) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.guess != nil {
		to.found = newSurvey(s.guess.relation)
	}
	for _, r := range s.readers {
		if err := r.load(ctx, to); err != nil {
			return err
		}
	}
	if s.guess != nil {
		if err := s.checkGuess(to.found); err != nil {
			return err
		}
	}
	return to.flush()
}
