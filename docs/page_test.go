// Package docs_test checks the manual against the product. It runs the SQL and shell blocks with the
// command, matches the Go blocks to examples that run, and follows the links. Start with page_test.go,
// which reads a page.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// root is the top of the checkout.
const root = ".."

// page is a Markdown file.
type page struct {
	path    string
	prose   string // all that is outside code
	anchors []string
	blocks  []block
}

// block is a fenced block of code.
type block struct {
	language string
	text     string
	line     int
	anchor   string // of the heading above it
	adjoins  bool   // it starts on the line after the previous block
}

var (
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	inlineCode  = regexp.MustCompile("`[^`]*`")
)

func readPage(t *testing.T, path string) page {
	t.Helper()
	p := page{path: path}
	var open *block
	anchor := ""
	lastFence := -1 // the line that ended the previous block
	for i, line := range strings.Split(read(t, path), "\n") {
		language, fence := strings.CutPrefix(line, "```")
		title := heading.FindStringSubmatch(line)
		switch {
		case fence && open == nil:
			open = &block{language: language, line: i + 1, anchor: anchor, adjoins: lastFence == i-1}
		case fence:
			p.blocks = append(p.blocks, *open)
			open = nil
			lastFence = i
		case open != nil:
			open.text += line + "\n"
		case title != nil:
			anchor = strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			p.anchors = append(p.anchors, anchor)
		default:
			p.prose += inlineCode.ReplaceAllString(line, "") + "\n"
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the block has no end", path, open.line)
	}
	return p
}

// manual returns the README and every page below docs.
func manual(t *testing.T) []page {
	t.Helper()
	pages := []page{readPage(t, filepath.Join(root, "README.md"))}
	for _, path := range filesIn(t, ".", ".md") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func filesIn(t *testing.T, dir, extension string) (paths []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if filepath.Ext(path) == extension {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// missing returns the first of some lines that has no match, in order, among others. In a
// line, … stands for anything.
func missing(lines, among []string) (line string, found bool) {
	for _, line := range lines {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
		at := slices.IndexFunc(among, pattern.MatchString)
		if at < 0 {
			return line, true
		}
		among = among[at+1:]
	}
	return "", false
}
