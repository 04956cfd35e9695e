package files

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	signatureBytes = 4 // enough for any signature here
	byteOrderMark  = "\xef\xbb\xbf"
	gzipSignature  = "\x1f\x8b"
)

// foreign are the starts of files that are not text, with what to do about each.
var foreign = []struct{ signature, advice string }{
	{"\xff\xfe\x00\x00", "it is UTF-32: save it as UTF-8"},
	{gzipSignature, "it is compressed twice: decompress it first"},
	{"\x28\xb5\x2f\xfd", "it is compressed with zstd: decompress it first"},
	{"\xfd7zX", "it is compressed with xz: decompress it first"},
	{"BZh9", "it is compressed with bzip2: decompress it first"},
	{"PK\x03\x04", "it is a zip archive or a workbook: unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "it is an Excel workbook: save it as CSV"},
}

// begin reads the start of the input, and from there on makes the window show UTF-8.
func (w *window) begin() error {
	head, err := w.signature()
	if err != nil {
		return err
	}
	if bytes.HasPrefix(head, []byte(gzipSignature)) {
		w.filter(func(packed io.Reader) io.Reader { return &gunzip{name: w.name, packed: packed} })
		if head, err = w.signature(); err != nil {
			return err
		}
	}
	for _, f := range foreign {
		if bytes.HasPrefix(head, []byte(f.signature)) {
			return place{file: w.name}.invalid("the file cannot be read as text: %s", f.advice)
		}
	}
	if from := encodingOf(head, w.encoding); from != nil {
		w.filter(func(encoded io.Reader) io.Reader {
			return transform.NewReader(encoded, transform.Chain(from.NewDecoder(), noReplacement{name: w.name}))
		})
		if head, err = w.signature(); err != nil {
			return err
		}
		w.encoding = from
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return place{file: w.name}.invalid("the file cannot be read as text: it starts with NUL bytes")
	}
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		w.skip(len(byteOrderMark))
		w.encoding = unicode.UTF8
	}
	return nil
}

// signature returns the first bytes, which a pipe may give in pieces.
func (w *window) signature() ([]byte, error) {
	for !w.ended && len(w.buffer) < signatureBytes && !bytes.HasSuffix(w.buffer, []byte("}\n")) {
		if err := w.read(); err != nil {
			return nil, err
		}
	}
	return w.buffer[:min(len(w.buffer), signatureBytes)], nil
}

// filter has the input read again from its start, through a decoder.
func (w *window) filter(through func(io.Reader) io.Reader) {
	source := io.Reader(bytes.NewReader(w.buffer))
	if !w.ended {
		source = io.MultiReader(source, w.source)
	}
	w.source, w.buffer, w.ended = through(source), nil, false
}

// encodingOf returns what a text has to be decoded from, or nil if nothing.
func encodingOf(head []byte, given encoding.Encoding) encoding.Encoding {
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")),
		len(head) == 4 && head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(head, []byte("\xfe\xff")),
		len(head) == 4 && head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(head, []byte(byteOrderMark)), given == unicode.UTF8: // that decoder would hide bad bytes
		return nil
	}
	return given
}

// noReplacement refuses U+FFFD, which is a decoder's only sign of bytes that it cannot read.
type noReplacement struct {
	transform.NopResetter
	name string
}

func (r noReplacement) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	// Decoders write whole characters, so none is split between calls.
	if i := bytes.Index(src, []byte("\ufffd")); i >= 0 {
		return 0, 0, place{file: r.name}.invalid(
			"a character after %s cannot be decoded: check --encoding, or save the file as UTF-8",
			shown(src[max(i-40, 0):i]))
	}
	return transform.Nop.Transform(dst, src, atEOF)
}

type gunzip struct {
	name     string
	packed   io.Reader
	unpacked *gzip.Reader
}

func (g *gunzip) Read(p []byte) (n int, err error) {
	if g.unpacked == nil {
		g.unpacked, err = gzip.NewReader(markFailures{g.packed})
	}
	if err == nil {
		n, err = g.unpacked.Read(p)
	}
	if failure, ok := errors.AsType[readFailure](err); ok {
		return n, failure.error
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		return n, place{file: g.name}.invalid("the gzip file is damaged or cut short: %v", err)
	}
	return n, err
}

// markFailures wraps its reader's errors, so that a failure to read is not taken for damage in what was read.
type markFailures struct{ io.Reader }

type readFailure struct{ error }

func (m markFailures) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = readFailure{err}
	}
	return n, err
}

// western reads CSV as Windows-1252, as Excel saves it, if its first line that is not ASCII is not UTF-8.
type western struct {
	off  bool  // the text is known to be UTF-8
	line int64 // the first that was decoded
}

func (w *western) decode(at place, fields []field) error {
	for i := 0; i < len(fields) && !w.off; i++ {
		text := fields[i].text
		if !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf }) {
			continue
		}
		valid := utf8.Valid(text)
		w.off = valid && w.line == 0
		if w.off {
			break
		}
		if valid {
			return at.invalid("%s is UTF-8, but line %d is not: mend one of them, or give --encoding",
				shown(text), w.line)
		}
		decoded, err := charmap.Windows1252.NewDecoder().Bytes(text)
		if err != nil || !looksWestern(decoded) {
			return notUTF8(at, text)
		}
		fields[i].text = decoded
		if w.line == 0 {
			w.line = at.line
		}
	}
	return nil
}

// looksWestern is false for what other scripts, such as Cyrillic and Japanese, give as Windows-1252.
func looksWestern(text []byte) bool {
	const longestRun = 3
	run := 0
	for _, r := range string(text) {
		run++
		if r < utf8.RuneSelf {
			run = 0
		} else if run > longestRun || r == utf8.RuneError || r < 0xa0 {
			return false
		}
	}
	return true
}

func notUTF8(at place, value []byte) error {
	return at.invalid("%s is not valid UTF-8: "+
		"save the file as UTF-8, or name its encoding, as in --encoding windows-1252", shown(value))
}
