package s3

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

const (
	// patience is how long a request may go with no byte sent or received. Its whole time has no limit, since an
	// object may be large.
	patience = 20 * time.Second
	// rolePatience is short because on most machines nothing answers at the metadata address.
	rolePatience = 2 * time.Second
)

func open(name, prefix string) (bucket.Bucket, error) {
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, messages.ErrInvalid.Errorf("%q cannot name a bucket: %w", name, err)
	}
	settings, err := readSettings()
	if err != nil {
		return nil, err
	}
	endpoint, err := parseEndpoint(settings.endpoint)
	if err != nil {
		return nil, err
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, messages.ErrInvalid.Wrap(err)
	}
	transport.DialContext = dial
	if settings.authorities != nil && transport.TLSClientConfig != nil {
		transport.TLSClientConfig.RootCAs = settings.authorities
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentialChain(),
		Secure:     endpoint.Scheme == "https",
		Region:     settings.region,
		Transport:  transport,
		MaxRetries: 1, // a second try of a conditional write would take its own first for another writer's
	})
	if err != nil {
		return nil, messages.ErrInvalid.Errorf("the S3 endpoint cannot be used: %w", err)
	}
	return &prefixed{client: *client, name: name, prefix: prefix}, nil
}

// parseEndpoint takes TLS unless the text asks for plain HTTP.
func parseEndpoint(text string) (*url.URL, error) {
	if text = cmp.Or(text, "s3.amazonaws.com"); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, messages.ErrInvalid.Errorf("AWS_ENDPOINT_URL must be https://host[:port], or http:// for no TLS")
	}
	return u, nil
}

func credentialChain() *credentials.Credentials {
	chain := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	role := &credentials.IAM{Client: &http.Client{Timeout: patience}}
	delegated := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")) != ""
	if !delegated { // the role is then the machine's
		role.Endpoint = os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")
		role.Client = &http.Client{Timeout: rolePatience, Transport: &http.Transport{}} // with no proxy
	}
	if delegated || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		chain = append(chain, role)
	}
	return credentials.NewChainCredentials(chain)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

// impatient is a connection that fails once nothing has moved on it for [patience].
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience)) // if it is closed, the read says so
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Write(p)
}
