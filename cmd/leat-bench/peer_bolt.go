package main

import (
	"encoding/binary"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// bareBolt stores a commit's rows as one value in a transaction of its own, with bbolt's fastest safe settings.
type bareBolt struct {
	db   *bbolt.DB
	next uint64
}

func (b *bench) bolt() *bareBolt {
	db := must(bbolt.Open(filepath.Join(b.tempDir(), "bare.db"), 0o600, &bbolt.Options{
		NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, InitialMmapSize: 1 << 30,
	}))
	b.cleanup(func() { _ = db.Close() })
	return &bareBolt{db: db}
}

func (*bareBolt) name() string { return "bbolt" }

func (l *bareBolt) append(_ int, rows []row) {
	value := make([]byte, 0, 72*len(rows))
	for i := range rows {
		value = rows[i].appendTo(value)
	}
	check(l.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte("log"))
		if err != nil {
			return err
		}
		bucket.FillPercent = 1
		l.next++
		return bucket.Put(binary.BigEndian.AppendUint64(nil, l.next), value)
	}))
}
