package s3_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/archive/bucket/buckettest"
	_ "github.com/leatdb/leat/journal/archive/s3"
	"github.com/leatdb/leat/journal/archive/s3/s3test"
	"github.com/leatdb/leat/messages"
)

func open(t *testing.T, location string) bucket.Bucket {
	b, err := bucket.Open(location)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestS3IsABucket(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket { return open(t, s3test.Location(t)+"/my files+é") })
}

func TestS3SaysWhatIsWrongWithABucketOrAKey(t *testing.T) {
	location := s3test.Location(t)
	_, err := bucket.Read(t.Context(), open(t, "s3://no-such-bucket"), "log/1")
	if !errors.Is(err, messages.ErrUnavailable) || !strings.Contains(err.Error(), "no bucket named") {
		t.Errorf("a missing bucket gave %v", err)
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
	if err := bucket.Prepare(t.Context(), open(t, location)); !errors.Is(err, messages.ErrUnauthorized) {
		t.Errorf("a wrong key gave %v", err)
	}
}

// signatures answers each request with the header that signed it.
func signatures(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
	fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("Authorization"))
}

func expectSigned(t *testing.T, key, region string) {
	t.Helper()
	got, err := bucket.Read(t.Context(), open(t, "s3://things//a/"), "k")
	for _, part := range []string{"/things/a/k ", "Credential=" + key + "/", "/" + region + "/s3/"} {
		if !strings.Contains(string(got), part) {
			t.Errorf("got %q and %v, which lacks %q", got, err, part)
		}
	}
}

func setFile(t *testing.T, variable, text string) {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(variable, name)
}

func TestAnEndpointWithNoSchemeTakesTLSAndChecksTheCertificate(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(signatures))
	defer server.Close()
	s3test.Point(t, strings.TrimPrefix(server.URL, "https://"))
	if _, err := bucket.Read(t.Context(), open(t, "s3://things"), "k"); !errors.Is(err, messages.ErrUnavailable) {
		t.Errorf("an unknown certificate gave %v", err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	setFile(t, "AWS_CA_BUNDLE", string(certificate))
	expectSigned(t, "leat-test-key", "us-east-1")
}

func TestAProfileGivesTheRegionAndTheKeys(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(signatures))
	defer server.Close()
	s3test.Point(t, server.URL)
	for _, name := range []string{"AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_PROFILE", "work")
	setFile(t, "AWS_CONFIG_FILE", "\uFEFF[default]\r\nregion = wrong\r\n[profile work]\r\nregion = eu-west-9\r\n")
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[work]\naws_access_key_id = filed\naws_secret_access_key = s\n")
	expectSigned(t, "filed", "eu-west-9")
}

func TestWithNoKeysItTakesTheMachinesRole(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(signatures))
	defer server.Close()
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/role") {
			fmt.Fprint(w, "role") // as the token, and as the list of roles
			return
		}
		fmt.Fprint(w, `{"Code": "Success", "AccessKeyId": "lent", "SecretAccessKey": "s",
			"Expiration": "2100-01-01T00:00:00Z"}`)
	}))
	defer metadata.Close()
	s3test.Point(t, server.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	expectSigned(t, "lent", "us-east-1")
}
