package codec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leatdb/leat/messages/fault"
)

// typeNames are the SQL names of the simple types, with DuckDB's aliases.
var typeNames = map[string]Kind{
	"boolean": KindBoolean, "bool": KindBoolean, "logical": KindBoolean,

	"integer": KindInteger, "int": KindInteger, "int4": KindInteger, "int32": KindInteger,
	"signed": KindInteger, "integral": KindInteger, "tinyint": KindInteger, "int1": KindInteger,
	"smallint": KindInteger, "int2": KindInteger, "int16": KindInteger, "short": KindInteger,
	"utinyint": KindInteger, "uint8": KindInteger, "usmallint": KindInteger, "uint16": KindInteger,

	"bigint": KindBigInt, "int8": KindBigInt, "int64": KindBigInt, "long": KindBigInt, "oid": KindBigInt,
	"uinteger": KindBigInt, "uint32": KindBigInt,
	"ubigint": KindUBigInt, "uint64": KindUBigInt,
	"hugeint": KindHugeInt, "int128": KindHugeInt,

	"float": KindFloat, "float4": KindFloat, "real": KindFloat,
	"double": KindDouble, "float8": KindDouble,
	"decimal": KindDecimal, "dec": KindDecimal, "numeric": KindDecimal,

	"text": KindText, "varchar": KindText, "string": KindText, "char": KindText,
	"character": KindText, "bpchar": KindText, "nvarchar": KindText, "nchar": KindText,
	"blob": KindBlob, "bytea": KindBlob, "binary": KindBlob, "varbinary": KindBlob,
	"bytes": KindBytes, "uuid": KindUUID, "guid": KindUUID, "json": KindJSON,

	"date": KindDate, "timestamp": KindTimestamp, "datetime": KindTimestamp,
	"timestamp_us": KindTimestamp, "timestamp_ms": KindTimestamp, "timestamp_s": KindTimestamp,
	"timestamptz": KindTimestampTZ, "timestamp_ns": KindTimestampNS,
	"time": KindTime, "interval": KindInterval,

	"struct": KindStruct, "row": KindStruct, "map": KindMap,
}

const typeChoices = "BOOLEAN, INTEGER, BIGINT, UBIGINT, HUGEINT, FLOAT, DOUBLE, DECIMAL(p,s), TEXT, BLOB, BYTES(n), " +
	"UUID, DATE, TIME, TIMESTAMP, TIMESTAMPTZ, TIMESTAMP_NS, INTERVAL, JSON, or a list, STRUCT or MAP of these"

// nearestTypes are the types of DuckDB's whose values no column holds with their meaning, and what to use for each.
var nearestTypes = map[string]string{
	"timetz": "TIME or TIMESTAMPTZ", "time_ns": "TIME", "timestamptz_ns": "TIMESTAMP_NS",
	"uhugeint": "HUGEINT", "uint128": "HUGEINT", "bignum": "HUGEINT", "varint": "HUGEINT",
	"bit": "BLOB", "bitstring": "BLOB", "geometry": "BLOB", "enum": "TEXT", "union": "JSON", "variant": "JSON",
}

func errLacksType(name string) error {
	return fault.ErrInvalid.Errorf("no column can have the type %s: use %s", strings.ToUpper(name), nearestTypes[name])
}

// ParseType reads a type from its SQL spelling, such as DECIMAL(12,2), TEXT[],
// STRUCT(a INTEGER) or MAP(TEXT, DOUBLE). DuckDB's aliases work, and a narrower
// type becomes the one that holds it: SMALLINT is INTEGER.
func ParseType(text string) (Type, error) {
	p := typeParser{text: text, rest: text}
	t, err := p.parse(0)
	if err != nil {
		return Type{}, err
	}
	p.skipSpace()
	if p.rest != "" {
		return Type{}, p.expected("its end")
	}
	if err := Validate(t); err != nil {
		return Type{}, err
	}
	return t, nil
}

type typeParser struct{ text, rest string }

func (p *typeParser) expected(what string) error {
	p.skipSpace()
	if p.rest == "" {
		return fault.ErrInvalid.Errorf("the type %.80q ends where it needs %s", p.text, what)
	}
	return fault.ErrInvalid.Errorf("the type %.80q has %.20q where it needs %s", p.text, p.rest, what)
}

func (p *typeParser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n\f") }

func (p *typeParser) symbol(s string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, s)
	return found
}

func (p *typeParser) word() string {
	p.skipSpace()
	n := 0
	for ; n < len(p.rest); n++ {
		if c := p.rest[n]; !isDigit(c) && c != '_' && c != '$' && c < 0x80 && (c|0x20 < 'a' || c|0x20 > 'z') {
			break
		}
	}
	word := p.rest[:n]
	p.rest = p.rest[n:]
	return word
}

// keywords takes all of the words, or none.
func (p *typeParser) keywords(words ...string) bool {
	before := p.rest
	for _, word := range words {
		if !SameName(p.word(), word) {
			p.rest = before
			return false
		}
	}
	return true
}

func (p *typeParser) parse(depth int) (Type, error) {
	t, err := p.element(depth)
	if err != nil {
		return t, err
	}
	for ; ; depth++ {
		switch {
		case depth > MaxNesting:
			return t, errNesting()
		case p.keywords("array"):
		case !p.symbol("["):
			return t, nil
		case !p.symbol("]"):
			return t, p.expected("] (a list has no fixed size)")
		}
		t = listOf(t)
	}
}

func errNesting() error { return fault.ErrTooLarge.Errorf("the type nests deeper than %d", MaxNesting) }

func listOf(element Type) Type { return Type{Kind: KindList, Fields: []Field{{Type: element}}} }

func mapOf(key, value Type) Type {
	return Type{Kind: KindMap, Fields: []Field{{Type: key}, {Type: value}}}
}

func (p *typeParser) element(depth int) (Type, error) {
	if depth > MaxNesting {
		return Type{}, errNesting()
	}
	word := p.word()
	name := FoldName(word)
	if name == "national" && (p.keywords("char") || p.keywords("character")) {
		name = "nchar"
	}
	t := Type{Kind: typeNames[name]}
	switch {
	case word == "":
		return t, p.expected("the name of a type")
	case nearestTypes[name] != "":
		return t, errLacksType(name)
	case t.Kind == 0:
		return t, fault.ErrInvalid.Errorf("there is no type %.80q: use %s", word, typeChoices)
	case t.Kind == KindStruct, t.Kind == KindMap:
		return p.fields(t, depth)
	case name == "double":
		p.keywords("precision")
	case name == "char", name == "character", name == "nchar":
		p.keywords("varying")
	case name == "interval":
		p.intervalFields()
	}
	args, err := p.arguments()
	if err != nil {
		return t, err
	}
	switch n := len(args); {
	case t.Kind == KindDecimal && n == 0:
		t.Precision, t.Scale = 18, 3
	case t.Kind == KindDecimal && n == 1:
		t.Precision = args[0]
	case t.Kind == KindDecimal && n == 2:
		t.Precision, t.Scale = args[0], args[1]
	case t.Kind == KindBytes && n == 1:
		t.Size = args[0]
	case t.Kind == KindBytes:
		return t, fault.ErrInvalid.Errorf("BYTES needs one size, as in BYTES(16): use BLOB for any size")
	case t.Kind == KindText && n == 1: // as in DuckDB, the length is ignored
	case name == "float" && n == 1 && args[0] >= 1 && args[0] <= 53:
		if args[0] > 24 {
			t.Kind = KindDouble
		}
	case (name == "timestamp" || name == "datetime") && n == 1 && args[0] <= 9:
		if args[0] > 6 {
			t.Kind = KindTimestampNS
		}
	case n > 0:
		return t, fault.ErrInvalid.Errorf("the type %.80q has parameters that %s does not take", p.text, t.Kind)
	}
	if name != "timestamp" && name != "time" || p.keywords("without", "time", "zone") {
		return t, nil
	}
	if t.Kind == KindTimestampNS || !p.keywords("with", "time", "zone") {
		return t, nil
	}
	if t.Kind == KindTime {
		return t, errLacksType("timetz")
	}
	return Type{Kind: KindTimestampTZ}, nil
}

// intervalFields skips what may follow INTERVAL, such as DAY TO SECOND. As in DuckDB, it limits nothing.
func (p *typeParser) intervalFields() {
	fields := []string{"year", "month", "day", "hour", "minute", "second"}
	if !slices.ContainsFunc(fields, func(field string) bool { return p.keywords(field) }) {
		return
	}
	for _, field := range fields {
		if p.keywords("to", field) {
			return
		}
	}
}

func (p *typeParser) arguments() (args []int, err error) {
	if !p.symbol("(") {
		return nil, nil
	}
	for more := true; more; more = len(args) < 2 && p.symbol(",") {
		before := p.rest
		n, err := strconv.Atoi(p.word())
		if err != nil {
			p.rest = before
			return nil, p.expected("a number")
		}
		args = append(args, n)
	}
	if !p.symbol(")") {
		return nil, p.expected(")")
	}
	return args, nil
}

func (p *typeParser) fields(t Type, depth int) (Type, error) {
	if !p.symbol("(") {
		return t, p.expected("(")
	}
	for more := true; more; more = p.symbol(",") {
		var f Field
		var err error
		if t.Kind == KindStruct {
			if f.Name, err = p.name(); err != nil {
				return t, err
			}
		}
		if f.Type, err = p.parse(depth + 1); err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, f)
		if len(t.Fields) > MaxColumns {
			return t, fault.ErrTooLarge.Errorf("a struct has more fields than the limit of %d", MaxColumns)
		}
	}
	if !p.symbol(")") {
		return t, p.expected(", or )")
	}
	return t, nil
}

func (p *typeParser) name() (string, error) {
	if !p.symbol(`"`) {
		if word := p.word(); word != "" {
			return word, nil
		}
		return "", p.expected("the name of a field")
	}
	var name strings.Builder
	for {
		part, rest, closed := strings.Cut(p.rest, `"`)
		p.rest = rest
		if !closed {
			return "", p.expected("a closing quote")
		}
		name.WriteString(part)
		var doubled bool
		if p.rest, doubled = strings.CutPrefix(rest, `"`); !doubled {
			return name.String(), nil
		}
		name.WriteByte('"')
	}
}
