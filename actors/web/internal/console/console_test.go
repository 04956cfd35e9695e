package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func fetch(method, target string, header http.Header) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, target, nil)
	request.Header = header
	response := httptest.NewRecorder()
	Handler().ServeHTTP(response, request)
	return response
}

// references finds the files that a page links to and that a module imports.
var references = regexp.MustCompile(`(?:href|src)="([^"#]+)"|(?:from|import) '([^']+)';`)

func TestThePageLeadsToEveryFileByRelativeURLs(t *testing.T) {
	reached := map[string]bool{"/assets/index.html": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		response := fetch(http.MethodGet, queue[0], nil)
		header := response.Header()
		if response.Code != http.StatusOK || header.Get("Content-Type") == "" ||
			header.Get("Content-Security-Policy") != policy {
			t.Fatalf("%s: status %d, with %v", queue[0], response.Code, header)
		}
		for _, found := range references.FindAllStringSubmatch(response.Body.String(), -1) {
			reference := found[1] + found[2]
			if strings.HasPrefix(reference, "/") || strings.Contains(reference, ":") {
				t.Errorf("%s refers to %s, which is not relative", queue[0], reference)
			}
			if target := path.Join(path.Dir(queue[0]), reference); !reached[target] {
				reached[target], queue = true, append(queue, target)
			}
		}
	}
	err := fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !reached["/"+name] {
			t.Errorf("nothing refers to %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileIsSentAgainOnlyIfItHasChanged(t *testing.T) {
	tag := http.Header{"If-None-Match": {fetch(http.MethodGet, "/", nil).Header().Get("ETag")}}
	if code := fetch(http.MethodGet, "/", tag).Code; code != http.StatusNotModified {
		t.Errorf("with its own tag the status is %d", code)
	}
	if code := fetch(http.MethodGet, "/assets/js/main.js", tag).Code; code != http.StatusOK {
		t.Errorf("with the tag of another file the status is %d", code)
	}
}

func TestNothingButReadingAFileIsAllowed(t *testing.T) {
	for _, target := range []string{"/assets", "/assets/js/", "/console.go", "/assets/../console.go", "/nothing"} {
		if code := fetch(http.MethodGet, target, nil).Code; code != http.StatusNotFound {
			t.Errorf("%s: status %d", target, code)
		}
	}
	if code := fetch(http.MethodPost, "/", nil).Code; code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", code)
	}
}
