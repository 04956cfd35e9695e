package wire

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

func mapped[A, B any](from []A, convert func(A) B) []B {
	if len(from) == 0 {
		return nil
	}
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = convert(a)
	}
	return to
}

// text replaces invalid UTF-8, which a message may quote but a protobuf string cannot hold.
func text(message string) string { return strings.ToValidUTF8(message, "\uFFFD") }

func encodeTarget(t messages.Target) *Target { return &Target{Name: t.Name, Generation: t.Generation} }

func decodeTarget(t *Target) messages.Target {
	return messages.Target{Name: t.GetName(), Generation: t.GetGeneration()}
}

func encodeColumn(c messages.Column) *Column {
	return &Column{Name: c.Name, Type: encodeType(c.Type, 0), NotNull: c.NotNull, Default: c.Default}
}

// encodeType stops just past the depth that a store refuses, so that it ends even if a type contains itself.
func encodeType(t messages.Type, depth int) *Type {
	encoded := &Type{Kind: uint32(t.Kind), Precision: int64(t.Precision), Scale: int64(t.Scale), Size: int64(t.Size)}
	if depth <= messages.MaxNesting+1 {
		encoded.Fields = mapped(
			t.Fields,
			func(f messages.Field) *Column { return &Column{Name: f.Name, Type: encodeType(f.Type, depth+1)} },
		)
	}
	return encoded
}

func decodeColumn(c *Column) messages.Column {
	return messages.Column{
		Name: c.GetName(), Type: decodeType(c.GetType()), NotNull: c.GetNotNull(), Default: c.GetDefault(),
	}
}

func encodeConstraint(c messages.Constraint) *Constraint {
	return &Constraint{Name: c.Name, Unique: slices.Clone(c.Unique), Check: c.Check}
}

func decodeConstraint(c *Constraint) messages.Constraint {
	return messages.Constraint{Name: c.GetName(), Unique: c.GetUnique(), Check: c.GetCheck()}
}

func decodeType(t *Type) messages.Type {
	return messages.Type{
		Kind: messages.Kind(
			min(t.GetKind(), math.MaxUint8),
		),
		Precision: int(t.GetPrecision()),
		Scale:     int(t.GetScale()),
		Size:      int(t.GetSize()),
		Fields: mapped(t.GetFields(), func(c *Column) messages.Field {
			return messages.Field{Name: c.GetName(), Type: decodeType(c.GetType())}
		}),
	}
}

// EncodeColumns returns a schema's columns as they travel.
func EncodeColumns(schema *messages.Schema) *Columns {
	return &Columns{Columns: mapped(schema.Columns(), encodeColumn)}
}

// Schema returns the schema that has the columns.
func (x *Columns) Schema() (*messages.Schema, error) {
	return messages.NewSchema(mapped(x.GetColumns(), decodeColumn)...)
}

func encodeDefinition(d *messages.Definition) *Definition {
	if d == nil {
		return nil
	}
	return &Definition{
		Name:    d.Name,
		Kind:    string(d.Kind),
		Columns: mapped(d.Columns, encodeColumn),
		Key: slices.Clone(
			d.Key,
		),
		Identity:    slices.Clone(d.Identity),
		PrimaryKey:  slices.Clone(d.PrimaryKey),
		Axis:        d.Axis,
		Constraints: mapped(d.Constraints, encodeConstraint),
	}
}

func decodeDefinition(d *Definition) messages.Definition {
	return messages.Definition{
		Name: d.GetName(), Kind: messages.RelationKind(d.GetKind()), Columns: mapped(d.GetColumns(), decodeColumn),
		Key: d.GetKey(), Identity: d.GetIdentity(), PrimaryKey: d.GetPrimaryKey(), Axis: d.GetAxis(),
		Constraints: mapped(d.GetConstraints(), decodeConstraint),
	}
}

func optionalDefinition(d *Definition) *messages.Definition {
	if d == nil {
		return nil
	}
	return new(decodeDefinition(d))
}

func encodeRelation(r messages.Relation) *Relation {
	encoded := &Relation{
		Definition: encodeDefinition(
			&r.Definition,
		),
		Generation: r.Generation,
		Created:    encodeTime(r.Created),
		First:      r.First,
		Last:       r.Last,
		Cursor: string(
			r.Cursor,
		),
		Bytes:                r.Bytes,
		Segments:             int64(r.Segments),
		Retired:              r.Retired,
		Erased:               r.Erased,
		RetentionNanoseconds: int64(r.Retention),
		Owner:                string(r.Owner),
		RetentionBytes:       r.RetentionBytes,
		Iceberg:              []byte(r.Iceberg),
		Holds:                mapped(r.Holds, encodeHold),
		RemoteBytes:          r.RemoteBytes,
		Dependents: mapped(
			r.Dependents,
			encodeDerived,
		),
		Files: mapped(r.Files, func(path string) []byte { return []byte(path) }),
	}
	if r.Derived != nil {
		encoded.Derived = encodeDerived(*r.Derived)
	}
	return encoded
}

func decodeRelation(r *Relation) messages.Relation {
	decoded := messages.Relation{
		Definition: decodeDefinition(
			r.GetDefinition(),
		),
		Generation:     r.GetGeneration(),
		Created:        decodeTime(r.GetCreated()),
		First:          r.GetFirst(),
		Last:           r.GetLast(),
		Cursor:         messages.Cursor(r.GetCursor()),
		Bytes:          r.GetBytes(),
		Segments:       int(r.GetSegments()),
		Retired:        r.GetRetired(),
		Retention:      time.Duration(r.GetRetentionNanoseconds()),
		Owner:          messages.Owner(r.GetOwner()),
		RetentionBytes: r.GetRetentionBytes(),
		Iceberg:        string(r.GetIceberg()),
		Holds:          mapped(r.GetHolds(), decodeHold),
		RemoteBytes:    r.GetRemoteBytes(),
		Erased:         r.GetErased(),
		Dependents: mapped(
			r.GetDependents(),
			decodeDerived,
		),
		Files: mapped(r.GetFiles(), func(path []byte) string { return string(path) }),
	}
	if r.GetDerived() != nil {
		decoded.Derived = new(decodeDerived(r.Derived))
	}
	return decoded
}

func encodeDerived(d messages.Derived) *Derived {
	return &Derived{
		Name: d.Name, Kind: string(d.Kind), Sources: d.Sources, Sql: text(d.SQL), Into: d.Into, Columns: d.Columns,
		Position: d.Position, Lag: d.Lag, Stalled: text(d.Stalled), Selection: text(d.Selection),
		Options: encodeOptions(d.Options), Work: encodeWorkStatus(d.Work), Unique: d.Unique, KeepTrimmed: d.KeepTrimmed,
	}
}

func decodeDerived(d *Derived) messages.Derived {
	return messages.Derived{
		Name:      d.GetName(),
		Kind:      messages.RelationKind(d.GetKind()),
		Sources:   d.GetSources(),
		SQL:       d.GetSql(),
		Into:      d.GetInto(),
		Columns:   d.GetColumns(),
		Unique:    d.GetUnique(),
		Position:  d.GetPosition(),
		Lag:       d.GetLag(),
		Stalled:   d.GetStalled(),
		Selection: d.GetSelection(),
		Options:   decodeOptions(d.GetOptions()),
		Work:      decodeWorkStatus(d.GetWork()),

		KeepTrimmed: d.GetKeepTrimmed(),
	}
}

func encodeHold(h messages.Hold) *Hold {
	return &Hold{Kind: string(h.Kind), Name: text(h.Name), From: h.From, Overdue: h.Overdue}
}

func decodeHold(h *Hold) messages.Hold {
	return messages.Hold{
		Kind: messages.RelationKind(h.GetKind()), Name: h.GetName(), From: h.GetFrom(), Overdue: h.GetOverdue(),
	}
}
