package live

import (
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// GroupKey tells groups apart: it is their framed key cells, with equal values given the same bytes.
type GroupKey = plan.GroupKey

// group is the state of the rows that have one key.
type group struct {
	key     GroupKey
	rows    int64
	tallies []tally // one for each measure
	// If the key has floats or intervals, rows with different bytes can share a group, such as 0 and -0.
	// spellings are those that its rows have, in order, and the result shows the first.
	spellings []spelling
	touch     int // its position among the groups that the current commit has touched, from 1; otherwise 0
}

// spelling is one encoding of a key, and how many rows have it.
type spelling struct {
	cells string
	rows  int64
}

// groups is the state of a GROUP BY.
type groups struct {
	schema      *messages.Schema // the keys and then the aggregates
	keys        []int
	keyFields   []messages.Field
	spelledKeys bool
	measures    []measure
	aggregates  []boundAggregate

	byKey map[GroupKey]*group
	bytes int // about what they take

	// These describe the current row, which is the one that find was last given.
	cells   [][]byte
	spelled []byte // its key
	unified []byte // its key after [unify]
}

type boundAggregate struct {
	function Function
	measure  int // -1 for count(*)
}

func newGroups(input *messages.Schema, keys []string, aggregates []Aggregate, deletes bool) (g *groups, err error) {
	g = &groups{byKey: map[GroupKey]*group{}, cells: make([][]byte, input.Len())}
	g.keys, err = positions(input, keys...)
	if err != nil {
		return nil, err
	}
	var columns []messages.Column
	for _, at := range g.keys {
		key := input.Column(at)
		columns = append(columns, key)
		g.keyFields = append(g.keyFields, messages.Field{Type: key.Type})
		g.spelledKeys = g.spelledKeys || hasSpellings(key.Type)
	}
	for _, a := range aggregates {
		t, err := g.bind(input, a, deletes)
		if err != nil {
			return nil, err
		}
		columns = append(columns, messages.Column{Name: a.Name, Type: t})
	}
	g.schema, err = messages.NewSchema(columns...)
	return g, err
}

// bind adds an aggregate, and returns its type.
func (g *groups) bind(input *messages.Schema, a Aggregate, deletes bool) (messages.Type, error) {
	if a.Function == Count && a.Column == "" {
		g.aggregates = append(g.aggregates, boundAggregate{Count, -1})
		return messages.Type{Kind: messages.KindBigInt}, nil
	}
	at, err := positions(input, a.Column)
	if err != nil {
		return messages.Type{}, err
	}
	i := slices.IndexFunc(g.measures, func(m measure) bool { return m.column == at[0] })
	if i < 0 {
		i = len(g.measures)
		g.measures = append(g.measures, measure{name: a.Column, column: at[0], t: input.Column(at[0]).Type})
	}
	m := &g.measures[i]
	result, ok := a.Function.resultType(m.t)
	if !ok {
		return result, messages.ErrUnsupported.Errorf("%s of %s cannot be kept incrementally", a.Function, m.t)
	}
	switch a.Function {
	case Sum, Avg:
		total, _ := Sum.resultType(m.t)
		m.sumKind = total.Kind
	case Min, Max:
		m.extremes = true
		m.keepsAll = deletes
	}
	g.aggregates = append(g.aggregates, boundAggregate{a.Function, i})
	return result, nil
}

// find makes a row the current one, and returns its group.
func (g *groups) find(row []byte) *group {
	split(row, g.cells)
	g.spelled = g.spelled[:0]
	for _, column := range g.keys {
		g.spelled = codec.AppendCell(g.spelled, g.cells[column])
	}
	return g.currentGroup()
}

// currentGroup returns the group of the key in spelled, which it makes if there is none.
func (g *groups) currentGroup() *group {
	key := g.spelled
	if g.spelledKeys {
		g.unified = append(g.unified[:0], key...)
		key = g.unified
		unify(key, g.keyFields)
	}
	found := g.byKey[GroupKey(key)]
	if found == nil {
		found = &group{key: GroupKey(key), tallies: make([]tally, len(g.measures))}
		g.byKey[found.key] = found
		g.bytes += found.size()
	}
	return found
}

// size estimates the bytes that a group takes, apart from the values that min and max keep.
func (one *group) size() int { return len(one.key) + 128 + 144*len(one.tallies) }

// add counts the current row into its group, or out of it if sign is -1.
func (g *groups) add(to *group, sign int64) {
	g.count(to, sign)
	for i := range g.measures {
		m := &g.measures[i]
		g.bytes += m.add(&to.tallies[i], g.cells[m.column], sign)
	}
}

// count adds a number of rows to a group, all with the current row's spelling of the key.
func (g *groups) count(to *group, rows int64) {
	to.rows += rows
	if !g.spelledKeys {
		return
	}
	i := 0
	for i < len(to.spellings) && to.spellings[i].cells < string(g.spelled) {
		i++
	}
	if i == len(to.spellings) || to.spellings[i].cells != string(g.spelled) {
		to.spellings = slices.Insert(to.spellings, i, spelling{cells: string(g.spelled)})
	}
	to.spellings[i].rows += rows
	if to.spellings[i].rows == 0 {
		to.spellings = slices.Delete(to.spellings, i, i+1)
	}
}

// exists reports whether a group is in the result. Without keys, the one group always is.
func (g *groups) exists(one *group) bool { return one.rows > 0 || len(g.keys) == 0 }

func (g *groups) forget(one *group) {
	delete(g.byKey, one.key)
	g.bytes -= one.size()
}

// row returns a group's keys and aggregates, or nil if it does not exist.
func (g *groups) row(of *group) ([]byte, error) {
	if !g.exists(of) {
		return nil, nil
	}
	key := string(of.key)
	if g.spelledKeys {
		key = of.spellings[0].cells
	}
	row := append(make([]byte, 0, len(key)+17*len(g.aggregates)), key...)
	for _, a := range g.aggregates {
		if a.measure < 0 {
			row = codec.AppendCell(row, countCell(of.rows))
			continue
		}
		cell, err := g.measures[a.measure].value(a.function, &of.tallies[a.measure])
		if err != nil {
			return nil, err
		}
		row = codec.AppendCell(row, cell)
	}
	return row, nil
}

// partials returns the aggregates that merge takes, or nil if they would lose what a delete needs.
func (g *groups) partials(deletes bool) []Aggregate {
	all := []Aggregate{{Function: Count}}
	for _, m := range g.measures {
		if m.keepsAll || (deletes && m.sumKind == messages.KindDouble) {
			return nil
		}
		all = append(all, Aggregate{Function: Count, Column: m.name})
		if m.sumKind != 0 {
			all = append(all, Aggregate{Function: Sum, Column: m.name})
		}
		if m.extremes {
			all = append(all, Aggregate{Function: Min, Column: m.name}, Aggregate{Function: Max, Column: m.name})
		}
	}
	if deletes && g.spelledKeys {
		return nil
	}
	return all
}

// merge adds to a group a row that has its keys, and then the aggregates that partials lists.
func (g *groups) merge(row []byte) {
	rest := row
	next := func() (cell []byte) {
		cell, rest = codec.NextCell(rest)
		return cell
	}
	for range g.keys {
		next()
	}
	g.spelled = append(g.spelled[:0], row[:len(row)-len(rest)]...)
	to := g.currentGroup()
	g.count(to, int64(le.Uint64(next())))
	for i := range g.measures {
		m, t := &g.measures[i], &to.tallies[i]
		t.count += int64(le.Uint64(next()))
		if m.sumKind != 0 {
			total := next()
			if total != nil {
				t.sum.add(m.sumKind, total, 1)
			}
		}
		if m.extremes {
			least := next()
			greatest := next()
			if least != nil {
				g.bytes += m.addExtreme(t, least, 1) + m.addExtreme(t, greatest, 1)
			}
		}
	}
}
