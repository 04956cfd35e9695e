package bucket

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/leatdb/leat/messages"
)

// OpenS3 is set by package s3, so that a program which does not import that has no S3 client in it. prefix is
// "" or ends in a slash.
var OpenS3 func(name, prefix string) (Bucket, error)

const forms = "an archive is at s3://bucket/prefix or file:///folder"

// IsLocation reports whether some text is meant as an archive's location, and not as a path or a server's URL.
func IsLocation(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "s3" || scheme == "file")
}

// urlStart also matches a location that lacks a slash. A drive's letter is too short for it.
var urlStart = regexp.MustCompile(`^(?i)([a-z][a-z0-9]+://|(s3|file):/)`)

// CheckPath refuses a URL where a path is wanted, as that would make a local folder with a name such as "s3:".
func CheckPath(path string) error {
	if start := urlStart.FindString(path); start != "" { // the rest is not quoted, as it may have a secret
		return messages.ErrInvalid.Errorf("%s… is not a path on this machine; %s, and is written by "+
			"`leat archive URL` and read with --url", start, forms)
	}
	return nil
}

// Open returns the bucket at a location. It makes no request. Two spellings of one place give the same URL.
func Open(location string) (Bucket, error) {
	u, err := url.Parse(location)
	switch {
	case err != nil, !IsLocation(location): // the text is not quoted, as it may have a secret
		return nil, messages.ErrInvalid.Errorf(forms)
	case u.User != nil:
		return nil, messages.ErrInvalid.Errorf("an archive's location is stored, so it must not have credentials: " +
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case strings.ContainsAny(location, "?#"):
		return nil, messages.ErrInvalid.Errorf("%s, with no ? or # (in a name, write %%3F or %%23)", forms)
	case u.Scheme == "file":
		return openFolder(u)
	case u.Host == "" || u.Port() != "":
		return nil, messages.ErrInvalid.Errorf("%s; the service's address goes in AWS_ENDPOINT_URL", forms)
	case OpenS3 == nil:
		return nil, messages.ErrUnsupported.Errorf("this program has no S3 client: " +
			`import _ "github.com/leatdb/leat/journal/archive/s3"`)
	}
	prefix := strings.TrimPrefix(path.Clean("/"+u.Path)+"/", "/")
	return OpenS3(u.Host, strings.TrimPrefix(prefix, "/"))
}

func openFolder(u *url.URL) (Bucket, error) {
	if u.Host != "" && u.Host != "localhost" || u.Path == "" {
		return nil, messages.ErrInvalid.Errorf("%s: a folder takes three slashes and its whole path", forms)
	}
	dir := u.Path
	if filepath.VolumeName(dir[1:]) != "" { // as in file:///C:/folder
		dir = dir[1:]
	}
	return folder{filepath.Clean(filepath.FromSlash(dir))}, nil
}

// Location returns a URL that [Open] reads back as the same place. Other programs take a path as it is, so
// only what would be misread is escaped.
func Location(scheme, host, path string) string {
	return scheme + "://" + host + strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(path)
}
