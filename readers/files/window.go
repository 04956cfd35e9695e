package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/text/encoding"

	"github.com/leatdb/leat/messages"
)

const windowBytes = 256 << 10

var (
	errWindowFull = errors.New("a record is longer than the limit")
	errNotArrived = errors.New("no whole row has arrived")
)

// window is the unread part of a text, which grows to hold one record and no further.
type window struct {
	name        string
	source      io.Reader
	limit       int
	encoding    encoding.Encoding // what the options say it is, or nil
	compression string            // its name, if there is any
	// ready reports whether a read would return without waiting for a writer. If noWait is set,
	// [window.more] returns errNotArrived where it would have to wait.
	ready  func() bool
	noWait bool

	buffer []byte
	start  int  // buffer[start:] is unread
	begun  bool // the encoding has been checked
	ended  bool
	failed bool // in reading or at the limit, so that no row can be left out to go on
}

func newWindow(name string, source io.Reader, limit int) *window {
	return &window{name: name, source: source, limit: limit, ready: func() bool { return true }}
}

// unread is valid until the next call of more.
func (w *window) unread() []byte { return w.buffer[w.start:] }

func (w *window) skip(n int) { w.start += n }

// more adds what has arrived to the unread text. It returns [io.EOF] when nothing
// is left to add, and errWindowFull when the text is over the limit.
func (w *window) more() error {
	switch {
	case len(w.unread()) > w.limit:
		return errWindowFull
	case w.ended:
		return io.EOF
	case !w.begun:
		w.begun = true
		return w.begin()
	case w.noWait && !w.ready():
		return errNotArrived
	}
	// A long record is scanned again after each call, so small reads would make it quadratic.
	err := w.read()
	for err == nil && !w.ended && len(w.buffer) < cap(w.buffer) && w.ready() {
		err = w.read()
	}
	return err
}

func (w *window) read() error {
	if len(w.buffer) == cap(w.buffer) {
		unread, into := w.unread(), w.buffer[:0]
		if size := max(windowBytes, min(2*len(unread), w.limit+windowBytes)); size > cap(into) {
			into = make([]byte, 0, size)
		}
		into = append(into, unread...)
		w.buffer, w.start = into, 0
	}
	n, err := w.source.Read(w.buffer[len(w.buffer):cap(w.buffer)])
	w.buffer = w.buffer[:len(w.buffer)+n]
	w.ended = errors.Is(err, io.EOF)
	w.failed = err != nil && !w.ended
	if err != nil && !w.ended {
		return w.readError(err)
	}
	return nil
}

// readError tells a failure to read from damage in what was read.
func (w *window) readError(err error) error {
	failure := ioError(w.name, err)
	_, ofSystem := errors.AsType[*fs.PathError](err)
	if w.compression != "" && !ofSystem && errors.Is(failure, messages.ErrUnavailable) {
		return place{file: w.name}.invalid("the %s file is damaged or cut short: %v", w.compression, err)
	}
	return failure
}

func (w *window) tooLong(line int64, hint string) error {
	w.failed = true
	return place{file: w.name, line: line}.errorf(messages.ErrTooLarge,
		"the row's text is longer than the limit of %d bytes%s", w.limit, hint)
}

var newline = []byte{'\n'}

func countLines(text []byte) int64 { return int64(bytes.Count(text, newline)) }
