package catalog

import (
	"encoding/binary"
	"encoding/json"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// StreamGeneration is that of leat_catalog, the read-only stream that every store has. Each change
// to the catalog is a commit to it, and so has a moment like any other.
const StreamGeneration = 1

// StreamDefinition returns that of leat_catalog.
func StreamDefinition() messages.Definition {
	column := func(name string, kind messages.Kind) messages.Column {
		return messages.Column{Name: name, Type: messages.Type{Kind: kind}, NotNull: true}
	}
	return messages.Definition{
		Name: "leat_catalog",
		Kind: messages.Stream,
		Columns: []messages.Column{
			column("name", messages.KindText),
			column("action", messages.KindText),
			column("kind", messages.KindText),
			column("generation", messages.KindBigInt),
			column("definition", messages.KindJSON),
			column("folded_name", messages.KindText),
		},
		Key: []string{"folded_name"}, // so that a subscriber hears of a name in any case
	}
}

// Action is what a row of leat_catalog says was done to a relation.
type Action string

// The actions. A trim has none.
const (
	Created Action = "create"
	Altered Action = "alter"
	Renamed Action = "rename"
	Retired Action = "retire"
	Revived Action = "revive"
	Dropped Action = "drop"
)

// StreamRows returns the encoded rows of leat_catalog that tell of an action on the relation. There is one, but for a
// renaming, which is told under the old name and then under the new.
func (e *Entry) StreamRows(action Action) (rows []byte) {
	described := e.Definition()
	if !e.HasColumns() {
		described.Columns = nil
	}
	definition, _ := json.Marshal(described) // it has no type that can fail
	generation := binary.LittleEndian.AppendUint64(nil, e.generation)
	names := []string{e.Name}
	if action == Renamed {
		names = []string{e.Former[len(e.Former)-1].Name, e.Name}
	}
	for _, name := range names {
		for _, cell := range [][]byte{
			[]byte(name), []byte(action), []byte(e.Kind), generation, definition, []byte(messages.FoldName(name)),
		} {
			rows = codec.AppendCell(rows, cell)
		}
	}
	return rows
}
