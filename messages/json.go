package messages

import (
	"bytes"
	"slices"
)

// JSON returns the rows in text: one object, an array of objects, or JSON Lines.
// A nullable column that an object leaves out is NULL.
func JSON(text []byte) Rows { return jsonRows(text) }

type jsonRows []byte

func (text jsonRows) AppendTo(b *Builder) error {
	d := jsonDecoder{jsonReader: jsonReader{text: bytes.TrimPrefix(text, []byte("\ufeff"))}, b: b}
	array := d.take('[')
	for i := 0; array || !d.atEnd(); i++ {
		if array {
			more, err := d.more(i, ']')
			if err == nil && !more {
				err = d.end()
			}
			if err != nil {
				return b.refuse(-1, err)
			}
			if !more {
				break
			}
		}
		before := b.Size()
		if err := d.row(); err != nil {
			return err
		}
		if i == 0 {
			// Guess that the other rows are like the first, but trust that only so far.
			rest := len(d.text) - d.at
			rows := rest / max(d.at, 16)
			b.Grow(rows, min(rows*(b.Size()-before)*9/8, 2*rest))
		}
	}
	return nil
}

// jsonDecoder turns JSON into cells as it reads.
type jsonDecoder struct {
	jsonReader
	b     *Builder
	spans []span // a stack, with a run for each open object
	moved []byte
}

// span is where in the builder's data a member's framed cell is. It is zero until the member is read.
type span struct{ from, to int }

// openObject returns where in the stack the object's n spans start.
func (d *jsonDecoder) openObject(n int) int {
	base := len(d.spans)
	d.spans = append(d.spans, make([]span, n)...)
	return base
}

// closeObject puts the cells from start on in the order of their spans, with NULL for those left out.
func (d *jsonDecoder) closeObject(base, start int) {
	b, spans := d.b, d.spans[base:]
	d.spans = d.spans[:base]
	for len(spans) > 0 && spans[0].to != 0 && spans[0].from == start {
		start, spans = spans[0].to, spans[1:]
	}
	d.moved, b.data = append(d.moved[:0], b.data[start:]...), b.data[:start]
	for _, s := range spans {
		if s.to == 0 {
			b.putNull()
		} else {
			b.data = append(b.data, d.moved[s.from-start:s.to-start]...)
		}
	}
}

func (d *jsonDecoder) row() error {
	b, columns := d.b, d.b.schema.columns
	if !d.take('{') {
		return b.refuse(-1, d.expected("an object for the row"))
	}
	base, start := d.openObject(len(columns)), len(b.data)
	for n, i := 0, 0; ; n, i = n+1, i+1 {
		more, err := d.more(n, '}')
		if err != nil {
			return b.refuse(-1, err)
		}
		if !more {
			break
		}
		name, err := d.key()
		if err != nil {
			return b.refuse(-1, err)
		}
		if i >= len(columns) || columns[i].Name != name || len(b.schema.index) != len(columns) {
			i = b.schema.find(name)
			if i < 0 {
				return b.refuseNamed(b.schema.errUnknownColumn(name))
			}
		}
		if d.spans[base+i].to != 0 {
			return b.refuse(i, errTwice())
		}
		from := len(b.data)
		if err := b.endCell(&columns[i], from, d.value(&columns[i].Type, columns[i].NotNull)); err != nil {
			return b.refuse(i, err)
		}
		d.spans[base+i] = span{from, len(b.data)}
	}
	for i, s := range d.spans[base:] {
		if s.to == 0 && columns[i].NotNull {
			return b.refuse(i, errMissing())
		}
	}
	d.closeObject(base, start)
	return b.endRow()
}

// putJSONText appends the one JSON value in text.
func (b *Builder) putJSONText(t *Type, text []byte) error {
	d := jsonDecoder{jsonReader: jsonReader{text: text}, b: b}
	if err := d.value(t, false); err != nil {
		return err
	}
	return d.end()
}

// value appends the next value. Where NULL is not allowed, null is a value of type JSON.
func (d *jsonDecoder) value(t *Type, notNull bool) error {
	b := d.b
	switch c := d.peek(); {
	case t.Kind == KindJSON && (c != 'n' || notNull):
		start := d.at
		if err := d.skip(0); err != nil {
			return err
		}
		return b.putRaw(d.text[start:d.at])
	case c == '"':
		return d.string(t)
	case c == 'n':
		b.putNull()
		return d.word("null")
	case c == 't', c == 'f':
		if err := d.skip(0); err != nil {
			return err
		}
		return b.putBool(t, c == 't')
	case c == '[' && (t.Kind == KindList || t.Kind == KindMap):
		return d.members(t, ']')
	case c == '{' && t.Kind == KindMap:
		return d.members(t, '}')
	case c == '{' && t.Kind == KindStruct:
		start := b.openCell()
		if err := d.fields(t, false); err != nil {
			return err
		}
		return b.closeCell(t, start)
	case c == '[':
		return t.cannotHold("a JSON array")
	case c == '{':
		return t.cannotHold("a JSON object")
	}
	text, err := d.numeral()
	if err != nil {
		return err
	}
	return b.putNumeral(t, text)
}

func (d *jsonDecoder) string(t *Type) error {
	text, escaped, err := d.rawString()
	if err != nil {
		return err
	}
	if escaped {
		// An escape is at most six times its character, and base64 a third more than its bytes.
		if err := d.b.room(len(text) / 8); err != nil {
			return err
		}
		text = d.unescape(text)
	}
	switch t.Kind {
	case KindText:
		return d.b.putRaw(text)
	case KindBlob, KindBytes:
		return d.b.putBase64(t, viewString(text))
	}
	return d.b.putString(t, viewString(text))
}

// members reads a list from an array, or a map from an object or an array of entries.
func (d *jsonDecoder) members(t *Type, closer byte) error {
	d.at++
	start := d.b.openCell()
	for i := 0; ; i++ {
		more, err := d.more(i, closer)
		switch {
		case err != nil:
			return err
		case !more:
			return d.b.closeCell(t, start)
		case t.Kind == KindList:
			err = d.value(t.part(0), false)
		case closer == '}':
			err = d.member(t)
		default:
			err = d.entry(t)
		}
		if err != nil {
			return t.inPart(err, i*len(t.Fields))
		}
		if err := d.b.room(0); err != nil {
			return err
		}
	}
}

func (d *jsonDecoder) member(t *Type) error {
	key, err := d.key()
	if err != nil {
		return err
	}
	if err := d.b.putLiteral(t.part(0), key); err != nil {
		return err
	}
	return d.value(t.part(1), false)
}

func (d *jsonDecoder) entry(t *Type) error {
	if d.peek() != '{' {
		return d.expected(`an object with a "key" and a "value"`)
	}
	entry := Type{Kind: KindStruct, Fields: slices.Clone(t.Fields)}
	entry.Fields[0].Name, entry.Fields[1].Name = "key", "value"
	return d.fields(&entry, true)
}

// fields appends an object's members as the framed cells of a struct.
func (d *jsonDecoder) fields(t *Type, firstIsKey bool) error {
	d.at++
	base, start := d.openObject(len(t.Fields)), len(d.b.data)
	for n := 0; ; n++ {
		more, err := d.more(n, '}')
		if err != nil {
			return err
		}
		if !more {
			d.closeObject(base, start)
			return nil
		}
		name, err := d.key()
		if err != nil {
			return err
		}
		i, from := t.field(name, n), len(d.b.data)
		if i < 0 {
			return errUnknownField(name)
		}
		if d.spans[base+i].to != 0 {
			return t.inPart(errTwice(), i)
		}
		if err := d.value(t.part(i), firstIsKey && i == 0); err != nil {
			return t.inPart(err, i)
		}
		d.spans[base+i] = span{from, len(d.b.data)}
	}
}
