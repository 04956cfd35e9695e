package s3

import (
	"cmp"
	"crypto/x509"
	"os"
	"path/filepath"

	"gopkg.in/ini.v1"

	"github.com/leatdb/leat/messages"
)

// settings is what AWS's variables and its config file say, apart from credentials, which the client reads itself.
type settings struct {
	endpoint, region string
	authorities      *x509.CertPool // nil for the system's
}

func readSettings() (settings, error) {
	home, _ := os.UserHomeDir() // with none, there is no file
	path := cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
	if err != nil { // which would quote the line, and that may be a secret
		return settings{}, messages.ErrInvalid.Errorf("the AWS config file %q cannot be read, or is malformed", path)
	}
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	profile, err := file.GetSection("profile " + name)
	if err != nil {
		profile = file.Section(name)
	}
	s := settings{
		endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"),
			serviceEndpoint(file, profile), profile.Key("endpoint_url").String()),
		region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile.Key("region").String()),
	}
	if bundle := cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile.Key("ca_bundle").String()); bundle != "" {
		pem, err := os.ReadFile(bundle)
		if err != nil {
			return settings{}, messages.ErrInvalid.Errorf("cannot read the AWS CA bundle: %w", err)
		}
		if s.authorities = x509.NewCertPool(); !s.authorities.AppendCertsFromPEM(pem) {
			return settings{}, messages.ErrInvalid.Errorf("the AWS CA bundle %q has no PEM certificate", bundle)
		}
	}
	return s, nil
}

// serviceEndpoint returns the endpoint that a profile's services section gives S3, if it has one. To overlook
// that would send the store to Amazon.
func serviceEndpoint(file *ini.File, profile *ini.Section) string {
	services := file.Section("services " + profile.Key("services").String())
	for _, line := range services.Key("s3").NestedValues() {
		if nested, err := ini.Load([]byte(line)); err == nil && nested.Section("").HasKey("endpoint_url") {
			return nested.Section("").Key("endpoint_url").String()
		}
	}
	return ""
}
