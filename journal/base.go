package journal

import (
	"cmp"
	"context"
	"slices"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// A base has a state's records as a disk would load them. Each is two byte strings: its bucket and key, then its value.

// Image returns the transaction that gives an empty disk the state. It has network clients' tickets, and leaves out
// the archive's setting, so that no store which is made from it writes there.
func (s *State) Image() func(disk.Tx) error { return s.imageWith() }

func (s *State) imageWith(more ...Record) func(disk.Tx) error {
	return func(tx disk.Tx) error {
		_, err := store(tx, s.counters, 0, slices.Concat(s.Records(), s.ticketRecords(), more))
		return err
	}
}

func (s *State) ticketRecords() (records []Record) {
	s.tickets.Scan(func(client uint64, tickets *clientTickets) bool {
		for index, page := range tickets.pages {
			if page != nil {
				records = append(records, Record{disk.State, ticketKey(client, index), page.encode(tickets.used)})
			}
		}
		return true
	})
	if s.ticketsExpired != 0 {
		records = append(records, s.expiryRecord())
	}
	return records
}

// blankTx is a transaction on an empty disk, which only notes what is put.
type blankTx struct{ records []Record }

func (*blankTx) Get(disk.Bucket, []byte) []byte   { return nil }
func (*blankTx) Delete(disk.Bucket, []byte) error { return nil }

func (tx *blankTx) Put(bucket disk.Bucket, key, value []byte) error {
	tx.records = append(tx.records, Record{bucket, key, value})
	return nil
}

// imageRecords returns those of [State.Image], as a disk would load them.
func (s *State) imageRecords(more ...Record) ([]Record, error) {
	var tx blankTx
	err := s.imageWith(more...)(&tx)
	slices.SortStableFunc(tx.records, func(a, b Record) int { return cmp.Compare(a.Bucket, b.Bucket) })
	return tx.records, err
}

// PutBase stores the state in an archive, as the one after a link.
func (s *State) PutBase(ctx context.Context, chain archive.Chain, of archive.Link, id uint64) error {
	parts, err := s.imageParts()
	if err != nil {
		return err
	}
	return chain.PutBase(ctx, of, id, s.ArchiveFiles(), parts)
}

func (s *State) imageParts(more ...Record) ([][]byte, error) {
	records, err := s.imageRecords(more...)
	parts := make([][]byte, 0, 2*len(records))
	for _, r := range records {
		parts = append(parts, append([]byte{byte(r.Bucket)}, r.Key...), r.Value)
	}
	return parts, err
}

// loadBase returns the state in a base, and the link that it is the state after.
func loadBase(ctx context.Context, chain archive.Chain, base archive.Base, files disk.Files) (point, error) {
	contents, err := chain.ReadBase(ctx, base)
	if err != nil {
		return point{}, err
	}
	state, err := loadParts(contents.Entries, extent.NewFileStore(files, 0), "a base in "+chain.URL())
	return point{state, contents.Link}, err
}

// loadParts returns the state that [State.imageParts] is of. what names them in an error.
func loadParts(parts [][]byte, files *extent.FileStore, what string) (*State, error) {
	l := newLoader(files)
	for record := range slices.Chunk(parts, 2) {
		if len(record) < 2 || len(record[0]) == 0 {
			l.damaged("a record is malformed")
		} else if err := l.record(disk.Bucket(record[0][0]), record[0][1:], record[1]); err != nil {
			return nil, err
		}
	}
	l.finish()
	if len(l.damage) > 0 {
		return nil, messages.ErrCorrupt.Errorf("%s is damaged: %s", what, l.damage[0].Problem)
	}
	return l.state, nil
}
