package disktest

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

func scrubKeepsRecords(t *testing.T, open Opener) {
	d, random, model := open(), rand.New(rand.NewPCG(1, 2)), map[record][]byte{}
	var highest uint32
	change := func(edits, largest int) {
		check(t, d.Update(func(tx disk.Tx) error {
			for range edits {
				highest++
				bucket, number := disk.Buckets[random.IntN(len(disk.Buckets))], highest
				if random.IntN(2) == 0 {
					number = random.Uint32N(highest)
				}
				key := binary.BigEndian.AppendUint32(nil, number)
				if random.IntN(4) == 0 {
					delete(model, recordOf(bucket, key))
					check(t, tx.Delete(bucket, key))
					continue
				}
				value := bytes.Repeat([]byte{byte(highest)}, 1+random.IntN(largest))
				model[recordOf(bucket, key)] = value
				check(t, tx.Put(bucket, key, value))
			}
			return nil
		}))
	}
	change(600, 10<<10)
	for round := range 6 {
		for done := false; !done; {
			change(10, []int{50, 10 << 10}[round%2])
			var err error
			done, err = d.Scrub()
			check(t, err)
		}
		change(3, 50)
		holds(t, d, model)
		_, err := d.Scrub() // which the close cuts short
		check(t, err)
		check(t, d.Close())
		d = open()
		holds(t, d, model)
	}
	check(t, d.Close())
}
