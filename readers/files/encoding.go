package files

import (
	"bytes"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	signatureBytes = 4 // enough for any signature here
	byteOrderMark  = "\xef\xbb\xbf"
	zstdWindow     = 128 << 20 // the most that the zstd command unpacks by default
)

// foreign are the starts of files that are not text, with what to do about each.
var foreign = map[string]string{
	"\xff\xfe\x00\x00": "it is UTF-32: save it as UTF-8",
	"\xfd7zX":          "it is compressed with xz: decompress it first",
	"PK\x03\x04":       "it is a zip archive or a workbook: unpack it, or save it as CSV",
	"\xd0\xcf\x11\xe0": "it is an Excel workbook: save it as CSV",
}

// begin reads the start of the input, and from there on makes the window show UTF-8.
func (w *window) begin() error {
	head, err := w.signature()
	if err != nil {
		return err
	}
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		w.compression = "gzip"
		w.source, err = gzip.NewReader(w.rewind())
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		w.compression = "zstd" // with a concurrency of 1 the decoder starts no goroutine, so it needs no closing
		w.source, err = zstd.NewReader(w.rewind(),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	case bytes.HasPrefix(head, []byte("BZh")) && isDigit(head[len(head)-1]):
		w.compression, w.source = "bzip2", bzip2.NewReader(w.rewind())
	}
	if err != nil {
		return w.readError(err)
	}
	return w.decode()
}

// decode follows a byte-order mark, else the encoding that was given, else takes the text as UTF-8.
func (w *window) decode() error {
	head, err := w.signature()
	if err != nil {
		return err
	}
	if advice, ok := foreign[string(head)]; ok {
		return place{file: w.name}.invalid("the file cannot be read as text: %s", advice)
	}
	var given transform.Transformer = transform.Nop // the decoder of UTF-8 would hide bad bytes
	if w.encoding != nil && w.encoding != unicode.UTF8 {
		given = w.encoding.NewDecoder()
	}
	switch {
	case bytes.HasPrefix(head, []byte(byteOrderMark)):
		w.skip(len(byteOrderMark))
	case given != transform.Nop, len(head) > 0 && head[0] >= 0xfe: // UTF-8 has no such byte, and is not copied
		decoder := transform.Chain(unicode.BOMOverride(given), noReplacement{name: w.name})
		w.source = transform.NewReader(w.rewind(), decoder)
		return w.read()
	case bytes.IndexByte(head, 0) >= 0:
		return place{file: w.name}.invalid("the file starts with NUL bytes: " +
			"if it is text, name its encoding, as in --encoding utf-16le")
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

// rewind empties the window, and returns its input from the start.
func (w *window) rewind() io.Reader {
	source := io.Reader(bytes.NewReader(w.buffer))
	if !w.ended {
		source = io.MultiReader(source, w.source)
	}
	w.buffer, w.ended = nil, false
	return source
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

func notUTF8(at place, value []byte) error {
	return at.invalid("%s is not valid UTF-8: "+
		"save the file as UTF-8, or name its encoding, which is most often --encoding windows-1252", shown(value))
}
