package disk

import (
	"bytes"
	"errors"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// part is a bbolt bucket that holds records of one [Bucket].
type part struct {
	name []byte
	of   Bucket
}

// parts is in the order of the records. The log's last few records, if they are small, are in a part
// of their own, called the log's end, which bbolt keeps inside the page that every transaction writes.
// So most small commits write that page alone, and not also a leaf of the log and the branches above it.
var parts = [...]part{
	Head:   {[]byte("head"), Head},
	State:  {[]byte("state"), State},
	Log:    {[]byte("log"), Log},
	logEnd: {[]byte("log-end"), Log},
}

const (
	// logEnd is the one part that may be absent.
	logEnd = len(Buckets)
	// inlineBytes is the largest bucket that bbolt keeps in its parent, with pages of 4 KiB.
	inlineBytes = 1 << 10

	// bbolt rewrites a leaf whole, and keeps up to four values in one however large
	// they are. A log value this large gets a bucket of its own, so it is written once.
	largeValue = 4 << 10
)

// largeKey is the key of a large value in its own bucket.
var largeKey = []byte("v")

// boltTx is the [Tx] on bbolt.
type boltTx struct {
	tx        *bbolt.Tx
	buckets   [len(Buckets)]*bbolt.Bucket
	endAbsent bool   // the log's end is known not to exist
	put       int    // bytes
	scrub     *scrub // is told of its changes

	// These are set by the first put to the log:
	highest []byte // no key of the log is above it
	room    int    // the bytes that are free in the log's end
}

func (t *boltTx) bucket(b Bucket) *bbolt.Bucket {
	if t.buckets[b] == nil {
		t.buckets[b] = t.tx.Bucket(parts[b].name)
		if b == Log {
			t.buckets[b].FillPercent = 1 // keys only rise, so a page need keep no room
		}
	}
	return t.buckets[b]
}

// end returns the log's end, or nil.
func (t *boltTx) end() *bbolt.Bucket {
	if t.endAbsent {
		return nil
	}
	end := t.tx.Bucket(parts[logEnd].name)
	t.endAbsent = end == nil
	return end
}

// endWith returns the log's end if that holds the key, or else nil.
func (t *boltTx) endWith(bucket Bucket, key []byte) *bbolt.Bucket {
	if bucket != Log {
		return nil
	}
	if end := t.end(); end != nil && end.Get(key) != nil {
		return end
	}
	return nil
}

// get returns a key's value, whether it is stored plainly or in a bucket of its own.
func get(b *bbolt.Bucket, key []byte) []byte {
	if value := b.Get(key); value != nil {
		return value
	}
	if own := b.Bucket(key); own != nil {
		return own.Get(largeKey)
	}
	return nil
}

// remove deletes a key's value, whether it is stored plainly or in a bucket of its own.
func remove(b *bbolt.Bucket, key []byte) error {
	if err := b.Delete(key); !errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return err
	}
	return b.DeleteBucket(key)
}

func (t *boltTx) Get(bucket Bucket, key []byte) []byte {
	if end := t.endWith(bucket, key); end != nil {
		return end.Get(key)
	}
	return get(t.bucket(bucket), key)
}

func (t *boltTx) Delete(bucket Bucket, key []byte) error {
	t.scrub.note(bucket, key, 0)
	if end := t.endWith(bucket, key); end != nil {
		if err := end.Delete(key); err != nil {
			return err
		}
	}
	return remove(t.bucket(bucket), key)
}

func (t *boltTx) Put(bucket Bucket, key, value []byte) error {
	size := elementSize + len(key) + len(value)
	t.put += size
	t.scrub.note(bucket, key, size)
	b := t.bucket(bucket)
	if bucket != Log {
		return b.Put(key, value)
	}
	if t.highest == nil {
		t.measureLog()
	}
	rises := bytes.Compare(key, t.highest) > 0 // true for every new run of rows
	if rises {
		t.highest = key
	}
	t.room -= size
	if rises && t.room >= 0 {
		end, err := t.tx.CreateBucketIfNotExists(parts[logEnd].name)
		if err != nil {
			return err
		}
		t.endAbsent = false
		return end.Put(key, value)
	}
	if err := t.emptyEnd(); err != nil {
		return err
	}
	if !rises {
		if err := remove(b, key); err != nil {
			return err
		}
	}
	if len(value) < largeValue {
		return b.Put(key, value)
	}
	own, err := b.CreateBucket(key)
	if err != nil {
		return err
	}
	return own.Put(largeKey, value)
}

// measureLog sets highest and room.
func (t *boltTx) measureLog() {
	// bbolt's Last never returns if the transaction has emptied a bucket of several pages.
	cursor := t.bucket(Log).Cursor()
	last, _ := cursor.First()
	if last != nil {
		last, _ = cursor.Last()
	}
	t.room = inlineBytes - pageHeader
	if end := t.end(); end != nil {
		_ = end.ForEach(func(key, value []byte) error {
			t.room -= elementSize + len(key) + len(value)
			if bytes.Compare(key, last) > 0 {
				last = key
			}
			return nil
		})
	}
	t.highest = append([]byte{}, last...)
}

// emptyEnd moves the log's end into the log, whose last leaf the transaction is about to write anyway.
func (t *boltTx) emptyEnd() error {
	t.room = -1
	end := t.end()
	if end == nil {
		return nil
	}
	if err := end.ForEach(t.bucket(Log).Put); err != nil {
		return err
	}
	return t.tx.DeleteBucket(parts[logEnd].name)
}
