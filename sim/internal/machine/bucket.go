package machine

import (
	"bytes"
	"context"
	"io"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

// BucketURL is where every machine finds its [Objects].
const BucketURL = "s3://simulated"

// Objects is what a service of object storage holds. Several machines may share it. As a [bucket.Bucket] it answers
// at once, and never fails: that is for checks. A machine reaches it through [Machine.Bucket].
type Objects struct {
	mu   sync.Mutex
	kept btree.Map[string, []byte]
}

// Keys returns those in a folder, in order.
func (o *Objects) Keys(folder string) (keys []string) {
	for object := range o.listing(folder, "") {
		keys = append(keys, object.Key)
	}
	return keys
}

// Contents returns those of an object, or nil. They must not be changed.
func (o *Objects) Contents(key string) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	data, _ := o.kept.Get(key)
	return data
}

// listing yields those in a folder that come after a key, as they were when it was called.
func (o *Objects) listing(folder, after string) iter.Seq[bucket.Object] {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept := o.kept.Copy()
	return func(yield func(bucket.Object) bool) {
		kept.Ascend(max(folder, after), func(key string, data []byte) bool {
			return key == after || strings.HasPrefix(key, folder) && yield(describeObject(key, data))
		})
	}
}

// describeObject gives all objects one time, since a store must not rely on the service's clock.
func describeObject(key string, data []byte) bucket.Object {
	return bucket.Object{Key: key, Size: int64(len(data)), Modified: time.Unix(1, 0)}
}

func cancelled(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return messages.ErrUnavailable.Errorf("the request was cut short: %w", err)
	}
	return nil
}

func readBody(ctx context.Context, body *io.SectionReader) ([]byte, error) {
	data := make([]byte, body.Size())
	if _, err := io.ReadFull(io.NewSectionReader(body, 0, body.Size()), data); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot read the body: %w", err)
	}
	return data, cancelled(ctx)
}

func (o *Objects) store(key string, data []byte, replace bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, taken := o.kept.Get(key); taken && !replace {
		return messages.ErrExists.Errorf("%s exists", o.URL(key))
	}
	o.kept.Set(key, data)
	return nil
}

// Put implements [bucket.Bucket].
func (o *Objects) Put(ctx context.Context, key string, body *io.SectionReader) error {
	data, err := readBody(ctx, body)
	if err != nil {
		return err
	}
	return o.store(key, data, true)
}

// Create implements [bucket.Bucket].
func (o *Objects) Create(ctx context.Context, key string, body *io.SectionReader) error {
	data, err := readBody(ctx, body)
	if err != nil {
		return err
	}
	return o.store(key, data, false)
}

func (o *Objects) find(ctx context.Context, key string) ([]byte, error) {
	data := o.Contents(key)
	if err := cancelled(ctx); err != nil || data != nil {
		return data, err
	}
	return nil, messages.ErrNotFound.Errorf("there is no %s", o.URL(key))
}

// Get implements [bucket.Bucket].
func (o *Objects) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	data, err := o.find(ctx, key)
	if err != nil {
		return nil, err
	}
	if offset > 0 && offset >= int64(len(data)) {
		return nil, messages.ErrUnavailable.Errorf("%s has no byte %d", o.URL(key), offset)
	}
	data = data[offset:]
	if length != bucket.ToEnd {
		data = data[:min(length, int64(len(data)))]
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// Stat implements [bucket.Bucket].
func (o *Objects) Stat(ctx context.Context, key string) (bucket.Object, error) {
	data, err := o.find(ctx, key)
	return describeObject(key, data), err
}

// List implements [bucket.Bucket].
func (o *Objects) List(ctx context.Context, folder string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		if err := cancelled(ctx); err != nil {
			yield(bucket.Object{}, err)
			return
		}
		for object := range o.listing(folder, "") {
			if !yield(object, nil) {
				return
			}
		}
	}
}

// Delete implements [bucket.Bucket].
func (o *Objects) Delete(ctx context.Context, key string) error {
	if err := cancelled(ctx); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept.Delete(key)
	return nil
}

// URL implements [bucket.Bucket].
func (*Objects) URL(key string) string { return strings.TrimSuffix(BucketURL+"/"+key, "/") }
