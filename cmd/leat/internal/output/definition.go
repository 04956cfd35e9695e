package output

import (
	"fmt"
	"strings"

	"github.com/leatdb/leat/messages"
)

// CreateStatement returns the SQL that creates a relation, on several lines, escaped for a terminal.
func CreateStatement(d messages.Definition) string {
	columns := make([]string, len(d.Columns))
	for i, c := range d.Columns {
		columns[i] = "  " + Escape(messages.QuoteName(c.Name)+" "+c.Type.String())
		if c.NotNull {
			columns[i] += " NOT NULL"
		}
		if c.Default != "" {
			columns[i] += " DEFAULT " + Escape(c.Default)
		}
	}
	clauses := clause("KEY", d.Key) + clause("IDENTITY", d.Identity)
	if d.Kind == messages.AttributeTable {
		clauses = clause("ENTITY", d.Key) + clause("AXIS", []string{d.Axis})
	}
	if len(d.PrimaryKey) > 0 {
		columns = append(columns, " "+clause("PRIMARY KEY", d.PrimaryKey))
	}
	for _, c := range d.Constraints {
		rule := clause("UNIQUE", c.Unique)
		if c.Check != "" {
			rule = " CHECK (" + Escape(c.Check) + ")"
		}
		columns = append(columns, "  CONSTRAINT "+Escape(messages.QuoteName(c.Name))+rule)
	}
	kind, name := strings.ToUpper(string(d.Kind)), Escape(messages.QuoteName(d.Name))
	return fmt.Sprintf("CREATE %s %s (\n%s\n)%s;\n", kind, name, strings.Join(columns, ",\n"), clauses)
}

// derivation returns the SQL that creates a derived relation, or a comment where there is none.
func derivation(d messages.Derived, columns []messages.Column) string {
	name, source := messages.QuoteName(d.Name), ""
	if len(d.Sources) > 0 { // a view may have none
		source = messages.QuoteName(d.Sources[0])
	}
	switch {
	case d.Unique:
		return "CREATE UNIQUE INDEX " + Escape(name) + " ON" + clause(Escape(source), d.Columns) + ";\n"
	case d.Kind == messages.Index:
		return "CREATE INDEX " + Escape(name) + " ON" + clause(Escape(source), d.Columns) + ";\n"
	case d.Work != nil:
		return Escape(fmt.Sprintf("-- shared subscription %s to %s, which parks changes in %s",
			name, source, messages.QuoteName(d.Into))) + "\n" +
			fmt.Sprintf("-- ack_wait %v, max_attempts %d, retry_after %v\n",
				d.Options.AckWait, d.Options.MaxAttempts, d.Options.RetryAfter)
	case d.Kind == messages.Subscription:
		return Escape(fmt.Sprintf("-- subscription %s to %s", name, source)) + "\n"
	case d.SQL == "":
		into := messages.QuoteName(d.Into)
		return Escape(fmt.Sprintf("-- transform %s, a Go function from %s into %s", name, source, into)) + "\n"
	case d.Kind == messages.Transform:
		name += " INTO " + messages.QuoteName(d.Into)
	case d.KeepTrimmed:
		name += " WITH (keep_trimmed = true)"
	case d.Kind == messages.PlainView: // which may have renamed its query's columns
		quoted := make([]string, len(columns))
		for i, c := range columns {
			quoted[i] = messages.QuoteName(c.Name)
		}
		name += " (" + strings.Join(quoted, ", ") + ")"
	}
	statement := fmt.Sprintf("CREATE %s %s AS", strings.ToUpper(string(d.Kind)), Escape(name))
	for line := range strings.Lines(d.SQL) {
		statement += "\n" + Escape(strings.TrimRight(line, "\r\n"))
	}
	return statement + ";\n"
}

func clause(keyword string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Escape(messages.QuoteName(name))
	}
	return " " + keyword + " (" + strings.Join(quoted, ", ") + ")"
}
