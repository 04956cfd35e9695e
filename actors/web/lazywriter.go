package web

import (
	"bufio"
	"io"
	"sync"
)

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, pieceBytes) }}

// lazyWriter gathers small writes. It has a buffer only between a write and a flush, so a
// quiet follower costs none. After an error it writes nothing more.
type lazyWriter struct {
	to     io.Writer
	buffer *bufio.Writer
	err    error
}

func (s *lazyWriter) Write(p []byte) (n int, _ error) {
	if s.err != nil {
		return 0, s.err
	}
	if s.buffer == nil {
		s.buffer = writeBuffers.Get().(*bufio.Writer)
		s.buffer.Reset(s.to)
	}
	n, s.err = s.buffer.Write(p)
	return n, s.err
}

func (s *lazyWriter) flush() error {
	if s.buffer != nil {
		s.err = s.buffer.Flush()
		s.buffer.Reset(nil)
		writeBuffers.Put(s.buffer)
		s.buffer = nil
	}
	return s.err
}
