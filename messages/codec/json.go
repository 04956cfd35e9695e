package codec

import (
	"slices"

	"github.com/leatdb/leat/messages/jsonscan"
)

// JSONDecoder turns JSON into cells as it reads. An object's members may come in any order, so it
// writes their cells as they come, and puts them in order when the object closes.
type JSONDecoder struct {
	jsonscan.Reader
	w       *Writer
	members []member // a stack, with a place for each member of each open object
	moved   []byte   // scratch space for putting cells in order
}

// NewJSONDecoder returns a decoder that reads text and appends cells to w.
func NewJSONDecoder(w *Writer, text []byte) JSONDecoder {
	return JSONDecoder{Reader: jsonscan.Reader{Text: text}, w: w}
}

// member is where in the writer's data a member's framed cell is. It is zero until the member is read.
type member struct{ from, to int }

// OpenObject makes room in the stack for an object of n members, and returns where that starts.
func (d *JSONDecoder) OpenObject(n int) int {
	base := len(d.members)
	d.members = append(d.members, make([]member, n)...)
	return base
}

// Has reports whether the member at a place in the stack has been read.
func (d *JSONDecoder) Has(place int) bool { return d.members[place].to != 0 }

// Record notes that the member at a place in the stack is all that was written from start on.
func (d *JSONDecoder) Record(place, start int) { d.members[place] = member{start, len(d.w.Data)} }

// CloseObject puts the cells written from start on in the order of their places in the stack,
// with NULL for each member that was left out.
func (d *JSONDecoder) CloseObject(base, start int) {
	w := d.w
	members := d.members[base:]
	d.members = d.members[:base]
	for len(members) > 0 && members[0].to != 0 && members[0].from == start {
		start = members[0].to
		members = members[1:]
	}
	d.moved = append(d.moved[:0], w.Data[start:]...)
	w.Data = w.Data[:start]
	for _, s := range members {
		if s.to == 0 {
			w.PutNull()
		} else {
			w.Data = append(w.Data, d.moved[s.from-start:s.to-start]...)
		}
	}
}

// putJSONText appends the one JSON value in text.
func (w *Writer) putJSONText(t *Type, text []byte) error {
	d := NewJSONDecoder(w, text)
	if err := d.Value(t, false); err != nil {
		return err
	}
	return d.End()
}

// Value appends the next value. Where NULL is not allowed, null is a value of type JSON.
func (d *JSONDecoder) Value(t *Type, notNull bool) error {
	w := d.w
	switch c := d.Peek(); {
	case t.Kind == KindJSON && (c != 'n' || notNull):
		start := d.At
		if err := d.Skip(); err != nil {
			return err
		}
		return w.putRaw(d.Text[start:d.At])
	case c == '"':
		return d.string(t)
	case c == 'n':
		w.PutNull()
		return d.Word("null")
	case c == 't', c == 'f':
		if err := d.Skip(); err != nil {
			return err
		}
		return w.putBool(t, c == 't')
	case c == '[' && (t.Kind == KindList || t.Kind == KindMap):
		return d.elements(t, ']')
	case c == '{' && t.Kind == KindMap:
		return d.elements(t, '}')
	case c == '{' && t.Kind == KindStruct:
		start := w.openCell()
		if err := d.fields(t, false); err != nil {
			return err
		}
		return w.closeCell(t, start)
	case c == '[':
		return t.cannotHold("a JSON array")
	case c == '{':
		return t.cannotHold("a JSON object")
	}
	text, err := d.Numeral()
	if err != nil {
		return err
	}
	return w.putNumeral(t, text)
}

func (d *JSONDecoder) string(t *Type) error {
	text, escaped, err := d.RawString()
	if err != nil {
		return err
	}
	if escaped {
		// An escape is at most six times its character, and base64 a third more than its bytes.
		if err := d.w.Room(len(text) / 8); err != nil {
			return err
		}
		text = d.Unescape(text)
	}
	switch t.Kind {
	case KindText:
		return d.w.putRaw(text)
	case KindBlob, KindBytes:
		return d.w.putBase64(t, asString(text))
	}
	return d.w.PutString(t, asString(text))
}

// elements reads a list from an array, or a map from an object or an array of entries.
func (d *JSONDecoder) elements(t *Type, closer byte) error {
	d.At++
	start := d.w.openCell()
	for i := 0; ; i++ {
		more, err := d.More(i, closer)
		switch {
		case err != nil:
			return err
		case !more:
			return d.w.closeCell(t, start)
		case t.Kind == KindList:
			err = d.Value(t.part(0), false)
		case closer == '}':
			err = d.keyAndValue(t)
		default:
			err = d.entry(t)
		}
		if err != nil {
			return t.inPart(err, i*len(t.Fields))
		}
		if err := d.w.Room(0); err != nil {
			return err
		}
	}
}

func (d *JSONDecoder) keyAndValue(t *Type) error {
	key, err := d.Key()
	if err != nil {
		return err
	}
	if err := d.w.putLiteral(t.part(0), key); err != nil {
		return err
	}
	return d.Value(t.part(1), false)
}

func (d *JSONDecoder) entry(t *Type) error {
	if d.Peek() != '{' {
		return d.Expected(`an object with a "key" and a "value"`)
	}
	entry := Type{Kind: KindStruct, Fields: slices.Clone(t.Fields)}
	entry.Fields[0].Name, entry.Fields[1].Name = "key", "value"
	return d.fields(&entry, true)
}

// fields appends an object's members as the framed cells of a struct.
func (d *JSONDecoder) fields(t *Type, firstIsKey bool) error {
	d.At++
	base := d.OpenObject(len(t.Fields))
	start := len(d.w.Data)
	for n := 0; ; n++ {
		more, err := d.More(n, '}')
		if err != nil {
			return err
		}
		if !more {
			d.CloseObject(base, start)
			return nil
		}
		name, err := d.Key()
		if err != nil {
			return err
		}
		i := t.field(name, n)
		from := len(d.w.Data)
		if i < 0 {
			return errUnknownField(name)
		}
		if d.Has(base + i) {
			return t.inPart(ErrTwice(), i)
		}
		if err := d.Value(t.part(i), firstIsKey && i == 0); err != nil {
			return t.inPart(err, i)
		}
		d.Record(base+i, from)
	}
}
