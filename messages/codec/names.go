package codec

import (
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages/fault"
)

// FoldName returns the form in which names are compared: ASCII letters in lower
// case, and every other byte as it is.
func FoldName(name string) string {
	for i := range len(name) {
		if c := name[i]; 'A' <= c && c <= 'Z' {
			folded := []byte(name)
			for j, c := range folded[i:] {
				if 'A' <= c && c <= 'Z' {
					folded[i+j] = c + 'a' - 'A'
				}
			}
			return string(folded)
		}
	}
	return name
}

// CheckName refuses a name that cannot be stored. what is its noun in the message.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fault.ErrInvalid.Errorf("a %s needs a name", what)
	case len(name) > MaxNameBytes:
		return fault.ErrTooLarge.Errorf("the %s name %.20q… has %d bytes, and the limit is %d",
			what, name, len(name), MaxNameBytes)
	case !utf8.ValidString(name):
		return fault.ErrInvalid.Errorf("the %s name %q is not valid UTF-8", what, name)
	case strings.ContainsRune(name, 0):
		return fault.ErrInvalid.Errorf("the %s name %q contains a NUL, which SQL cannot spell", what, name)
	}
	return nil
}

// QuoteName returns a name as a quoted SQL identifier.
func QuoteName(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// SameName reports whether two names are equal without ASCII case.
func SameName(a, b string) bool {
	return len(a) == len(b) && (a == b || FoldName(a) == FoldName(b))
}
