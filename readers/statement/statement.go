package statement

import "github.com/leatdb/leat/messages"

// Statement is a [Query], [Explain], [Live], [ExplainLive], [ShowTables], [ShowCreate], [Describe],
// [DescribeQuery], [Insert], [Revise], [Erase], [CreateAs], [Define], [Alter] or [Control].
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
	Alias     string   // if it has one
	Columns   []string // nil for all of them, in order
	Defaults  bool     // the query is DEFAULT VALUES
	ByName    bool     // the query's column names stand for Columns
	OrIgnore  bool
	OrReplace bool
	Query     Query
	// Into is set if a WITH clause comes first. Query then starts there, and this is the part of it to leave out.
	Into Range
	Tail
}

// Revise is an UPDATE or, with no assignments, a DELETE. Its parts are text that is not yet checked.
type Revise struct {
	With  string // the clause that comes first, if any
	Table string
	Alias string // the table's name if it has no other
	Set   []Assignment
	From  string // the other tables, if any
	Where string // empty for every row
	// Truncates is set if it is written as TRUNCATE, which a stream takes too.
	Truncates bool
	Tail
}

// CreateAs makes a relation with the columns and the rows of a query.
type CreateAs struct {
	Definition messages.Definition // without columns
	Names      []string            // if any, those of the first columns
	IfAbsent   bool
	Query      Query
}

// Assignment gives a column the value of an expression.
type Assignment struct {
	Column, Value string
	Default       bool // the value is DEFAULT, for which Value has NULL
}

// Define is a CREATE or a DROP. Its request is as written, and not yet checked.
type Define struct{ Request messages.Request }

// Alter changes what has a name, if that is of the kind. An attribute table is a [messages.Table] here.
type Alter struct {
	Kind   messages.RelationKind
	Name   string
	Change messages.Alteration
	// IfExists has it do nothing if there is no such name.
	IfExists bool
}

func (Query) statement()    {}
func (Explain) statement()  {}
func (Insert) statement()   {}
func (Revise) statement()   {}
func (CreateAs) statement() {}
func (Define) statement()   {}
func (Alter) statement()    {}
