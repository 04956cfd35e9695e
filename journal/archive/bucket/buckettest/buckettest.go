// Package buckettest holds every kind of [bucket.Bucket] to one behaviour.
package buckettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/messages"
)

// Run tests the buckets that open gives. Each must be empty.
func Run(t *testing.T, open func(*testing.T) bucket.Bucket) {
	for _, c := range []struct {
		name string
		test func(tester)
	}{
		{"an object reads back whole or in part", tester.readsBack},
		{"a missing object is not found", tester.missing},
		{"a taken key refuses Create", tester.create},
		{"one of several creators wins", tester.race},
		{"a folder lists in order", tester.list},
		{"a cancelled request is unavailable", tester.cancelled},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := tester{T: t, b: open(t)}
			b.expect(bucket.Prepare(t.Context(), b.b), nil)
			c.test(b)
		})
	}
}

type tester struct {
	*testing.T
	b bucket.Bucket
}

func (t tester) expect(got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, and wanted %v", got, want)
	}
}

func (t tester) put(key string, data []byte) {
	t.Helper()
	t.expect(t.b.Put(t.Context(), key, bucket.Bytes(data)), nil)
}

func (t tester) holds(key string, offset, length int64, want []byte) {
	t.Helper()
	body, err := t.b.Get(t.Context(), key, offset, length)
	t.expect(err, nil)
	got, err := io.ReadAll(body)
	t.expect(errors.Join(err, body.Close()), nil)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s from %d has %d bytes %.20q, and not %d bytes %.20q", key, offset, len(got), got, len(want), want)
	}
}

func (t tester) keys(folder string) (keys []string) {
	t.Helper()
	for object, err := range t.b.List(t.Context(), folder) {
		t.expect(err, nil)
		keys = append(keys, object.Key)
	}
	return keys
}

func (t tester) readsBack() {
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	t.put("a/b/c", []byte("replaced"))
	body := bucket.Bytes(data)
	for range 2 { // a body can be sent again
		t.expect(t.b.Put(t.Context(), "a/b/c", body), nil)
	}
	t.holds("a/b/c", 0, bucket.ToEnd, data)
	t.holds("a/b/c", 0, 1, data[:1])
	t.holds("a/b/c", 1<<20, 70_000, data[1<<20:][:70_000])
	t.holds("a/b/c", 5, bucket.ToEnd, data[5:])
	t.holds("a/b/c", 3<<20-2, 10, data[3<<20-2:])
	object, err := t.b.Stat(t.Context(), "a/b/c")
	if err != nil || object.Key != "a/b/c" || object.Size != 3<<20 || object.Modified.IsZero() {
		t.Errorf("got %+v and %v", object, err)
	}
	if url := t.b.URL("a/b/c"); url != strings.TrimSuffix(t.b.URL(""), "/")+"/a/b/c" {
		t.Errorf("the object is at %s, and the bucket at %s", url, t.b.URL(""))
	}
	t.put("empty", nil)
	t.holds("empty", 0, bucket.ToEnd, nil)
}

func (t tester) missing() {
	t.put("a/gone", []byte("x"))
	for _, key := range []string{"a/gone", "never/was"} {
		t.expect(t.b.Delete(t.Context(), key), nil)
		_, err := bucket.Read(t.Context(), t.b, key)
		t.expect(err, messages.ErrNotFound)
		_, err = t.b.Stat(t.Context(), key)
		t.expect(err, messages.ErrNotFound)
	}
	if keys := append(t.keys("a/"), t.keys("never/")...); len(keys) > 0 {
		t.Errorf("listed %v", keys)
	}
}

func (t tester) create() {
	t.expect(t.b.Create(t.Context(), "log/1", bucket.Bytes([]byte("first"))), nil)
	t.expect(t.b.Create(t.Context(), "log/1", bucket.Bytes([]byte("second"))), messages.ErrExists)
	t.holds("log/1", 0, bucket.ToEnd, []byte("first"))
	t.expect(t.b.Delete(t.Context(), "log/1"), nil)
	t.expect(t.b.Create(t.Context(), "log/1", bucket.Bytes([]byte("third"))), nil)
	t.holds("log/1", 0, bucket.ToEnd, []byte("third"))
	t.expect(bucket.Prepare(t.Context(), t.b), nil)
}

func (t tester) race() {
	for round := range 2 { // SeaweedFS has each loser wait a second
		key, results := fmt.Sprint("log/", round), make([]error, 4)
		var creators sync.WaitGroup
		for i := range results {
			creators.Go(func() { results[i] = t.b.Create(t.Context(), key, bucket.Bytes([]byte{byte(i)})) })
		}
		creators.Wait()
		winner := slices.Index(results, nil)
		if winner < 0 || slices.Contains(results[winner+1:], nil) {
			t.Fatalf("the creators got %v", results)
		}
		t.holds(key, 0, bucket.ToEnd, []byte{byte(winner)})
	}
}

func (t tester) list() {
	for _, key := range []string{"log/03", "log/01", "logs/00", "log/02", "tables/7/data/x"} {
		t.put(key, []byte(key))
	}
	if keys := t.keys("log/"); !slices.Equal(keys, []string{"log/01", "log/02", "log/03"}) {
		t.Errorf("log/ has %v", keys)
	}
	if keys := t.keys("tables/"); !slices.Equal(keys, []string{"tables/7/data/x"}) {
		t.Errorf("tables/ has %v", keys)
	}
	if keys := t.keys(""); len(keys) != 6 { // with the probe
		t.Errorf("the bucket has %v", keys)
	}
	for object, err := range t.b.List(t.Context(), "log/") {
		if err != nil || object.Size != int64(len("log/01")) || object.Modified.IsZero() {
			t.Errorf("got %+v and %v", object, err)
		}
		break
	}
}

func (t tester) cancelled() {
	t.put("there", []byte("x"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := bucket.Read(ctx, t.b, "there")
	t.expect(err, messages.ErrUnavailable)
	t.expect(t.b.Create(ctx, "new", bucket.Bytes(nil)), messages.ErrUnavailable)
	err = nil
	for _, failure := range t.b.List(ctx, "") { // it must not look like an empty bucket
		err = failure
	}
	t.expect(err, messages.ErrUnavailable)
}
