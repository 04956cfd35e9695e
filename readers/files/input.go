package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

const (
	pumpChunk = 64 << 10
	pumpDepth = 64
)

// Input is a file or a pipe that is read once. Its Read ends with the context, even
// while a pipe is silent.
type Input struct {
	ctx    context.Context
	cancel context.CancelFunc
	name   string
	source io.Reader
	opened *os.File      // the source, if it is ours to close
	size   int64         // 0 for a pipe
	onRead func(n int64) // may be nil

	// arrivals is nil for a regular file, all of which has arrived.
	arrivals chan arrival
	current  arrival
}

type arrival struct {
	data []byte
	err  error // follows data
}

// OpenInput opens a path, or takes stdin if the path is "-".
func OpenInput(ctx context.Context, path string, stdin io.Reader) (*Input, error) {
	in := &Input{name: "standard input", source: stdin}
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, ioError(path, err)
		}
		in.name, in.source, in.opened = path, f, f
	}
	in.ctx, in.cancel = context.WithCancel(ctx)
	if f, ok := in.source.(*os.File); ok {
		switch info, err := f.Stat(); {
		case err != nil:
			in.Close()
			return nil, ioError(in.name, err)
		case info.IsDir():
			in.Close()
			return nil, messages.ErrInvalid.Errorf("%s is a directory: name the files in it", in.name)
		case info.Mode().IsRegular():
			in.size = info.Size()
			return in, nil
		}
	}
	in.arrivals = make(chan arrival, pumpDepth)
	go in.pump()
	return in, nil
}

// Close releases the input. It leaves stdin open.
func (in *Input) Close() {
	in.cancel()
	if in.opened != nil {
		in.opened.Close()
	}
}

func (in *Input) pump() {
	buffer := make([]byte, pumpChunk)
	for {
		n, err := in.source.Read(buffer)
		select {
		case in.arrivals <- arrival{append([]byte(nil), buffer[:n]...), err}:
		case <-in.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// ready reports whether a Read would return without waiting for a writer.
func (in *Input) ready() bool {
	return in.arrivals == nil || len(in.current.data) > 0 || in.current.err != nil || len(in.arrivals) > 0
}

// Size returns the input's bytes, or 0 for a pipe.
func (in *Input) Size() int64 { return in.size }

// Read is that of an [io.Reader].
func (in *Input) Read(p []byte) (n int, err error) {
	if in.onRead != nil {
		defer func() { in.onRead(int64(n)) }()
	}
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	if in.arrivals == nil {
		return in.source.Read(p)
	}
	if len(in.current.data) == 0 && in.current.err == nil {
		select {
		case in.current = <-in.arrivals:
		case <-in.ctx.Done():
			return 0, in.ctx.Err()
		}
	}
	if len(in.current.data) == 0 {
		return 0, in.current.err
	}
	n = copy(p, in.current.data)
	in.current.data = in.current.data[n:]
	return n, nil
}

// Text returns all of the input, as UTF-8 of at most limit bytes, without a byte-order mark.
func (in *Input) Text(limit int) (string, error) {
	w := newWindow(in.name, in, limit)
	for {
		switch err := w.more(); {
		case errors.Is(err, io.EOF):
			at := place{file: in.name}
			for line := range bytes.Lines(w.unread()) {
				at.line++
				if !utf8.Valid(line) {
					return "", at.invalid("the text is not valid UTF-8: save the file as UTF-8")
				}
			}
			return string(w.unread()), nil
		case errors.Is(err, errWindowFull):
			at := place{file: in.name}
			return "", at.errorf(messages.ErrTooLarge, "the text is longer than the limit of %d bytes", limit)
		case err != nil:
			return "", err
		}
	}
}
