// Package s3test gives tests an S3 service on loopback, and keeps their clients from every other host.
package s3test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// endpointVariable is set by `make test-archive`, whose server has the bucket and the keys below.
const endpointVariable = "LEAT_TEST_S3"

const bucketName, accessKey, secretKey = "leat-test", "leat-test-key", "leat-test-secret"

// Location returns an empty prefix on the service that `make test-archive` has started. Without one it skips the
// test. It sets the process's environment, so the test cannot be parallel.
func Location(t testing.TB) string {
	endpoint := os.Getenv(endpointVariable)
	if endpoint == "" {
		t.Skip("it needs an S3 service: run `make test-archive`")
	}
	Point(t, endpoint)
	return "s3://" + bucketName + "/" + strings.ToLower(rand.Text())
}

// Point replaces all of AWS's variables with keys, an endpoint, and a metadata address that fails the test.
func Point(t testing.TB, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the client asked the metadata address for %s", r.URL)
		http.NotFound(w, r)
	}))
	t.Cleanup(metadata.Close)
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_CONFIG_FILE", absent)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", absent)
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
}
