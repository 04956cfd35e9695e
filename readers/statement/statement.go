package statement

import "github.com/leatdb/leat/messages"

// Statement is a [Query], [Explain], [Live], [ExplainLive], [ShowTables], [Describe],
// [DescribeQuery], [Insert], [Revise], [Define], [Alter] or [Control].
type Statement interface{ statement() }

// Range is a part of the text that was parsed, as byte offsets.
type Range struct{ Start, End int }

// Query is text that starts as a query does. The rest of it is unchecked.
type Query struct{ Range }

// Explain asks how a query would be served.
type Explain struct{ Query Query }

// Insert writes the rows of a query, which may be a bare VALUES list.
type Insert struct {
	Relation  string
	Columns   []string // nil for all of them, in order
	ByName    bool     // the query's column names stand for Columns
	OrIgnore  bool
	OrReplace bool
	Query     Query
}

// Revise is an UPDATE or, with no assignments, a DELETE. Its parts are text that is not yet checked.
type Revise struct {
	Table string
	Alias string // the table's name if it has no other
	Set   []Assignment
	From  string // the other tables, if any
	Where string // empty for every row
}

// Assignment gives a column the value of an expression.
type Assignment struct{ Column, Value string }

// Define is a CREATE or a DROP. Its request is as written, and not yet checked.
type Define struct{ Request messages.Request }

// Alter changes what has a name, if that is of the kind. An attribute table is a [messages.Table] here.
type Alter struct {
	Kind   messages.RelationKind
	Name   string
	Change messages.Alteration
}

func (Query) statement()   {}
func (Explain) statement() {}
func (Insert) statement()  {}
func (Revise) statement()  {}
func (Define) statement()  {}
func (Alter) statement()   {}
