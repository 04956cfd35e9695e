package files

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
)

const jsonSpace = " \t\r\n"

// extension returns the one that tells a file's format, in lower case.
func extension(name string) string {
	name = strings.ToLower(name)
	if last := filepath.Ext(name); last == ".gz" || last == ".zst" || last == ".bz2" {
		name = strings.TrimSuffix(name, last)
	}
	return filepath.Ext(name)
}

// detect picks a file's reader by its signature, then by its extension.
func detect(f *file, options Options) (reader, error) {
	head := make([]byte, 8)
	n, err := f.data.ReadAt(head[:min(f.size, 8)], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, ioError(f.name, err)
	}
	if c := columnarBySignature(f, head[:n]); c != nil {
		c.options = options
		return c, nil
	}
	switch extension(f.name) {
	case ".parquet", ".pq":
		return &columnar{f, "Parquet", openParquet, options}, nil
	case ".arrow", ".arrows", ".feather", ".ipc":
		return nil, place{file: f.name}.invalid("the file does not start as an Arrow IPC file or stream does")
	}
	return &textFile{file: f, text: newText(options, f)}, nil
}

func columnarBySignature(f *file, head []byte) *columnar {
	// No header of a text file has a control character this early, whatever its first column is called.
	isControl := func(r rune) bool { return r < ' ' && !strings.ContainsRune(jsonSpace, r) }
	binary := bytes.ContainsFunc(head[:min(len(head), 8)], isControl)
	switch {
	case binary && bytes.HasPrefix(head, []byte(parquetMagic)):
		return &columnar{file: f, format: "Parquet", open: openParquet}
	case binary && bytes.HasPrefix(head, []byte(arrowMagic)):
		return &columnar{file: f, format: "Arrow", open: openArrowFile}
	case bytes.HasPrefix(head, []byte(arrowContinuation)):
		return &columnar{file: f, format: "Arrow", open: openArrowStream}
	}
	return nil
}

// isJSON tells JSON from CSV by the extension, then by the first characters: "[id],[name]" is a header.
// Blank text is JSON without rows if mayBeBlank is set, and else CSV without its header.
func isJSON(w *window, mayBeBlank bool) (bool, error) {
	kind := extension(w.name)
	named := kind == ".json" || kind == ".jsonl" || kind == ".ndjson"
	for {
		text := bytes.TrimLeft(w.unread(), jsonSpace)
		if c := columnarBySignature(nil, w.unread()); c != nil {
			return false, place{file: w.name}.invalid(
				"the file is %s, which only ingest reads, and not if it is compressed", c.format)
		}
		switch {
		case len(text) == 0:
		case named, text[0] == '{' && kind == "":
			return true, nil
		case text[0] != '{' && text[0] != '[':
			return false, nil
		default:
			if rest := bytes.TrimLeft(text[1:], jsonSpace); len(rest) > 0 {
				return strings.IndexByte(`"{}[]`, rest[0]) >= 0, nil
			}
		}
		switch err := w.more(); {
		case errors.Is(err, io.EOF), errors.Is(err, errWindowFull):
			return named || mayBeBlank, nil
		case err != nil:
			return false, err
		}
	}
}
