package catalog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/leatdb/leat/messages"
)

func text(name string) messages.Column {
	return messages.Column{Name: name, Type: messages.Type{Kind: messages.KindText}}
}

func TestAColumnsIdIsNeverReused(t *testing.T) {
	entry := Constant(nil, text("a"), text("b"))
	migrate := func(columns []Column, err error) {
		t.Helper()
		if err == nil {
			entry, err = entry.Migrated(VersionRecord{Columns: columns})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	entry.Name = "r"
	first := entry.Version()
	migrate(entry.DropColumn(messages.DropColumn{Name: "B"}))
	migrate(entry.AddColumn(messages.AddColumn{Column: text("b")}))
	if ids := entry.Version().IDs; !slices.Equal(ids, []ColumnID{1, 3}) {
		t.Errorf("the ids are %v", ids)
	}
	if position := first.Position(entry.Version().IDs[1]); position != -1 {
		t.Errorf("the new column is at %d in the rows from before the drop", position)
	}
	if c, err := entry.AsOf(0).Column("b"); err != nil || c.ID != 2 {
		t.Errorf("as of the first version the name means %+v, %v", c, err)
	}
}

func TestADigestIgnoresColumnsThatAreNull(t *testing.T) {
	digest := func(row []byte, columns ...messages.Column) uint64 {
		v := Constant(nil, columns...).Version()
		return v.Digest(0, TrustedBatch(v.Schema, row))
	}
	narrow := digest([]byte{2, 'x'}, text("a"))
	if digest([]byte{2, 'x', 0}, text("a"), text("b")) != narrow {
		t.Error("a column that is NULL changes the digest")
	}
	if digest([]byte{0, 2, 'x'}, text("a"), text("b")) == narrow {
		t.Error("a value in another column has the same digest")
	}
}

func FuzzRecord(f *testing.F) {
	for _, record := range []Record{NewRecord(StreamDefinition(), 1), GroupsRecord("v", 2)} {
		f.Add(record.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(2, data)
		if err != nil {
			return
		}
		if again, err := Decode(2, first.Encode()); err != nil || !bytes.Equal(again.Encode(), first.Encode()) {
			t.Errorf("%s does not read back: %v", first.Encode(), err)
		}
	})
}
