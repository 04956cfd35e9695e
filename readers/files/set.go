package files

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/leatdb/leat/messages"
)

// Set is the open files of one ingest. It can be read more than once, by one goroutine at a time.
type Set struct {
	options  Options
	files    []*file
	readers  []reader
	inferred []string // the remarks of Infer
	// isRight is set if the readers have guessed. It waits until that is checked, and gives the result.
	isRight func() bool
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

// Infer reads all of the files, and returns the stream that holds every value in
// them unchanged. Only its identity and key columns are NOT NULL.
func (s *Set) Infer(ctx context.Context, name string, identity, key []string) (messages.Definition, error) {
	found := newSurvey(identity, key)
	for _, r := range s.readers {
		if err := r.survey(ctx, found); err != nil {
			return messages.Definition{}, err
		}
	}
	if s.options.Reject != nil {
		clear(found.gaps) // the load rejects those rows
	}
	columns, err := found.columns(s.options.Text)
	if err != nil {
		return messages.Definition{}, err
	}
	s.inferred = found.remarks(columns)
	return messages.Definition{Name: name, Columns: columns, Identity: identity, Key: key}.Checked()
}

// Rows yields the rows of all of the files as the schema holds them, a few megabytes at a time.
// It reads ahead while the caller stores them.
func (s *Set) Rows(ctx context.Context, schema *messages.Schema) iter.Seq2[messages.Rows, error] {
	return func(yield func(messages.Rows, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		chunks := make(chan *messages.Batch, chunksAhead)
		if s.isRight != nil {
			go func() {
				if !s.isRight() {
					cancel()
				}
			}()
		}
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
	for _, r := range s.readers {
		if err := r.load(ctx, to); err != nil {
			return err
		}
	}
	if s.isRight != nil && !s.isRight() {
		return messages.ErrInvalid.Errorf("the start of the input is not like the rest")
	}
	return to.flush()
}
