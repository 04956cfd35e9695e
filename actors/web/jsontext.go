package web

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// This file finds what encoding/json would silently change or drop. Its functions take valid JSON.

// loneSurrogate returns the first escape that is half of a surrogate pair, which would be read as U+FFFD.
func loneSurrogate(text []byte) (escape string, found bool) {
	const width = len(`\u0000`)
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return "", false
		}
		text = text[at:]
		switch first := escapedRune(text); {
		case !utf16.IsSurrogate(first):
			text = text[len(`\n`):]
		case utf16.DecodeRune(first, escapedRune(text[width:])) == unicode.ReplacementChar:
			return string(text[:width]), true
		default:
			text = text[2*width:]
		}
	}
}

// escapedRune reads the \u escape at the start of text, or returns 0 if there is none.
func escapedRune(text []byte) rune {
	digits, ok := bytes.CutPrefix(text, []byte(`\u`))
	if !ok {
		return 0
	}
	n, _ := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(n)
}

// repeatedName returns a name that an object has twice, of which only the last would count.
// Case is ignored, as it is for both fields and SQL's parameters.
func repeatedName(object []byte) (name string, found bool) {
	seen := map[string]bool{}
	var s scanner
	depth, memberStart := 0, 0
	for i, c := range object {
		if s.inString(c) {
			continue
		}
		switch c {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		switch {
		case depth != 1:
		case c == '{', c == ',':
			memberStart = i + 1
		case c == ':':
			_ = json.Unmarshal(object[memberStart:i], &name)
			folded := strings.ToLower(strings.ToUpper(name))
			if seen[folded] {
				return name, true
			}
			seen[folded] = true
		}
	}
	return "", false
}
