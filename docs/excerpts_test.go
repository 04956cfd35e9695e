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
	examples := readExamples(t)
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.language == "go" && !isExcerpt(codeLines(b.text), examples) {
				t.Errorf("%s:%d: no example*_test.go, and no file in docs/examples, has these lines:\n%s",
					p.path, b.line, b.text)
			}
		}
	}
}

// readExamples returns the lines of code of each example file in the checkout.
func readExamples(t *testing.T) (examples [][]string) {
	t.Helper()
	for _, path := range filesIn(t, root, ".go") {
		inExamples := strings.Contains(filepath.ToSlash(path), "docs/examples/")
		if inExamples || strings.HasPrefix(filepath.Base(path), "example") {
			examples = append(examples, codeLines(read(t, path)))
		}
	}
	return examples
}

func isExcerpt(lines []string, examples [][]string) bool {
	return slices.ContainsFunc(examples, func(example []string) bool {
		_, differs := missing(lines, example)
		return !differs
	})
}
