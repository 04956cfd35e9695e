package jsonscan

import (
	"slices"
	"strings"

	"github.com/leatdb/leat/messages/fault"
)

// Path leads from an object to an array inside it. It lets the elements be read one by one, however many
// there are. Its methods check syntax and report [ErrCutShort] as [Measure] does.
type Path struct {
	Dotted string   // names with dots between them; a name may have dots of its own
	names  []string // of the members that Enter went into
}

// Enter returns the length of the object that text starts with, up to and with the bracket that opens the array.
func (p *Path) Enter(text []byte) (int, error) {
	r := Reader{Text: text, syntaxOnly: true}
	return r.measured(p.enter(&r))
}

func (p *Path) enter(r *Reader) error {
	p.names = p.names[:0]
	rest := p.Dotted + "."
	leadsOn := func(name string) bool { return strings.HasPrefix(rest, name+".") }
	for rest != "" && r.Take('{') {
		name, found, err := r.seek(0, leadsOn)
		if err != nil {
			return err
		}
		if !found {
			return ErrNoArray
		}
		p.names = append(p.names, name)
		rest = rest[len(name)+1:]
	}
	switch {
	case rest == "" && r.Take('['):
		return nil
	case r.AtEnd():
		return ErrCutShort
	}
	return ErrNoArray
}

// Leave returns the length of the rest of the object, given text that starts with the array's closing bracket.
func (p *Path) Leave(text []byte) (int, error) {
	r := Reader{Text: text, At: 1, syntaxOnly: true}
	for _, entered := range slices.Backward(p.names) {
		_, again, err := r.seek(1, func(name string) bool { return name == entered })
		if err != nil {
			return r.measured(err)
		}
		if again {
			return r.At, fault.ErrInvalid.Errorf("the object has %q twice", entered)
		}
	}
	return r.At, nil
}

// seek steps to the value of the next member that is wanted, from the i-th on, or else past the object's end.
func (r *Reader) seek(i int, wanted func(name string) bool) (name string, found bool, err error) {
	for ; ; i++ {
		if more, err := r.More(i, '}'); !more {
			return "", false, err
		}
		raw, _, err := r.rawKey()
		if err != nil {
			return "", false, err
		}
		if name := r.name(raw); wanted(name) {
			return name, true, nil
		}
		if err := r.Skip(); err != nil {
			return "", false, err
		}
	}
}

// name undoes the escapes of a name, unless one of them is half of a surrogate pair.
func (r *Reader) name(raw []byte) string {
	if _, lone := LoneSurrogate(raw); lone {
		return string(raw)
	}
	return string(r.Unescape(raw))
}

// FindObjects looks for an array of objects in an object that [Measure] has accepted, at most depth names down.
// It returns the dotted path of the longest among those nearest the top, and its first element, or else nil.
func FindObjects(object []byte, depth int) (dotted string, first []byte) {
	for names := 1; names <= depth; names++ {
		if dotted, array := longestOfObjects(object, names); array != nil {
			r := Reader{Text: array, At: 1, syntaxOnly: true}
			return dotted, r.nextValue()
		}
	}
	return "", nil
}

func longestOfObjects(object []byte, depth int) (dotted string, array []byte) {
	for member := range Members(object) {
		r := Reader{Text: member.Value}
		below, found := "", []byte(nil)
		if depth > 1 {
			below, found = longestOfObjects(member.Value, depth-1)
			below = "." + below
		} else if r.Take('[') && r.Peek() == '{' {
			found = member.Value
		}
		if len(found) > len(array) {
			dotted, array = r.name(member.Name[1:len(member.Name)-1])+below, found
		}
	}
	return dotted, array
}
