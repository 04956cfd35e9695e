package statement

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

func (p *parser) alter() Alter {
	p.refuseObject()
	if p.is("VIEW", "INDEX") {
		p.unsupported("ALTER " + p.keyword())
	}
	kind := p.kind(messages.Stream, messages.Table, messages.AttributeTable, messages.View, messages.Transform,
		messages.Subscription)
	alter := Alter{Kind: kind, IfExists: p.take("IF", "EXISTS")}
	alter.Name = p.relationName()
	if kind == messages.Subscription {
		alter.Change = p.alterSubscription()
		return alter
	}
	if alter.Kind == messages.AttributeTable {
		alter.Kind = messages.Table
	}
	derived := alter.Kind == messages.View || alter.Kind == messages.Transform
	switch {
	case !derived:
		if alter.Change = p.takeConstraintChange(); alter.Change != nil {
			return alter
		}
		p.refuseAlteration(alter.Kind)
	case alter.Kind == messages.Transform && !p.is("RESUME"):
		p.expected("RESUME")
	case !p.is("RESUME", "TRIM", "SET"):
		p.expected("RESUME, TRIM BEFORE or SET RETENTION")
	}
	switch {
	case derived && p.take("RESUME"):
		alter.Change = messages.Resume{}
	case p.take("ADD"):
		alter.Change = p.addition(alter.Kind)
	case p.take("DROP"):
		p.take("COLUMN")
		drop := messages.DropColumn{IfExists: p.take("IF", "EXISTS")}
		drop.Name = p.name("the name of a column")
		alter.Change = drop
		if p.is("CASCADE") {
			p.unsupported("DROP COLUMN … CASCADE")
		}
		p.take("RESTRICT")
	case p.take("RENAME"):
		alter.Change = p.renaming()
	case p.take("ALTER"):
		alter.Change = p.columnChange()
	case p.take("RETIRE"):
		alter.Change = messages.Retire{}
	case p.take("REVIVE"):
		alter.Change = messages.Revive{}
	case p.take("TRIM"):
		p.expect("BEFORE")
		before, err := strconv.ParseUint(p.spelling(), 10, 64)
		if err != nil {
			p.expected("a sequence number")
		}
		p.advance()
		alter.Change = messages.Trim{Before: before, Force: p.take("FORCE")}
	case p.take("SET", "RETENTION"):
		alter.Change = p.retention()
	case p.take("SET", "OWNER"):
		p.expect("NONE")
		alter.Change = messages.Own{}
	default:
		p.expected("ADD COLUMN, DROP COLUMN, ALTER COLUMN, RENAME, RETIRE, REVIVE, TRIM BEFORE, SET RETENTION " +
			"or SET OWNER NONE")
	}
	return alter
}

// renaming reads what follows RENAME.
func (p *parser) renaming() messages.Alteration {
	if p.take("TO") {
		return messages.RenameTo{Name: p.relationName()}
	}
	if p.is("CONSTRAINT") {
		p.unsupported("RENAME CONSTRAINT")
	}
	p.take("COLUMN")
	rename := messages.RenameColumn{Name: p.name("the name of a column")}
	p.expect("TO")
	rename.To = p.name("the column's new name")
	return rename
}

// columnChange reads an ALTER COLUMN that changes a type or NOT NULL, after its first word.
func (p *parser) columnChange() messages.Alteration {
	p.take("COLUMN")
	column := p.name("the name of a column")
	switch {
	case p.take("DROP", "NOT", "NULL"):
		return messages.DropNotNull{Column: column}
	case p.take("SET", "NOT", "NULL"):
		p.fail(messages.ErrUnsupported.Errorf("SET NOT NULL is not supported, as a relation's history may have NULLs: "+
			"add the constraint CHECK (%s IS NOT NULL)", messages.QuoteName(column)))
	case p.take("TYPE"), p.take("SET", "DATA", "TYPE"), p.take("SET", "TYPE"):
		rest := *p
		rest.skipTo(func() bool { return rest.is("USING") })
		if rest.is("USING") {
			p.fail(messages.ErrUnsupported.Errorf(
				"USING is not supported, as no row is rewritten: add a column with another name"))
		}
		return messages.WidenColumn{Name: column, Type: p.columnType(column)}
	default:
		p.expected("TYPE, DROP NOT NULL, SET DEFAULT or DROP DEFAULT")
	}
	return nil
}

// refuseAlteration says why a change that other databases make is not made.
func (p *parser) refuseAlteration(kind messages.RelationKind) {
	after := *p
	if p.is("ADD", "DROP", "SET") {
		after.advance()
	}
	if !after.is("KEY", "IDENTITY") {
		return
	}
	what := strings.ToLower(after.keyword())
	after.advance()
	// With a type after it, as in ADD key TEXT, the word is the name of a column.
	if after.is("(") || after.token.kind == endToken {
		p.invalid("a %s's %s is fixed for its life: copy the rows to a new %[1]s with INSERT … SELECT", kind, what)
	}
}

// units leaves out months and years, which have no fixed length.
var units = map[string]time.Duration{
	"microsecond": time.Microsecond, "millisecond": time.Millisecond, "second": time.Second,
	"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

var intervalPart = regexp.MustCompile(`^\s*(\d+)\s*([a-z]+?)s?\b`)

// retention reads NONE, or an age, a size, or an age and then a size.
func (p *parser) retention() (limits messages.Retain) {
	if p.take("NONE") {
		return limits
	}
	if !p.is("SIZE") {
		limits.For = p.age()
	}
	if p.take("SIZE") {
		limits.Bytes = p.byteCount()
	}
	return limits
}

var (
	byteUnits = map[string]int64{
		"": 1, "b": 1, "bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	byteCountParts = regexp.MustCompile(`^\s*(\d+)\s*([a-z]*)\s*$`)
)

// ParseSize reads a number of bytes above 0, such as 10 GB, 512MiB or 4096.
func ParseSize(text string) (size int64, ok bool) {
	parts := byteCountParts.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, false
	}
	count, err := strconv.ParseInt(parts[1], 10, 64)
	unit := byteUnits[parts[2]]
	return count * unit, err == nil && count > 0 && unit > 0 && count <= math.MaxInt64/unit
}

// byteCount reads a size such as '10 GB', 512 MiB or 4096.
func (p *parser) byteCount() int64 {
	if size, ok := ParseSize(p.wordsBefore("")); ok {
		return size
	}
	p.invalid("a size is a whole number above 0 of bytes, KB, MB, GB, TB, KiB, MiB, GiB or TiB, " +
		"such as SIZE '10 GB', and comes after any age")
	return 0
}

// wordsBefore takes the tokens up to a keyword or the end, and returns them in lower case, without their quotes.
func (p *parser) wordsBefore(keyword string) string {
	var words []string
	for ; p.token.kind != endToken && (keyword == "" || !p.is(keyword)); p.advance() {
		words = append(words, strings.Trim(p.spelling(), "'"))
	}
	return strings.ToLower(strings.Join(words, " "))
}

// age reads an interval such as INTERVAL 7 DAYS, INTERVAL '7' DAY or '1 day 12 hours'.
func (p *parser) age() time.Duration {
	p.take("INTERVAL")
	var total time.Duration
	rest := p.wordsBefore("SIZE")
	for total == 0 || strings.TrimSpace(rest) != "" {
		part := intervalPart.FindStringSubmatch(rest)
		if part == nil || units[part[2]] == 0 {
			p.invalid("a retention is NONE, or a whole number above 0 of weeks, days, hours, minutes, " +
				"seconds, milliseconds or microseconds, such as INTERVAL 7 DAYS, or a size such as SIZE '10 GB'")
			return 0
		}
		count, err := strconv.ParseInt(part[1], 10, 64)
		if err != nil || time.Duration(count) > (math.MaxInt64-total)/units[part[2]] {
			p.invalid("a retention is at most 292 years: SET RETENTION NONE keeps every row")
			return 0
		}
		total += time.Duration(count) * units[part[2]]
		rest = rest[len(part[0]):]
	}
	return total
}
