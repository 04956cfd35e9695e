package jsonscan

import "bytes"

// nonFinite returns the word for a float that is not finite, if text starts as one does. RFC 8259 has no such
// words, but Python writes them.
func nonFinite(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte("N")):
		return "NaN"
	case bytes.HasPrefix(text, []byte("I")):
		return "Infinity"
	case bytes.HasPrefix(text, []byte("-I")):
		return "-Infinity"
	}
	return ""
}

// QuoteNonFinite makes strings of each NaN, Infinity and -Infinity in a value that [Measure] has accepted.
// It returns nil if there are none.
func QuoteNonFinite(value []byte) (quoted []byte) {
	if !bytes.ContainsAny(value, "NI") {
		return nil
	}
	copied := 0
	for i := range OutsideStrings(value) {
		if word := nonFinite(value[i:]); word != "" && i >= copied {
			quoted = append(quoted, value[copied:i]...)
			quoted = append(quoted, `"`+word+`"`...)
			copied = i + len(word)
		}
	}
	if quoted == nil {
		return nil
	}
	return append(quoted, value[copied:]...)
}
