package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var link = regexp.MustCompile(`\]\(([^)\s]+)\)`)

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	changelog := readPage(t, filepath.Join(root, "CHANGELOG.md"))
	for _, p := range append(manual(t), changelog) {
		for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := p.path
			if file != "" {
				target = filepath.Join(filepath.Dir(p.path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %s leads to no file", p.path, match[1])
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors, anchor) {
				t.Errorf("%s: %s leads to no heading", p.path, match[1])
			}
		}
	}
}

func TestTheReadmeAndTheIndexListEveryPage(t *testing.T) {
	readme := read(t, filepath.Join(root, "README.md"))
	index := read(t, "README.md")
	for _, path := range filesIn(t, ".", ".md") {
		name := filepath.ToSlash(path)
		if name != "README.md" && !strings.Contains(index, "]("+name+")") {
			t.Errorf("the index has no link to %s", name)
		}
		if !strings.HasPrefix(name, "examples/") && !strings.Contains(readme, "](docs/"+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}
