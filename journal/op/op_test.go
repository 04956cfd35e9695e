package op

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op/internal/oppb"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// everyKind has each kind of operation, with no field left zero.
func everyKind() []Op {
	column := messages.Column{Name: "a", Type: messages.Type{Kind: messages.KindText}, NotNull: true}
	definition := messages.Definition{
		Name: "r", Kind: messages.Stream, Columns: []messages.Column{column}, Key: []string{"a"},
	}
	stamp, file := timeline.Stamp{Last: 3, Time: -4}, segment.Info{Name: "f", Rows: 5}
	segments := []extent.SegmentRecord{{File: file, VersionNumber: 1, First: 2, Start: stamp, End: stamp}}
	progress := catalog.Progress{Round: 1, Covered: []catalog.Cover{{Last: 2}}}
	commit := &Append{
		Generation: 1, First: 2, Skipped: 3, Claim: Claim{"p", 4, 5, 6, 7},
		Rows:    Rows{Version: 7, Data: []byte{2, 'x'}, Files: segments, Parted: true},
		Advance: &Advance{Generation: 8, Progress: progress},
	}
	return []Op{
		&BeginEpoch{ID: 1 << 63},
		commit,
		&Create{Definition: definition, Initial: commit},
		&Alter{1, catalog.Retired, []catalog.Column{{ID: 2, Column: column}},
			&catalog.ConstraintChange{Drop: []string{"c"}}, "new", true, time.Hour, "us", stamp, true,
			7, catalog.Recovery{StateVersion: 2, StateShape: "s", Disowned: true}, 9},
		&WidenView{1, []catalog.Column{{ID: 2, Column: column, Fill: []byte{}}}},
		&Drop{1, true},
		&Derive{definition, catalog.Derivation{Sources: []uint64{1}, SQL: "SELECT 1"}, progress, []VersionOf{{1, 2}}},
		&Redefine{1, definition, catalog.Derivation{Views: []uint64{2}}, []VersionOf{{1, 2}}, progress, commit, commit},
		&Advance{1, progress, []*Append{commit}},
		&Stall{1, "not UTF-8: \xff"},
		&Acknowledge{1, catalog.Place{Passed: 3, Acknowledged: 2}, 4},
		&Dispatch{1, 2, 3, []catalog.Lane{{Key: 1 << 63, Next: 4, Parked: 5, Attempts: 6}}, []uint64{7}, -8},
		&Declare{1, messages.SubscriptionOptions{Shared: true, AckWait: 2, MaxAttempts: 3, RetryAfter: 4}},
		&Reset{1, 2},
		&RetryParked{1},
		&SetSelection{1, catalog.Selection{Keys: [][]byte{{1}}}},
		&Replace{1, timeline.Span{From: 2, Through: 3}, []string{"old"}, 4, segments, segments, []string{"residue"}},
		&AddCheckpoint{1, stamp, extent.CheckpointRecord{Seq: 2, Files: segments}},
		&AddIndexFile{1, 2, "s", extent.IndexFile{Index: 3, File: file}},
		&Ticketed{commit, Ticket{1, 2, 3}},
		&ForgetTickets{1},
		&SetArchive{catalog.Archive{URL: "file:///a", Writer: 1 << 63, Window: 2, Cache: 3}},
		&RestartWindow{},
		&Erase{
			Parts: []Erasure{{Generation: 2, After: 90, Rows: timeline.NumbersOf(1, 70)}},
			Then:  []Op{&Stall{Generation: 3, Reason: "why"}},
		},
		&Purge{
			Generation: 2, Purged: 91, Wiped: 7,
			Residues: []extent.SegmentRecord{{First: 1}}, OldResidues: []string{"a"},
		},
	}
}

func encoded(t testing.TB, entry Entry) []byte {
	data, err := Encode(entry)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryFieldOfEveryOperationIsEncoded(t *testing.T) {
	for _, o := range everyKind() {
		for field, value := range reflect.ValueOf(o).Elem().Fields() {
			if value.IsZero() {
				t.Errorf("the test leaves %s of a %T zero", field.Name, o)
			}
		}
		want := Entry{Now: 77, Ops: []Op{o}}
		if got, err := Decode(encoded(t, want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v reads back as %+v, %v", o, got.Ops, err)
		}
	}
}

func TestAnEntryOfALaterVersionOrAnUnknownKindIsRefused(t *testing.T) {
	for code, entry := range map[messages.Code]*oppb.Entry{
		messages.ErrUnsupported: {Version: Version + 1},
		messages.ErrCorrupt:     {Version: Version, Ops: []*oppb.Op{{}}},
	} {
		data, _ := proto.Marshal(entry)
		if _, err := Decode(data); !errors.Is(err, code) {
			t.Errorf("%v: got %v, want %s", entry, err, code)
		}
	}
}

func FuzzEntry(f *testing.F) {
	for _, o := range everyKind() {
		f.Add(encoded(f, Entry{Ops: []Op{o}}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, err := Decode(data)
		if err != nil {
			return
		}
		first := encoded(t, entry)
		again, err := Decode(first)
		if err != nil || !bytes.Equal(encoded(t, again), first) {
			t.Errorf("%+v reads back as %+v, %v", entry, again, err)
		}
	})
}
