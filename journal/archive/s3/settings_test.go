package s3

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat/journal/archive/s3/s3test"
)

// It makes no request, since a misread file would send that to Amazon.
func TestTheConfigFileGivesTheEndpoint(t *testing.T) {
	s3test.Point(t, "")
	path := filepath.Join(t.TempDir(), "config")
	t.Setenv("AWS_CONFIG_FILE", path)
	for _, text := range []string{
		"[default]\nendpoint_url = http://127.0.0.1:1\ns3 =\n  addressing_style = path\n",
		"[default]\nservices = mine\nendpoint_url = other\n" +
			"[services mine]\ns3 =\n  endpoint_url = http://127.0.0.1:1\n",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readSettings(); got.endpoint != "http://127.0.0.1:1" {
			t.Errorf("%q gave %+v and %v", text, got, err)
		}
	}
}
