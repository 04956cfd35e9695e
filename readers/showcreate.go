//go:build cgo

package readers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// shownStatement is a row of SHOW CREATE.
type shownStatement struct {
	SQL string `leat:"sql"`
}

// showCreate gives the statements that make a relation as it is now, but for its rows and its place.
func (e *engine) showCreate(ctx context.Context, s plan.Statement, show statement.ShowCreate) (plan.Source, error) {
	if err := cmp.Or(takesNoParameters(s), noteCatalogRead(s)); err != nil {
		return nil, err
	}
	r, err := s.State.Lookup(messages.Target{Name: show.Name})
	if err != nil {
		return nil, err
	}
	if r.IsSystem() {
		return nil, messages.ErrInvalid.Errorf("no statement creates %q: every store has it", r.Name)
	}
	if !s.State.ReadsSources(r) {
		return nil, messages.ErrUnauthorized.Errorf("%q is made from relations that this token may not read", r.Name)
	}
	if !isShownBy(r.Kind, show.Kind) {
		return nil, messages.ErrInvalid.Errorf("%q is %s, not %s", r.Name, withArticle(r.Kind), withArticle(show.Kind))
	}
	creation, err := e.creation(ctx, s, r)
	if err != nil {
		return nil, err
	}
	var rows []shownStatement
	for _, text := range append([]string{creation}, sequels(r)...) {
		rows = append(rows, shownStatement{text + ";"})
	}
	return resultOf(rows)
}

// isShownBy reports whether a kind may be named in SHOW CREATE for a relation of another, or of the same.
func isShownBy(kind, named messages.RelationKind) bool {
	switch named {
	case messages.Table: // tools ask this of all that information_schema.tables lists
		return kind != messages.Transform && kind != messages.Index && kind != messages.Subscription
	case messages.PlainView:
		return kind == messages.PlainView || kind == messages.View
	}
	return named == "" || named == kind
}

func (e *engine) creation(ctx context.Context, s plan.Statement, r *journal.Relation) (string, error) {
	if r.Derived == nil {
		return createRelation(r.Definition()), nil
	}
	switch r.Kind {
	case messages.Index:
		source := s.State.Relation(r.Derived.Sources[0])
		i := slices.IndexFunc(source.Indexes, func(x catalog.Index) bool { return x.Generation == r.Generation() })
		return createIndex(source, source.Indexes[i]), nil
	case messages.Subscription:
		return createSubscription(s.State, r)
	}
	return e.createFromQuery(ctx, s, r)
}

// sequels returns the statements that follow a relation's creation.
func sequels(r *journal.Relation) (statements []string) {
	for _, index := range r.Indexes {
		if !index.IsConstraint() {
			statements = append(statements, createIndex(r, index))
		}
	}
	alter := "ALTER " + named(r.Kind, r.Name)
	var limits string
	if r.Retention > 0 {
		limits += " " + interval(r.Retention)
	}
	if r.RetentionBytes > 0 {
		limits += fmt.Sprintf(" SIZE '%d bytes'", r.RetentionBytes)
	}
	if limits != "" {
		statements = append(statements, alter+" SET RETENTION"+limits)
	}
	if r.Retired {
		statements = append(statements, alter+" RETIRE")
	}
	return statements
}

func named(kind messages.RelationKind, name string) string {
	return strings.ToUpper(string(kind)) + " " + messages.QuoteName(name)
}

func nameList(names ...string) string {
	quotedNames := make([]string, len(names))
	for i, name := range names {
		quotedNames[i] = messages.QuoteName(name)
	}
	return "(" + strings.Join(quotedNames, ", ") + ")"
}

func createRelation(d messages.Definition) string {
	var elements []string
	for _, c := range d.Columns {
		element := messages.QuoteName(c.Name) + " " + c.Type.String()
		if c.NotNull {
			element += " NOT NULL"
		}
		if c.Default != "" {
			element += " DEFAULT " + statement.Embeddable(c.Default)
		}
		elements = append(elements, element)
	}
	if len(d.PrimaryKey) > 0 {
		elements = append(elements, "PRIMARY KEY "+nameList(d.PrimaryKey...))
	}
	for _, c := range d.Constraints {
		rule := "CHECK (" + statement.Embeddable(c.Check) + ")"
		if len(c.Unique) > 0 {
			rule = "UNIQUE " + nameList(c.Unique...)
		}
		elements = append(elements, "CONSTRAINT "+messages.QuoteName(c.Name)+" "+rule)
	}
	text := "CREATE " + named(d.Kind, d.Name) + " (" + strings.Join(elements, ", ") + ")"
	switch {
	case d.Kind == messages.AttributeTable:
		text += " ENTITY " + nameList(d.Key...)
	case len(d.Key) > 0:
		text += " KEY " + nameList(d.Key...)
	}
	if d.Axis != "" {
		text += " AXIS " + nameList(d.Axis)
	}
	if len(d.Identity) > 0 {
		text += " IDENTITY " + nameList(d.Identity...)
	}
	return text
}

func createIndex(on *journal.Relation, index catalog.Index) string {
	create := "CREATE "
	if index.Unique {
		create += "UNIQUE "
	}
	return create + named(messages.Index, index.Name) + " ON " + messages.QuoteName(on.Name) + " " +
		nameList(on.Version().Names(index.Columns)...)
}

// interval spells a time in the largest unit that divides it. It rounds up to a microsecond, the least in SQL.
func interval(d time.Duration) string {
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"DAYS", 24 * time.Hour}, {"HOURS", time.Hour}, {"MINUTES", time.Minute}, {"SECONDS", time.Second}} {
		if d%unit.length == 0 {
			return fmt.Sprintf("INTERVAL %d %s", int64(d/unit.length), unit.name)
		}
	}
	return fmt.Sprintf("INTERVAL %d MICROSECONDS", (d-1).Microseconds()+1)
}

func errNoStatement(r *journal.Relation, reason string) error {
	return messages.ErrUnsupported.Errorf("no statement makes the %s %q: %s", r.Kind, r.Name, reason)
}

func createSubscription(state *journal.State, r *journal.Relation) (string, error) {
	source := state.Relation(r.Derived.Sources[0])
	text := "CREATE " + named(r.Kind, r.Name) + " ON " + messages.QuoteName(source.Name)
	selection := cmp.Or(r.Derived.Selection, new(catalog.Selection))
	if len(selection.Keys) > 0 {
		return "", errNoStatement(r, "a program gave it keys, and SQL gives only conditions")
	}
	joint := " WHERE "
	for _, filter := range selection.Filters {
		column, cells := filter.In(source.Entry)
		if column.ID > 0 && source.Version().Position(column.ID) < 0 {
			return "", source.ErrLost(column.Name)
		}
		text += joint + condition(column.Column, filter.Operator, cells)
		joint = " AND "
	}
	if options := subscriptionOptions(r.Derived.Declared); len(options) > 0 {
		text += " WITH (" + strings.Join(options, ", ") + ")"
	}
	parsed, err := statement.Parse(text)
	if err != nil || checkConditions(state, parsed.(statement.Define).Request.(*messages.CreateSubscription)) != nil {
		return "", errNoStatement(r, "a program gave it a filter that a WHERE cannot have")
	}
	return text, nil
}

func condition(column messages.Column, operator messages.Operator, cells [][]byte) string {
	values := make([]string, len(cells))
	for i, cell := range cells {
		values[i] = column.Type.Format(cell)
		if comparesExactly(column.Type, messages.Literal(values[i])) {
			values[i] = quoted(values[i])
		}
	}
	operand := strings.Join(values, ", ")
	if operator == messages.In {
		operand = "(" + operand + ")"
	}
	return strings.TrimSpace(messages.QuoteName(column.Name) + " " + strings.ToUpper(string(operator)) + " " + operand)
}

func subscriptionOptions(o *messages.SubscriptionOptions) (options []string) {
	if o != nil && o.Shared {
		options = append(options, "shared = true")
	}
	if o == nil || o.HoldsNoHistory { // one that its first holder made holds none
		options = append(options, "holds_history = false")
	}
	if o == nil {
		return options
	}
	if o.AckWait > 0 {
		options = append(options, "ack_wait = "+quoted(o.AckWait.String()))
	}
	if o.MaxAttempts > 0 {
		options = append(options, fmt.Sprint("max_attempts = ", o.MaxAttempts))
	}
	if o.RetryAfter > 0 {
		options = append(options, "retry_after = "+quoted(o.RetryAfter.String()))
	}
	return options
}
