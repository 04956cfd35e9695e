// Package suggest finds the name that a misspelled one stands for.
// It is part of the engine, and is not offered to users.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work of one comparison. No name is longer.
const longest = 255

// Hint returns ` (did you mean "name"?)` to end a message with, or nothing if no name is close.
func Hint(given string, names []string) string {
	if name := Closest(given, names); name != "" {
		return fmt.Sprintf(" (did you mean %q?)", name)
	}
	return ""
}

// Closest returns the first of the names that are fewest edits from given, or else one that
// starts with it. It returns "" if none is close, or if given is among them, in any case.
func Closest(given string, names []string) string {
	if len(given) > longest {
		return ""
	}
	given = strings.ToLower(given)
	length := utf8.RuneCountInString(given)
	allowed := min(max(length/3, 1), 3, length-1)
	best := ""
	fewest := allowed + 2
	for _, name := range names {
		lower := strings.ToLower(name)
		count := fewest
		if lower == given {
			return ""
		}
		if length >= 3 && strings.HasPrefix(lower, given) {
			count = allowed + 1
		}
		if gap := utf8.RuneCountInString(lower) - length; -allowed <= gap && gap <= allowed {
			if n := edits(given, lower); n <= allowed {
				count = n
			}
		}
		if count < fewest {
			best = name
			fewest = count
		}
	}
	return best
}

// edits is the edit distance, except that two letters which have changed places count once.
func edits(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return distance
}
