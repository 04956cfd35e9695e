package leat

import (
	"context"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/messages"
)

// reads is what a store and a snapshot both answer.
type reads struct {
	to       call.Sender
	snapshot uint64 // 0 for now
}

// Describe returns a relation's definition and position.
func (r reads) Describe(ctx context.Context, name string) (Relation, error) {
	return r.describe(ctx, messages.Target{Name: name})
}

func (r reads) describe(ctx context.Context, target messages.Target) (Relation, error) {
	request := &messages.Describe{Relation: target, Snapshot: r.snapshot}
	reply, err := blocking.Ask[messages.Described](ctx, r.to, request)
	return reply.Relation, err
}

// Files returns the paths of a relation's Parquet files, in order. The store replaces
// them as it merges, so ask a [Snapshot], and keep that open while you read them.
func (r reads) Files(ctx context.Context, name string) ([]string, error) {
	request := &messages.Describe{Relation: messages.Target{Name: name}, Snapshot: r.snapshot, Files: true}
	reply, err := blocking.Ask[messages.Described](ctx, r.to, request)
	return reply.Relation.Files, err
}

// Relations describes every relation, by name.
func (r reads) Relations(ctx context.Context) ([]Relation, error) {
	reply, err := blocking.Ask[messages.Listed](ctx, r.to, &messages.List{Snapshot: r.snapshot})
	return reply.Relations, err
}

// Scan reads a relation in sequence order, in bounded memory. It needs no SQL.
func (r reads) Scan(ctx context.Context, name string, options ...ScanOption) (*Rows, error) {
	return r.scan(ctx, messages.Target{Name: name}, options)
}

func (r reads) scan(ctx context.Context, target messages.Target, options []ScanOption) (*Rows, error) {
	request, err := readingOf(options)
	if err != nil {
		return nil, err
	}
	request.Relation, request.Snapshot = target, r.snapshot
	return openRows(ctx, r.to, request)
}

// Get returns the rows with one identity, oldest first: none is no error. match has a
// value for each identity column, or for _leat_id alone. A table's row goes by its primary key.
func (r reads) Get(ctx context.Context, name string, match Row) (*messages.Batch, error) {
	return r.get(ctx, messages.Target{Name: name}, match)
}

func (r reads) get(ctx context.Context, target messages.Target, match Row) (*messages.Batch, error) {
	return blocking.Get(ctx, r.to, &messages.Get{Relation: target, Snapshot: r.snapshot, Match: match})
}

// LastSeq returns the last sequence number of a routing key, or 0 if it was never written. In a stream
// that has only an identity, it is also 0 once the key's rows are trimmed.
// It is what [IfKeySeq] needs. Read it before the key's rows, or in the same snapshot.
func (r reads) LastSeq(ctx context.Context, name string, key ...any) (uint64, error) {
	return r.lastSeq(ctx, messages.Target{Name: name}, key)
}

func (r reads) lastSeq(ctx context.Context, target messages.Target, key []any) (uint64, error) {
	request := &messages.ReadLastSeq{Relation: target, Snapshot: r.snapshot, Key: keyOf(key...)}
	reply, err := blocking.Await[messages.LastSeq](ctx, r.to, request)
	return reply.Seq, err
}

// Query runs one SQL statement. Parameters are written ? or $1. Without cgo the error
// is [ErrUnsupported].
func (r reads) Query(ctx context.Context, sql string, params ...any) (*Rows, error) {
	return openRows(ctx, r.to, &messages.Query{SQL: sql, Params: params, Snapshot: r.snapshot})
}

// Snapshot is one moment of a store, for any number of reads. Close it: until then
// the store keeps all that it could read.
type Snapshot struct {
	reads
	pin    *blocking.Replies // the request that keeps the snapshot open
	moment time.Time
}

// Snapshot pins this moment. ctx bounds the call only.
func (db *DB) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	outlast := context.AfterFunc(ctx, cancel) // it may have to wait, for views or for a cluster
	pin := blocking.Begin(lasting, db.to, &messages.OpenSnapshot{})
	opened, err := blocking.As[messages.SnapshotOpened](pin.Next())
	if !outlast() {
		err = ctx.Err()
	}
	if err != nil {
		pin.Close()
		return nil, err
	}
	return &Snapshot{reads: reads{to: db.to, snapshot: opened.Snapshot}, pin: pin, moment: opened.Moment}, nil
}

// Moment returns the time of the last commit that the snapshot includes.
func (s *Snapshot) Moment() time.Time { return s.moment }

// Cursor returns where a relation ends in the snapshot. A subscription [After] it gets
// exactly what the snapshot lacks.
func (s *Snapshot) Cursor(ctx context.Context, name string) (Cursor, error) {
	relation, err := s.Describe(ctx, name)
	return relation.Cursor, err
}

// Close releases the snapshot. Reads that have begun run to their end. It may be called again.
func (s *Snapshot) Close() error {
	s.pin.Close()
	return nil
}
