// Package bucket is object storage, as an archive needs it: whole objects under keys, and a write that only one of
// several writers can win.
//
// A folder is built in. Package s3 adds the other kind, and the simulator has a third. Package buckettest holds all
// of them to one behaviour.
//
// It is part of the engine, and is not offered to users.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/leatdb/leat/messages"
)

// Bucket is the objects under one prefix. Any goroutine may call its methods, and each sees what the others have
// finished. A key is the archive's own, never a user's: ASCII, with a slash between its parts.
//
// Every error has a code. Only a missing object is not_found. Refused credentials are unauthorized, and all else that
// may pass is unavailable. After unavailable, a write or a deletion may or may not have happened, or may yet happen.
// A bucket does not try again by itself.
type Bucket interface {
	// Put stores an object durably, in place of any that has the key. Nobody sees a part of it.
	Put(ctx context.Context, key string, body *io.SectionReader) error
	// Create is Put, unless the key is taken. The error is then exists.
	Create(ctx context.Context, key string, body *io.SectionReader) error
	// Get reads an object from an offset that lies within it, or is 0. It stops at the end, or after length bytes
	// unless that is [ToEnd]. The caller must check the bytes for damage.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Stat describes an object.
	Stat(ctx context.Context, key string) (Object, error)
	// List yields the objects at any depth in a folder, which is "" or ends in a slash. Those that are directly in it
	// come in order of key. What an unfinished write has left may be among them, under a key of its own.
	List(ctx context.Context, folder string) iter.Seq2[Object, error]
	// Delete removes an object durably. One that is missing is no error.
	Delete(ctx context.Context, key string) error
	// URL returns where other programs find an object, or with "" the bucket itself.
	URL(key string) string
}

// ToEnd is the length that has [Bucket.Get] read the rest of an object.
const ToEnd = -1

// Object describes one.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time // by the service's clock
}

// Bytes returns the body of an object that is in memory.
func Bytes(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// Read returns a whole object.
func Read(ctx context.Context, b Bucket, key string) ([]byte, error) {
	body, err := b.Get(ctx, key, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot read %s: %w", b.URL(key), err)
	}
	return data, nil
}

// probeKey stays in the bucket, so that two probes at once cannot spoil each other.
const probeKey = "probe"

// Prepare readies a bucket for a writer. It refuses a service that ignores conditional writes, since nothing
// would then keep two writers apart.
func Prepare(ctx context.Context, b Bucket) error {
	if f, ok := b.(folder); ok {
		if err := f.make(); err != nil {
			return err
		}
	}
	for range 2 {
		err := b.Create(ctx, probeKey, Bytes([]byte("Leat tests conditional writes on this object.\n")))
		if errors.Is(err, messages.ErrExists) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return messages.ErrUnsupported.Errorf("the service at %s ignores conditional writes (If-None-Match), so it "+
		"could not keep a second writer out: use one that honours them", b.URL(""))
}
