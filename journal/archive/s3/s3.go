// Package s3 lets a store keep its archive at s3://bucket/prefix. Import it for that effect alone:
//
//	import _ "github.com/leatdb/leat/journal/archive/s3"
//
// The endpoint, the region and the credentials come from the usual AWS variables, files and roles.
package s3

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

func init() { bucket.OpenS3 = open }

// prefixed is the objects of an S3 bucket that lie under a prefix.
type prefixed struct {
	client       minio.Core
	name, prefix string
}

func (p *prefixed) URL(key string) string {
	return bucket.Location("s3", p.name, strings.TrimSuffix("/"+p.prefix+key, "/"))
}

func (p *prefixed) Put(ctx context.Context, key string, body *io.SectionReader) error {
	return p.put(ctx, key, body, minio.PutObjectOptions{})
}

func (p *prefixed) Create(ctx context.Context, key string, body *io.SectionReader) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return p.put(ctx, key, body, options)
}

// put sends an object in one request, so that a crash leaves no parts to clear up. The service checks it
// by a CRC, which costs far less than signing the body.
func (p *prefixed) put(ctx context.Context, key string, body *io.SectionReader, options minio.PutObjectOptions) error {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.Copy(sum, io.NewSectionReader(body, 0, body.Size())); err != nil {
		return messages.ErrUnavailable.Wrap(err)
	}
	checksum := minio.NewChecksum(minio.ChecksumCRC32C, sum.Sum(nil))
	options.UserMetadata = map[string]string{checksum.Type.Key(): checksum.Encoded()}
	options.DisableContentSha256 = true
	whole := io.NewSectionReader(body, 0, body.Size())
	_, err := p.client.PutObject(ctx, p.name, p.prefix+key, whole, body.Size(), "", "", options)
	return p.failure(err, key)
}

func (p *prefixed) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if length != bucket.ToEnd {
		_ = options.SetRange(offset, offset+length-1) // it refuses only what the interface rules out
	} else if offset > 0 {
		_ = options.SetRange(offset, 0)
	}
	body, _, _, err := p.client.GetObject(ctx, p.name, p.prefix+key, options)
	return body, p.failure(err, key)
}

func (p *prefixed) Stat(ctx context.Context, key string) (bucket.Object, error) {
	info, err := p.client.StatObject(ctx, p.name, p.prefix+key, minio.StatObjectOptions{})
	return bucket.Object{Key: key, Size: info.Size, Modified: info.LastModified}, p.failure(err, key)
}

func (p *prefixed) List(ctx context.Context, folder string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		options := minio.ListObjectsOptions{Prefix: p.prefix + folder, Recursive: true}
		for info := range p.client.ListObjectsIter(ctx, p.name, options) {
			if strings.HasSuffix(info.Key, "/") { // some services list folders too
				continue
			}
			key := strings.TrimPrefix(info.Key, p.prefix)
			object := bucket.Object{Key: key, Size: info.Size, Modified: info.LastModified}
			if !yield(object, p.failure(info.Err, folder)) || info.Err != nil {
				return
			}
		}
		if err := ctx.Err(); err != nil { // the library ends a cancelled listing as it does a whole one
			yield(bucket.Object{}, p.failure(err, folder))
		}
	}
}

func (p *prefixed) Delete(ctx context.Context, key string) error {
	err := p.failure(p.client.RemoveObject(ctx, p.name, p.prefix+key, minio.RemoveObjectOptions{}), key)
	if errors.Is(err, messages.ErrNotFound) {
		return nil
	}
	return err
}

// failure gives an error its code.
func (p *prefixed) failure(err error, key string) error {
	if err == nil {
		return nil
	}
	switch reply := minio.ToErrorResponse(err); {
	case reply.Code == minio.NoSuchKey:
		return messages.ErrNotFound.Errorf("there is no %s", p.URL(key))
	case reply.Code == minio.NoSuchBucket:
		return messages.ErrUnavailable.Errorf("%s has no bucket named %q: create it, or set AWS_ENDPOINT_URL",
			p.client.EndpointURL(), p.name)
	case reply.StatusCode == http.StatusPreconditionFailed:
		return messages.ErrExists.Errorf("%s is there already", p.URL(key))
	case reply.StatusCode == http.StatusForbidden, reply.StatusCode == http.StatusUnauthorized:
		return messages.ErrUnauthorized.Errorf("%s refuses %s (%w): check the AWS credentials, and that they may "+
			"list, get, put and delete there", p.client.EndpointURL(), p.URL(key), err)
	case reply.StatusCode == http.StatusNotImplemented:
		return messages.ErrUnsupported.Errorf("%s cannot do what an archive needs: %w", p.client.EndpointURL(), err)
	}
	return messages.ErrUnavailable.Errorf("cannot reach %s: %w", p.URL(key), err)
}
