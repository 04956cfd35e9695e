package catalog

import (
	"sync"
	"time"

	"github.com/leatdb/leat/messages"
)

// TokensGeneration is that of the hidden table of scoped tokens. Like leat_timers, every store has it
// without creating it.
const TokensGeneration = TimersGeneration + 1

// Token is a row of that table.
type Token struct {
	Name    string `leat:",primary"`
	Hash    []byte `leat:",notnull"`
	Created time.Time
	Expires *time.Time
	Scope   TokenScope `leat:",type=JSON"`
}

// TokenScope is what a token may reach.
type TokenScope struct {
	Grants []Grant `json:"grants"`
}

// Grant is what a token may do with one relation.
type Grant struct {
	Generation uint64 `json:"generation"`
	Read       bool   `json:"read,omitempty"`
	Write      bool   `json:"write,omitempty"`
	// Keys, if there are some, are the only routing keys that it reaches, each value spelled as its column spells it.
	// KeyColumns are what those columns were called, since a view may be replaced by one with another key.
	Keys       [][]string `json:"keys,omitempty"`
	KeyColumns []string   `json:"key_columns,omitempty"`
}

// RoutingKeys returns Keys as a selection has them.
func (g *Grant) RoutingKeys() (keys []messages.Key) {
	for _, spelled := range g.Keys {
		key := make(messages.Key, len(spelled))
		for i, value := range spelled {
			key[i] = messages.Literal(value)
		}
		keys = append(keys, key)
	}
	return keys
}

// TokensEntry returns the entry that the table of tokens has until it is first trimmed.
var TokensEntry = sync.OnceValue(func() *Entry {
	definition, err := messages.DefinitionOf[Token]("leat_tokens")
	if err != nil {
		panic(err)
	}
	record := NewRecord(definition, 0)
	record.Hidden = true
	entry, err := NewEntry(TokensGeneration, record)
	if err != nil {
		panic(err)
	}
	return entry
})

// IsBuiltIn reports whether a generation is one that every store has without creating it.
func IsBuiltIn(generation uint64) bool {
	return generation == TimersGeneration || generation == TokensGeneration
}
