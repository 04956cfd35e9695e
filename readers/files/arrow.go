package files

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

const (
	arrowMagic        = "ARROW1"
	arrowContinuation = "\xff\xff\xff\xff"
)

func arrowOptions() []ipc.Option {
	return []ipc.Option{ipc.WithAllocator(new(boundedAllocator)), ipc.WithBodySizeLimit(largestBuffer)}
}

func openArrowFile(_ context.Context, f *file, _ func(string) bool) (*records, error) {
	if err := checkArrowFile(f); err != nil {
		return nil, err
	}
	reader, err := ipc.NewFileReader(f.section(), arrowOptions()...)
	if err != nil {
		return nil, err
	}
	read := 0
	return &records{schema: reader.Schema(), next: func() (arrow.RecordBatch, error) {
		if read == reader.NumRecords() {
			return nil, io.EOF
		}
		read++
		record, err := reader.RecordBatchAt(read - 1)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return record, err
	}}, nil
}

func openArrowStream(ctx context.Context, f *file, _ func(string) bool) (*records, error) {
	if err := checkArrowStream(ctx, f); err != nil {
		return nil, err
	}
	source := f.section()
	reader, err := ipc.NewReader(source, arrowOptions()...)
	if err != nil {
		return nil, err
	}
	return &records{schema: reader.Schema(), next: func() (arrow.RecordBatch, error) {
		if reader.Next() {
			return reader.RecordBatch(), nil
		}
		if err := reader.Err(); err != nil {
			return nil, errors.New(err.Error()) // never an EOF, which would end the pass
		}
		if offset, _ := source.Seek(0, io.SeekCurrent); offset < f.size {
			return nil, errors.New("there is more after the end of the stream")
		}
		return nil, io.EOF
	}}, nil
}
