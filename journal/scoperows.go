package journal

import (
	"slices"

	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/rows"
)

// Rows returns what picks the rows of a relation that the scope may read, and false if that is all of them.
func (sc *Scope) Rows(r *Relation) (only messages.Selection, limited bool) {
	if sc == nil {
		return only, false
	}
	g := sc.Grant(r.Generation())
	switch {
	case r.Generation() == catalog.StreamGeneration:
		return sc.rowsAbout(func(catalog.Grant) bool { return true }), true
	case r.Generation() == catalog.TimersGeneration: // a timer's row holds rows of any key
		return sc.rowsAbout(func(g catalog.Grant) bool { return g.Read && g.Keys == nil }), true
	case !g.Read:
		return messages.Selection{Filters: []messages.Filter{{Column: messages.SeqColumn, Operator: messages.In}}}, true
	}
	return messages.Selection{Keys: g.RoutingKeys()}, g.Keys != nil
}

// rowsAbout picks the rows of leat_catalog or of leat_timers that tell of the relations of some grants.
func (sc *Scope) rowsAbout(wanted func(catalog.Grant) bool) messages.Selection {
	filter := messages.Filter{Column: "generation", Operator: messages.In}
	for _, g := range sc.Grants {
		if wanted(g) {
			filter.Values = append(filter.Values, int64(g.Generation))
		}
	}
	return messages.Selection{Filters: []messages.Filter{filter}}
}

// Restrict returns a selection that picks what another does, among the rows that the scope may read. It refuses one
// that asks for a key which is not the scope's.
func (sc *Scope) Restrict(r *Relation, asked messages.Selection) (messages.Selection, error) {
	only, limited := sc.Rows(r)
	if !limited {
		return asked, nil
	}
	only.Filters = slices.Concat(asked.Filters, only.Filters)
	if len(asked.Keys) > 0 {
		only.Keys = asked.Keys
	}
	return only, sc.CheckKeys(r, asked.Keys...)
}

var (
	errOtherKey = messages.ErrUnauthorized.Errorf("the key is not one of this token's")
	errNoKey    = messages.ErrUnauthorized.Errorf("this token must give each row its key")
)

// CheckKeys returns nil if some routing keys of a relation are all the scope's.
func (sc *Scope) CheckKeys(r *Relation, asked ...messages.Key) error {
	own, err := sc.encodedKeys(r)
	if own == nil {
		return err
	}
	for _, key := range asked {
		encoded, err := r.EncodeKey(key)
		if err != nil {
			return err
		}
		if !own[encoded] {
			return errOtherKey
		}
	}
	return nil
}

// encodedKeys returns nil if the scope has every key of the relation.
func (sc *Scope) encodedKeys(r *Relation) (own map[string]bool, err error) {
	g := sc.Grant(r.Generation())
	if g.Keys == nil {
		return nil, nil
	}
	own = map[string]bool{}
	for _, key := range g.RoutingKeys() {
		encoded, err := r.EncodeKey(key)
		if err != nil {
			return nil, err
		}
		own[encoded] = true
	}
	return own, nil
}

// CheckWrite returns nil if the scope may make a write with an action, given rows that pass [Scope.CheckRows].
func (sc *Scope) CheckWrite(r *Relation, action messages.Action) error {
	g := sc.Grant(r.Generation())
	switch {
	case !g.Write:
		return messages.ErrUnauthorized.Errorf("this token may not write to %q", r.Name)
	case action != messages.InsertRows && !g.Read: // a refusal might quote the row that is there
		return sc.CheckRead(r)
	case g.Keys != nil && !keepsKeysApart(r):
		return messages.ErrUnauthorized.Errorf("a token with keys cannot write to %q, as its rows could meet those "+
			"of other keys: its primary key, identity and unique columns must each include its key", r.Name)
	}
	return nil
}

// keepsKeysApart reports whether a row can never replace, or be refused because of, one with another routing key.
func keepsKeysApart(r *Relation) bool {
	unique := [][]string{r.RowKey(), r.Identity}
	for _, x := range r.UniqueIndexes() {
		unique = append(unique, r.Version().Names(x.Columns))
	}
	for _, columns := range unique {
		lacks := func(name string) bool { return !slices.Contains(columns, name) }
		if len(columns) > 0 && slices.ContainsFunc(r.RoutingKey(), lacks) {
			return false
		}
	}
	return true
}

// CheckRows returns nil if each row of some batches gives one of the scope's routing keys. before is how many
// rows of the write come before them.
func (sc *Scope) CheckRows(r *Relation, before int, batches ...*messages.Batch) error {
	own, err := sc.encodedKeys(r)
	if own == nil {
		return err
	}
	names := r.RoutingKey()
	var key []byte
	for _, batch := range batches {
		encoder, err := keys.NewColumns(batch.Schema(), names)
		for i := range batch.Len() {
			lacks := func(name string) bool {
				column := batch.Schema().Index(name)
				return rows.IsAbsent(batch, i, column) || batch.Cell(i, column) == nil
			}
			if err != nil || slices.ContainsFunc(names, lacks) {
				return fault.Locate(errNoKey, before+i+1, "")
			}
			key = encoder.AppendRow(key[:0], batch, i)
			if !own[string(key)] {
				return fault.Locate(errOtherKey, before+i+1, "")
			}
		}
		before += batch.Len()
	}
	return nil
}
