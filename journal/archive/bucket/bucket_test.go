package bucket_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/archive/bucket/buckettest"
	"github.com/leatdb/leat/messages"
)

func openAt(t *testing.T, dir string) bucket.Bucket {
	b, err := bucket.Open(bucket.Location("file", "", dir))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func newFolder(t *testing.T) bucket.Bucket {
	return openAt(t, filepath.Join(t.TempDir(), "my 100% #1"))
}

func TestAFolderIsABucket(t *testing.T) { buckettest.Run(t, newFolder) }

func TestAFolderThatHasGoneIsUnavailableAndNotEmpty(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "unmounted")
	b := openAt(t, dir)
	_, read := bucket.Read(t.Context(), b, "log/1")
	var listed error
	for _, err := range b.List(t.Context(), "log/") {
		listed = err
	}
	for _, err := range []error{read, listed, b.Put(t.Context(), "log/1", bucket.Bytes(nil))} {
		if !errors.Is(err, messages.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the write made the folder")
	}
}

type careless struct{ bucket.Bucket }

func (c careless) Create(ctx context.Context, key string, body *io.SectionReader) error {
	return c.Put(ctx, key, body)
}

func TestAServiceThatIgnoresConditionsIsRefused(t *testing.T) {
	if err := bucket.Prepare(t.Context(), careless{openAt(t, t.TempDir())}); !errors.Is(err, messages.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestLocations(t *testing.T) {
	for location, want := range map[string]string{
		"file:///a/b/":            "file:///a/b",
		"FILE://localhost/a//b":   "file:///a/b",
		"file:///my%20files/%23":  "file:///my files/%23",
		"file://relative/folder":  "three slashes",
		"/a/b":                    "invalid: an archive is at",
		"https://host/bucket":     "invalid: an archive is at",
		"s3://key:secret@b/p":     "must not have credentials",
		"s3://b/p?secret=1":       "with no ?",
		"s3://localhost:9000/b/p": "AWS_ENDPOINT_URL",
		"s3://b/p":                "unsupported: this program has no S3 client",
	} {
		b, err := bucket.Open(location)
		if err == nil && b.URL("") != want {
			t.Errorf("%s is at %s", location, b.URL(""))
		}
		if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s gave %v", location, err)
		}
	}
}
