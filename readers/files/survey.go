package files

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
)

// survey gathers the columns of several files, in the order that they first appear.
type survey struct {
	relation messages.Definition // without its columns
	partial  bool                // it takes only the start of each text

	found  []*finding
	byName map[string]*finding // by folded name
	row    int64               // the row in progress, counted from 1 across the text files

	keyed []string         // the folded names of the identity and key columns
	gaps  map[string]place // for each of those, the first row without a value
}

// finding is one column.
type finding struct {
	profile
	name  string
	first place // where it was first seen
	// filledIn is the last row that gave the column a value.
	filledIn int64
	// declared is the type that Parquet and Arrow files give it, if any has it.
	declared *messages.Type
	// firstText shows the first value that only TEXT holds, and firstTextAt is where it is.
	firstText   string
	firstTextAt place
}

func newSurvey(relation messages.Definition) *survey {
	s := &survey{relation: relation, byName: map[string]*finding{}, row: 1, gaps: map[string]place{}}
	for _, name := range slices.Concat(relation.Identity, relation.PrimaryKey, relation.Key) {
		s.keyed = append(s.keyed, messages.FoldName(name))
	}
	return s
}

// column returns the column with this name, and adds it if it is new.
func (s *survey) column(name string, at place) (*finding, error) {
	folded := messages.FoldName(name)
	if f, ok := s.byName[folded]; ok {
		return f, nil
	}
	if len(s.found) == messages.MaxColumns {
		return nil, at.errorf(messages.ErrTooLarge, "there are more than the limit of %d columns", messages.MaxColumns)
	}
	if err := checkColumnName(name); err != nil {
		return nil, at.refuse(err)
	}
	f := &finding{name: name, first: at}
	s.found = append(s.found, f)
	s.byName[folded] = f
	return f, nil
}

// checkColumnName refuses a name that no relation can have.
func checkColumnName(name string) error {
	column := messages.Column{Name: name, Type: messages.Type{Kind: messages.KindText}}
	_, err := messages.Definition{Name: "file", Columns: []messages.Column{column}}.Checked()
	return err
}

// endRow finishes the row in progress.
func (s *survey) endRow(at place) {
	for _, name := range s.keyed {
		if f := s.byName[name]; f == nil || f.filledIn != s.row {
			if _, known := s.gaps[name]; !known {
				s.gaps[name] = at
			}
		}
	}
	s.row++
}

// sample takes the value that was last added to the profile.
func (f *finding) sample(at *place, value []byte) {
	if f.texts == 1 && f.firstText == "" {
		f.firstText, f.firstTextAt = shown(value), at.in(f.name)
	}
}

// remarks names each column that would have had another type but for some of its
// values. Those are often no data at all: a row of units, a total or an "n/a".
func (s *survey) remarks(columns []messages.Column) (remarks []string) {
	for i, f := range s.found {
		if f.declared == nil && f.texts > 0 && 2*f.texts <= f.values {
			remarks = append(remarks, fmt.Sprintf("%s: the column is %s because of %s; values that are text: %d of %d",
				f.firstTextAt, columns[i].Type, f.firstText, f.texts, f.values))
		}
	}
	return remarks
}

// declare notes the type that a file gives the column.
func (f *finding) declare(t messages.Type, at place) error {
	if f.declared != nil {
		wider, ok := widen(*f.declared, t)
		if !ok {
			return at.in(f.name).invalid("it is %s in one file and %s in another: "+
				"create the stream first, with the type that you want", t, *f.declared)
		}
		t = wider
	}
	f.declared = &t
	return nil
}

// widen returns the type that holds every value of two others, if it is one of them.
func widen(a, b messages.Type) (messages.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	return b, a.Equal(b) ||
		(a.Kind == messages.KindInteger && b.Kind == messages.KindBigInt) ||
		(a.Kind == messages.KindFloat && b.Kind == messages.KindDouble)
}

func (s *survey) unknown(name string) error {
	var names []string
	for _, f := range s.found {
		names = append(names, f.name)
	}
	return messages.ErrInvalid.Errorf("%q is not among the columns of the input%s", name, suggest.Hint(name, names))
}

// columns returns what was found, with TEXT for the columns named so.
func (s *survey) columns(asText []string) ([]messages.Column, error) {
	if len(s.found) == 0 {
		return nil, messages.ErrInvalid.Errorf("the input has no columns to create a stream from")
	}
	for _, name := range slices.Concat(asText, s.keyed) {
		if s.byName[messages.FoldName(name)] == nil {
			return nil, s.unknown(name)
		}
	}
	for _, name := range asText {
		f := s.byName[messages.FoldName(name)]
		f.forms = formText
		f.texts = 0
	}
	columns := make([]messages.Column, len(s.found))
	for i, f := range s.found {
		folded := messages.FoldName(f.name)
		if gap, ok := s.gaps[folded]; ok {
			return nil, gap.in(f.name).invalid("the value is missing, and an identity or key column cannot be NULL")
		}
		keyed := slices.Contains(s.keyed, folded)
		t := f.inferred(keyed)
		switch {
		case f.declared == nil:
		case f.forms == 0, f.declared.Kind == messages.KindText && f.forms&formNested == 0:
			t = *f.declared
		default:
			if err := f.declare(t, f.first); err != nil {
				return nil, err
			}
			t = *f.declared
		}
		columns[i] = messages.Column{Name: f.name, Type: t, NotNull: keyed}
	}
	return columns, nil
}
