package wire_test

import (
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sent[M proto.Message](m M) M {
	arrived := m.ProtoReflect().New().Interface().(M)
	must(0, proto.Unmarshal(must(proto.Marshal(m)), arrived))
	return arrived
}

var (
	moment = time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)
	target = messages.Target{Name: "r", Generation: 3}
	column = messages.Column{
		Name:    "a",
		Type:    must(messages.ParseType("STRUCT(d DECIMAL(9,2), b BYTES(4)[])")),
		NotNull: true,
	}
	definition = messages.Definition{
		Name:       "r",
		Kind:       messages.Table,
		Columns:    []messages.Column{column},
		Key:        []string{"k"},
		Identity:   []string{"i"},
		PrimaryKey: []string{"p"},
		Axis:       "x",
	}
	receipt = messages.Receipt{First: 1, Last: 2, Time: moment, Cursor: "c", Skipped: 3, Duplicate: true}
	schema  = must(messages.NewSchema(messages.Column{Name: "n", Type: messages.Type{Kind: messages.KindBigInt}}))
)

func rows(text string) *messages.Batch {
	return must(messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(text))))
}

func TestEveryFieldOfARequestArrives(t *testing.T) {
	values := []any{
		nil,
		true,
		1,
		int32(2),
		int64(3),
		uint64(4),
		float32(5),
		6.0,
		"\xff",
		messages.Literal("l"),
		[]byte{},
		moment,
		[]any{"a"},
		[]string{},
		messages.Row{"r": 1},
	}
	terms := messages.Terms{
		IfSeq:        new(uint64),
		IfKeys:       []messages.KeySeq{{Key: values, Seq: 2}},
		Producer:     "p",
		Counter:      3,
		SkipExisting: true,
		Action:       messages.DeleteRows,
	}
	from := messages.Start{Beginning: true, Seq: 1, Time: moment, After: "c"}
	selection := messages.Selection{
		Keys:    []messages.Key{values},
		Filters: []messages.Filter{{Column: "a", Operator: messages.In, Values: values}},
	}
	requests := []messages.Request{
		&messages.Append{
			Relation: target,
			Terms:    terms,
		},
		&messages.Ingest{Relation: target, Create: &definition, Terms: terms},
		&messages.Create{
			Definition: definition,
			IfAbsent:   true,
		},
		&messages.Drop{Relation: target, IfExists: true, Kind: messages.View, Cascade: true},
		&messages.Describe{
			Relation: target,
			Snapshot: 9,
			Files:    true,
		},
		&messages.List{Snapshot: 9},
		&messages.ReadMark{Relation: target, Producer: "p"},
		&messages.ReadStatus{},
		&messages.ReadLastSeq{
			Relation: target,
			Snapshot: 9,
			Key:      values,
		},
		&messages.Get{Relation: target, Snapshot: 9, Match: messages.Row{"a": 1}},
		&messages.Subscribe{Relation: target, From: from, Selection: selection, Columns: []string{"a"}, Name: "n"},
		&messages.Scan{
			Relation:  target,
			Snapshot:  9,
			Columns:   []string{"a"},
			From:      from,
			Through:   4,
			Selection: selection,
		},
		&messages.Query{
			SQL:      "s",
			Params:   values,
			Snapshot: 9,
		},
		&messages.Live{SQL: "s", Params: values, After: "c"},
		&messages.OpenSnapshot{},
		&messages.Seal{
			Relation: target,
		},
		&messages.Backup{Dir: "\xff"},
		&messages.SetArchive{Archive: messages.Archive{URL: "\xff", Window: 1, Cache: -1}, TakeOver: true, Off: true},
		&messages.SyncArchive{},
		&messages.RemoveNode{Node: "n"},
		&messages.StepDown{Node: "n"},
		&messages.CreateView{
			Name: "n", SQL: "s", IfAbsent: true, OrReplace: true, KeepTrimmed: true, Plain: true,
			Columns: []string{"c"},
		},
		&messages.CreateTransform{
			Name: "n", Into: "i", IfAbsent: true, OrReplace: true, SQL: "s", Definition: &definition,
		},
		&messages.CreateIndex{
			Name:     "n",
			Relation: target,
			Columns:  []string{"a"},
			IfAbsent: true,
		},
		&messages.Ack{Subscription: "n", Cursor: "c", Through: true},
		&messages.Ack{Subscription: "n", Lease: "l"},
		&messages.CreateSubscription{
			Name: "n", Relation: target, IfAbsent: true, Amend: true,
			Options: messages.SubscriptionOptions{
				Shared: true, Start: messages.Start{Seq: 1}, AckWait: 2, MaxAttempts: 3, RetryAfter: 4,
				HoldsNoHistory: true,
			},
		},
		&messages.Work{Subscription: "n", Concurrency: 2, Columns: []string{"a"}, AnswersAll: true},
		&messages.Refuse{Subscription: "n", Lease: "l", Reason: "r"},
		&messages.Extend{Subscription: "n", Lease: "l"},
		&messages.Resign{Subscription: "n", Worker: "w"},
	}
	for _, change := range []messages.Alteration{
		messages.AddColumn{Column: column, IfAbsent: true},
		messages.DropColumn{Name: "a", IfExists: true},
		messages.MigrateTo{Definition: definition},
		messages.Retire{}, messages.Revive{}, messages.Trim{Force: true},
		messages.Retain{For: time.Hour, Bytes: 2}, messages.Resume{}, messages.ResetTo{}, messages.RetryParked{},
		messages.UseSnapshots{StateVersion: -1, StateShape: "s"},
	} {
		requests = append(requests, &messages.Alter{Relation: target, Change: change})
	}
	for _, request := range requests {
		x := sent(must(wire.EncodeRequest(request)))
		if got := must(x.Decode(x.Snapshot)); !reflect.DeepEqual(got, request) {
			t.Errorf("got %+v\nwant %+v", got, request)
		}
	}
}

func replies() []messages.Reply {
	derived := messages.Derived{
		Name:     "n",
		Kind:     messages.View,
		Sources:  []string{"s"},
		SQL:      "q",
		Into:     "i",
		Columns:  []string{"a"},
		Position: 1,
		Lag:      2,
		Stalled:  "why",
	}
	relation := messages.Relation{
		Definition: definition,
		Generation: 1,
		Created:    moment,
		First:      2,
		Last:       3,
		Cursor:     "c",
		Bytes:      4,
		Segments:   5,
		Retired:    true,
		Retention:  time.Hour,
		Holds:      []messages.Hold{{Kind: messages.EntityHolder, Name: "n", From: 1, Overdue: 2}},
		Derived:    &derived,
		Dependents: []messages.Derived{derived},
		Files:      []string{"f"},
	}
	return []messages.Reply{
		&messages.Failed{
			Err: &messages.Error{Code: messages.ErrConflict, Message: "m", Row: 1, Column: "a", Actual: 2},
		},
		&messages.Done{
			Receipt:   receipt,
			Cancelled: true,
		},
		&messages.Described{Relation: relation},
		&messages.Listed{Relations: []messages.Relation{relation}},
		&messages.Appended{
			Receipt: receipt,
		},
		&messages.Marked{Counter: 1, Receipt: receipt},
		&messages.Status{
			Ready:    true,
			Problems: []messages.Problem{{Kind: messages.ProblemStalled, Name: "v", Cause: "why", Cure: "how"}},
			Consumers: []messages.Consumer{{
				Name: "v", Kind: messages.View, Sources: []string{"s"}, Into: "t",
				LagChanges: 1, Lag: 2, Stalled: "why", Parked: 3,
			}},
			Metrics: []messages.Metric{{
				Name: "m", Labels: map[string]string{"name": "v"}, Value: 1.5,
				Count: 2, Buckets: []messages.Bucket{{UpTo: 0.5, Count: 1}},
			}},
			Cluster: &messages.ClusterStatus{
				Node: "a", Leader: "b", Term: 1, Elections: 2, Version: 3, Nodes: []messages.Node{{
					ID: "a", Address: "h:1", Role: messages.RoleLearner, Reachable: true,
					LagEntries: 1, Lag: 2, Version: 3, Erasing: true, Differs: true,
				}},
			},
		},
		&messages.Done{
			Receipt: messages.Receipt{Erased: 1, PendingNodes: "h:1,h:2"},
		},
		&messages.LastSeq{},
		&messages.BackedUp{Moment: moment},
		&messages.SnapshotOpened{Snapshot: 7, Moment: moment},
		&messages.Page{Rows: rows("")},
		&messages.Leased{Worker: "w", AckWait: time.Second, Jobs: []messages.Job{
			{Lease: "a", Attempt: 2, Change: messages.Commit{Schema: schema, Rows: rows(`{"n":1}`), First: 7, Last: 9}},
			{Lease: "b", Attempt: 1, Change: messages.Commit{Schema: schema, Rows: rows(`{"n":2}`), First: 3, Last: 3}},
		}},
		&messages.Delivery{Commits: []messages.Commit{
			{
				Marker: messages.SchemaMarker,
				Schema: schema,
				Key:    []string{"n"},
				Order:  []messages.Order{{Column: "n", Descending: true, NullsFirst: true}},

				PartialOrder: true,
			},
			{Schema: schema, Last: 2, Time: moment, Cursor: "a", Rows: rows(`{"n":1}{"n":2}`), First: 1},
			{Schema: schema, Last: 3, Time: moment, Cursor: "b", Rows: rows(`{"n":3}`), First: 3},
			{
				Schema: schema,
				Last:   9,
				More:   true,
				Rows:   rows(`{"n":4}{}`),
				Ops:    []messages.Op{messages.Delete, messages.Update},
				Old:    rows(`{"n":5}`),
				First:  5,
				Seqs:   []uint64{5, 7},
			},
			{Marker: messages.CaughtUp, Last: 9, Time: moment, Cursor: "c"},
		}},
	}
}

// spelled returns a reply with its batches and schemas as text.
func spelled(reply messages.Reply) (parts []any) {
	spell := func(b *messages.Batch) {
		for i := range b.Len() {
			parts = append(parts, string(b.AppendJSON(nil, i)))
		}
		parts = append(parts, b != nil && b.Schema().Equal(schema))
	}
	switch r := reply.(type) {
	case *messages.Page:
		spell(r.Rows)
	case *messages.Delivery:
		for _, c := range r.Commits {
			spell(c.Rows)
			spell(c.Old)
			for i := range c.Rows.Len() {
				parts = append(parts, c.Op(i).String(), c.Seq(i))
			}
			parts = append(parts, c.Schema != nil && c.Schema.Equal(schema))
			c.Rows = nil
			c.Old = nil
			c.Schema = nil
			parts = append(parts, c)
		}
	case *messages.Leased:
		parts = append(parts, r.Worker, r.AckWait)
		for _, job := range r.Jobs {
			change := spelled(&messages.Delivery{Commits: []messages.Commit{job.Change}})
			parts = append(parts, job.Lease, job.Attempt, change)
		}
	default:
		parts = append(parts, reply)
	}
	return parts
}

func packet(e *wire.Encoder, reply messages.Reply) *wire.Packet {
	return &wire.Packet{Id: 7, Body: &wire.Packet_Reply{Reply: e.Reply(reply)}}
}

func TestEveryFieldOfAReplyArrives(t *testing.T) {
	var e wire.Encoder
	var d wire.Decoder
	for _, reply := range replies() {
		if got, want := spelled(must(d.Reply(sent(packet(&e, reply))))), spelled(reply); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	}
}

func TestRowsKeepTheirSchemaThoughTheTableOverflows(t *testing.T) {
	var e wire.Encoder
	var d wire.Decoder
	for size := range 600 {
		other := must(
			messages.NewSchema(
				messages.Column{Name: "b", Type: messages.Type{Kind: messages.KindBytes, Size: size + 1}},
			),
		)
		for _, s := range []*messages.Schema{schema, other, other} {
			if got := must(d.Rows(sent(e.Rows(must(messages.NewBatch(s, nil)))))); !got.Schema().Equal(s) {
				t.Fatalf("got %v, want %v", got.Schema().Columns(), s.Columns())
			}
		}
	}
}

// FuzzReply sees that whatever decodes can be read to its end.
func FuzzReply(f *testing.F) {
	for _, reply := range replies() {
		f.Add(must(proto.Marshal(packet(new(wire.Encoder), reply))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := new(wire.Packet)
		if proto.Unmarshal(data, p) != nil {
			return
		}
		if reply, err := new(wire.Decoder).Reply(p); err == nil {
			again := packet(new(wire.Encoder), reply)
			again.Id = p.Id
			if got, want := spelled(must(new(wire.Decoder).Reply(again))), spelled(reply); len(got) != len(want) {
				t.Fatalf("got %+v\nwant %+v", got, want)
			}
		}
	})
}
