package schema

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

type arrowSchemaKey struct{}

// Arrow returns the schema that batches have in Arrow. A repeated name takes a suffix: a, a_1.
func (s *Schema) Arrow() *arrow.Schema {
	if cached, ok := s.layout.Cache.Load(arrowSchemaKey{}); ok {
		return cached.(*arrow.Schema)
	}
	fields := make([]arrow.Field, len(s.layout.Columns))
	for i, name := range s.layout.Labels().Names {
		c := &s.layout.Columns[i]
		fields[i] = arrow.Field{Name: name, Type: codec.ArrowType(&c.Type), Nullable: !c.NotNull}
	}
	result := arrow.NewSchema(fields, nil)
	s.layout.Cache.Store(arrowSchemaKey{}, result)
	return result
}

// ArrowColumns returns the columns that hold an Arrow schema's fields. It refuses,
// by name, a field that no column holds.
func ArrowColumns(result *arrow.Schema) ([]Column, error) {
	if result == nil {
		return nil, fault.ErrInvalid.Errorf("the Arrow schema is nil")
	}
	columns := make([]Column, result.NumFields())
	for i, f := range result.Fields() {
		t, err := codec.TypeOfArrow(f.Type)
		if err != nil {
			return nil, fault.Locate(err, 0, f.Name)
		}
		columns[i] = Column{Name: f.Name, Type: t, NotNull: !f.Nullable && f.Type.ID() != arrow.NULL}
	}
	return columns, nil
}
