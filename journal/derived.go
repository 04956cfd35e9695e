package journal

import (
	"encoding/json"
	"slices"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// Derivation is what the catalog records of a view, a transform, an index or a named
// subscription. Each is a [Relation], with a generation and a name, though only a view has rows.
type Derivation struct {
	Sources []uint64 `json:"sources"`
	SQL     string   `json:"sql,omitempty"` // a transform without any has a function
	// Bound is the moment whose columns SQL's names and stars mean. Format 1 has none.
	Bound Moment `json:"bound,omitempty"`
	// Target is the relation that a transform writes, or the hidden table of a view's groups' states.
	Target uint64 `json:"target,omitempty"`
	// Columns are an index's, those that a transform's query gave at first, or those that its function takes.
	Columns []string `json:"columns,omitempty"`
	// Selection is a named subscription's. One that was made in format 1 has none until it is next held.
	Selection *StoredSelection `json:"selection,omitempty"`
}

// Progress is how far a derived relation has got. Its record is JSON, and is written in
// the transaction of the output that it stands for.
type Progress struct {
	Round   uint64  `json:"round,omitempty"`   // how many times a view's has been written
	Covered []Cover `json:"covered,omitempty"` // of each source; nil until it has taken in what existed
	Stalled string  `json:"stalled,omitempty"`
	Checked bool    `json:"checked,omitempty"` // see [Relation.Unchecked]
	// Unmatched is how far a named subscription has moved since its last acknowledged commit, over ones that need none.
	Unmatched uint64 `json:"unmatched,omitempty"`
}

// Cover is a state of a source.
type Cover struct {
	Last    uint64 `json:"last"`
	First   uint64 `json:"first,omitempty"` // of a stream, whose rows a trim changes
	Version int    `json:"version,omitempty"`
}

// Cover returns the relation's present state.
func (r *Relation) Cover() Cover {
	c := Cover{Last: r.head.Last, Version: r.Version().Number}
	if !r.HasRows() {
		c.First = r.First()
	}
	return c
}

// Progress returns that of a derived relation.
func (r *Relation) Progress() Progress { return r.progress }

// Covers reports whether a view or a transform has taken in all that its sources have in a view.
func (r *Relation) Covers(v *View) bool {
	if r.progress.Covered == nil && len(r.Derived.Sources) > 0 || r.Kind == messages.View && r.progress.Round == 0 {
		return false
	}
	for i, generation := range r.Derived.Sources {
		source, covered := v.Relation(generation), r.progress.Covered[i]
		if source != nil && (covered.Last < source.head.Last || r.Kind == messages.View && covered.Last == source.head.Last && covered != source.Cover()) {
			return false
		}
	}
	return true
}

// Output returns the generation that a view or a transform writes.
func (r *Relation) Output() uint64 {
	if r.Kind == messages.View {
		return r.generation
	}
	return r.Derived.Target
}

func (s *shape) maintained() bool { return s.Kind == messages.View || s.Kind == messages.Transform }

// rowless reports whether the relation is only a name in the catalog.
func (s *shape) rowless() bool { return s.Derived != nil && s.Kind != messages.View }

// Maintained returns the generations of the views and transforms, oldest first. The slice is shared.
func (v *View) Maintained() []uint64 { return v.maintained }

// Writers returns the views and transforms whose output a generation is.
func (v *View) Writers(generation uint64) (writers []uint64) {
	for _, m := range v.maintained {
		if v.Relation(m).Output() == generation {
			writers = append(writers, m)
		}
	}
	return writers
}

// Dependents returns the derived relations that follow a generation, or write to it.
func (v *View) Dependents(generation uint64) (dependents []*Relation) {
	for _, g := range v.derived {
		if r := v.Relation(g); slices.Contains(r.Derived.Sources, generation) || r.Kind == messages.Transform && r.Derived.Target == generation {
			dependents = append(dependents, r)
		}
	}
	return dependents
}

// feeds reports whether a change to one generation can lead to one of another.
func (v *View) feeds(from, to uint64) bool {
	return from == to || slices.ContainsFunc(v.maintained, func(m uint64) bool {
		r := v.Relation(m)
		return slices.Contains(r.Derived.Sources, from) && v.feeds(r.Output(), to)
	})
}

func (v *View) noteDerived(r *Relation) {
	if v.derived = append(slices.Clip(v.derived), r.generation); r.maintained() {
		v.maintained = append(slices.Clip(v.maintained), r.generation)
	}
}

// Describe returns what users are told of one of the view's relations, with all that is derived.
func (v *View) Describe(r *Relation) messages.Relation {
	described := r.Describe()
	if r.rowless() {
		described.Columns, described.Cursor = nil, ""
	}
	if r.Derived != nil {
		described.Derived = new(v.describeDerived(r))
	}
	for _, dependent := range v.Dependents(r.generation) {
		described.Dependents = append(described.Dependents, v.describeDerived(dependent))
	}
	return described
}

func (v *View) describeDerived(r *Relation) messages.Derived {
	d := messages.Derived{Name: r.Name, Kind: r.Kind, SQL: r.Derived.SQL, Stalled: r.progress.Stalled}
	if target := v.Relation(r.Derived.Target); r.Kind == messages.Transform && target != nil {
		d.Into = target.Name
	}
	for i, generation := range r.Derived.Sources {
		source := v.Relation(generation)
		if source == nil {
			continue
		}
		if r.Derived.Selection != nil {
			d.Selection = r.Derived.Selection.Describe(source)
		}
		position := source.First() - 1
		if r.progress.Covered != nil {
			position = r.progress.Covered[i].Last
		}
		if r.Kind == messages.Index {
			d.Columns, position = slices.Clone(r.Derived.Columns), source.head.Last-source.unindexed(r.generation)
		}
		if d.Sources, d.Lag = append(d.Sources, source.Name), d.Lag+source.head.Last-min(position, source.head.Last); i == 0 {
			d.Position = position
		}
	}
	return d
}

// Derive makes a derived relation. It is refused if a source is gone, or if it would make a cycle.
type Derive struct {
	// Definition has only a name and a kind, but for a view's.
	Definition messages.Definition
	Derivation Derivation
	Start      Progress
	// Checked are its sources and its target as they were when its columns were found in them.
	Checked []*Relation
}

var (
	placeholderColumns = []messages.Column{{Name: "none", Type: messages.Type{Kind: messages.KindBoolean}}}
	stateColumns       = []messages.Column{
		{Name: "key", Type: messages.Type{Kind: messages.KindBlob}, NotNull: true}, {Name: "state", Type: messages.Type{Kind: messages.KindBlob}, NotNull: true},
	}
)

// Check returns why the op would be refused in a view, but for its name.
func (op *Derive) Check(v *View) error {
	d := op.Derivation
	for _, generation := range d.Sources {
		if v.Relation(generation) == nil {
			return messages.ErrDropped.Errorf("a relation that %q would follow was dropped", op.Definition.Name)
		}
		if d.Target != 0 && v.feeds(d.Target, generation) {
			return messages.ErrInvalid.Errorf("the transform %q would make a cycle: what it writes would come back to it", op.Definition.Name)
		}
	}
	if d.Target != 0 && v.Relation(d.Target) == nil {
		return messages.ErrDropped.Errorf("the target of %q was dropped", op.Definition.Name)
	}
	for _, then := range op.Checked {
		if now := v.Relation(then.generation); now != nil && now.lostColumn(then) {
			return errOutdated
		}
	}
	if op.Definition.Kind == messages.Index {
		_, err := v.Relation(d.Sources[0]).indexColumns(d.Columns)
		return err
	}
	return nil
}

func (op *Derive) apply(t *transaction) (Result, error) {
	if refusal := op.Check(&t.view); refusal != nil {
		return Result{Refusal: refusal}, nil //nolint:nilerr // a refusal is an op's result, and an error stops the journal
	}
	definition, derivation := op.Definition, op.Derivation
	if definition.Kind != messages.View {
		definition.Columns = placeholderColumns
	} else {
		e := newEntry(messages.Definition{Name: definition.Name + " (state)", Kind: messages.Table, Columns: stateColumns, PrimaryKey: []string{"key"}}, t.nextMoment())
		e.Hidden = true
		states, err := t.add(e)
		if err != nil {
			return Result{}, err
		}
		derivation.Target = states.generation
	}
	e := newEntry(definition, t.nextMoment())
	e.Derived = &derivation
	r, err := t.add(e)
	if err != nil {
		return Result{}, err
	}
	t.view.noteDerived(r)
	t.setProgress(r, op.Start)
	if t.derivedChanged = true; r.Kind == messages.Index {
		if err := t.addIndex(r); err != nil {
			return Result{}, err
		}
	}
	return Result{Relation: r}, t.announce("create", r)
}

func (p Progress) encode() []byte {
	value, _ := json.Marshal(p) // it has no type that can fail
	return value
}

// setProgress changes a draft.
func (t *transaction) setProgress(r *Relation, p Progress) {
	r.progress = p
	t.put(disk.State, stateKey(progressRecord, r.generation), p.encode())
}

// changeProgress edits the progress of a derived relation, unless that is gone.
func (t *transaction) changeProgress(generation uint64, edit func(*Progress)) (Result, error) {
	if t.view.Relation(generation) == nil {
		return Result{Refusal: messages.ErrDropped.Errorf("it was dropped")}, nil
	}
	d, err := t.draft(generation)
	if err != nil {
		return Result{}, err
	}
	p := d.progress
	edit(&p)
	t.setProgress(d.Relation, p)
	return Result{Relation: d.Relation}, nil
}

// Advance stores a view's or a transform's progress. A view's is an op, with its commits, which
// is refused unless it follows the last. A transform's goes in the [Append] to its target.
type Advance struct {
	Generation uint64
	Progress   Progress
	Commits    []*Append
}

// ErrOvertaken refuses an advance that was worked out from progress that has since moved.
var ErrOvertaken = messages.ErrUnavailable.Errorf("the view has moved on")

func (op *Advance) apply(t *transaction) (Result, error) {
	if r := t.view.Relation(op.Generation); r == nil || r.Kind == messages.View && op.Progress.Round != r.progress.Round+1 {
		return Result{Refusal: ErrOvertaken}, nil
	}
	for _, commit := range op.Commits {
		if _, err := commit.apply(t); err != nil {
			return Result{}, err
		}
	}
	return t.changeProgress(op.Generation, func(p *Progress) { *p = op.Progress })
}

// Stall records why a view or a transform has stopped or, with no reason, that it may go on.
type Stall struct {
	Generation uint64
	Reason     string
}

func (op *Stall) apply(t *transaction) (Result, error) {
	t.derivedChanged = true
	return t.changeProgress(op.Generation, func(p *Progress) { p.Stalled = op.Reason })
}
