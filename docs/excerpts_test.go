package docs_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	comment = regexp.MustCompile(`(^|\s)//.*`)
	// The examples write x := must(f()) where the manual has x, err := f().
	checked = regexp.MustCompile(`^(\w+) := (?:must|or)\((.*)\)$`)
)

// codeLines returns the lines of some Go, without comments, spacing or blank lines.
func codeLines(source string) (lines []string) {
	for line := range strings.Lines(source) {
		line = strings.Join(strings.Fields(comment.ReplaceAllString(line, "")), " ")
		if line != "" {
			lines = append(lines, checked.ReplaceAllString(line, "$1, err := $2"))
		}
	}
	return lines
}

// A block may leave lines out, but those that it has must all be in one file, in order.
func TestGoBlocksAreExcerptsOfExamplesThatRun(t *testing.T) {
	var examples [][]string
	for _, path := range filesIn(t, root, ".go") {
		if strings.HasPrefix(filepath.Base(path), "example") || strings.Contains(filepath.ToSlash(path), "docs/examples/") {
			examples = append(examples, codeLines(read(t, path)))
		}
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.language == "go" && !slices.ContainsFunc(examples, func(example []string) bool {
				_, differs := missing(codeLines(b.text), example)
				return !differs
			}) {
				t.Errorf("%s:%d: no example*_test.go, and no file in docs/examples, has these lines:\n%s", p.path, b.line, b.text)
			}
		}
	}
}
