package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/leatdb/leat/messages"
)

// Shared is what a shared subscription has yet to do among the changes that it has read. A key's changes are done in
// order, so one number stands for its whole backlog, and every change whose key has no lane is done.
type Shared struct {
	Lanes []Lane `json:"lanes,omitempty"` // in order of key
	// Open is how many changes the lanes stand for.
	Open uint64 `json:"open,omitempty"`
	// The rows of the parked stream after Retried, up to RetryThrough, are to be given out again.
	Retried      uint64 `json:"retried,omitempty"`
	RetryThrough uint64 `json:"retry_through,omitempty"`
}

// IsZero has an empty list of lanes stored as none is.
func (s Shared) IsZero() bool { return len(s.Lanes) == 0 && s.Open+s.Retried+s.RetryThrough == 0 }

// Lane is the changes of one key that are not done.
type Lane struct {
	// Key is the hash of the key or, where there is none, the sequence number of the lane's one change.
	Key  uint64 `json:"k"`
	Next uint64 `json:"n"` // its changes before this are done
	// Parked, if set, is the row of the parked stream that it is retrying before those.
	Parked   uint64 `json:"p,omitempty"`
	Attempts int    `json:"a,omitempty"` // that were begun at its first change
}

// Find returns where a key's lane is, or would be.
func (s Shared) Find(key uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Lanes, key, func(l Lane, key uint64) int { return cmp.Compare(l.Key, key) })
}

// Position returns the sequence number up to which a derived relation has handled all of its ith source.
func (p Progress) Position(i int) uint64 {
	position := p.Covered[i].Last
	if p.Shared.Open == 0 { // a lane may be stored for a moment after its last change is done
		return position
	}
	for _, lane := range p.Shared.Lanes {
		position = min(position, lane.Next-1)
	}
	return position
}

// IsShared reports whether the relation is a shared subscription.
func (e *Entry) IsShared() bool { return e.Derived != nil && e.Derived.Parked != 0 }

// ParkedChange is a row of a parked stream. The change is kept as JSON, so that it outlasts its relation's
// migrations and trims.
type ParkedChange struct {
	Seq      int64
	Op       string
	Row      json.RawMessage `leat:",type=JSON"` // NULL if it is too large
	Old      json.RawMessage `leat:",type=JSON"`
	Attempts int64
	Error    string
}

// ParkedRow returns the Row or the Old of a [ParkedChange] with the columns of a version.
func ParkedRow(object json.RawMessage, v *Version, limits messages.Limits) (*messages.Batch, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(object, &values); err != nil {
		return nil, err
	}
	maps.DeleteFunc(values, func(column string, _ json.RawMessage) bool { return v.Schema.Index(column) < 0 })
	var kept bytes.Buffer
	encoder := json.NewEncoder(&kept)
	encoder.SetEscapeHTML(false) // which would respell a JSON column
	if err := encoder.Encode(values); err != nil {
		return nil, err
	}
	return messages.Encode(v.Schema, limits, messages.JSON(kept.Bytes()))
}

var parkedDefinition = sync.OnceValue(func() messages.Definition {
	definition, err := messages.DefinitionOf[ParkedChange]("parked")
	if err != nil {
		panic(err)
	}
	definition.Kind = messages.Stream
	return definition
})

// ParkedDefinition returns that of a shared subscription's parked stream.
func ParkedDefinition(subscription string) messages.Definition {
	definition := parkedDefinition()
	definition.Name = subscription + "_parked"
	return definition
}

// TakesParked reports whether the relation is as a parked stream must be.
func (e *Entry) TakesParked() bool {
	same := func(a, b messages.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }
	takesWrites := !e.Retired && e.Owner == ""
	return e.Kind == messages.Stream && takesWrites && len(e.History) == 1 && len(e.RoutingKey()) == 0 &&
		slices.EqualFunc(e.Schema().Columns(), parkedDefinition().Columns, same)
}
