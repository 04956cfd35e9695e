package jsonscan

import (
	"errors"
	"iter"

	"github.com/leatdb/leat/messages/fault"
)

// These bound the recursion. A value that is to be stored may nest maxDepth deep. Text that is only measured
// may nest as deep as encoding/json allows, since the deep part may be one that is never stored.
const (
	maxDepth         = 1000
	maxMeasuredDepth = 10_000
)

// Check refuses text that is not one JSON value.
func Check(text []byte) error {
	r := Reader{Text: text}
	if err := r.Skip(); err != nil {
		return err
	}
	return r.End()
}

// ErrCutShort says that text is the start of a JSON value, and that more of it may yet arrive.
var ErrCutShort = errors.New("the JSON is cut short")

// ErrNoArray says that an object has no array at a [Path].
var ErrNoArray = errors.New("there is no array at the path")

// Measure returns the length of the object or array that text starts with, or [ErrCutShort]. It checks the
// syntax alone: a string may hold invalid UTF-8 or half of a surrogate pair, so that the caller can go on
// to say in which member that is. It also takes NaN, Infinity and -Infinity for values.
// With an error of syntax, it returns where that lies.
func Measure(text []byte) (int, error) {
	r := Reader{Text: text, syntaxOnly: true}
	return r.measured(r.Skip())
}

// measured returns how much was read, which is up to the fault if there is one.
func (r *Reader) measured(err error) (int, error) {
	switch {
	case err == nil:
		return r.At, nil
	case errors.Is(err, fault.ErrInvalid) && r.At == len(r.Text):
		return 0, ErrCutShort
	}
	return r.At, err
}

// Member is a name and a value in an object, as they are written.
type Member struct {
	Name, Value []byte // strings keep their quotes
	At          int    // where in the object the value starts
}

// Members yields the members of an object that [Measure] has accepted. Any other value has none.
func Members(object []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		r := Reader{Text: object, syntaxOnly: true}
		for more := r.Take('{'); more; more = r.Take(',') {
			name := r.nextValue()
			if !r.Take(':') {
				return
			}
			value := r.nextValue()
			if !yield(Member{Name: name, Value: value, At: r.At - len(value)}) {
				return
			}
		}
	}
}

// nextValue returns the text of the value that comes next, or nil if none does.
func (r *Reader) nextValue() []byte {
	r.Peek()
	start := r.At
	if r.Skip() != nil {
		return nil
	}
	return r.Text[start:r.At]
}

// OutsideStrings yields the position and value of each byte of well-formed JSON that is no part of a string.
func OutsideStrings(text []byte) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		quoted := false
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '\\':
				i++
			case c == '"':
				quoted = !quoted
			case !quoted && !yield(i, c):
				return
			}
		}
	}
}

// AppendCompact copies well-formed JSON without the space between its tokens.
func AppendCompact(dst, text []byte) []byte {
	copied := 0
	for i, c := range OutsideStrings(text) {
		if isSpace(c) {
			dst = append(dst, text[copied:i]...)
			copied = i + 1
		}
	}
	return append(dst, text[copied:]...)
}

// Skip checks one value and steps past it.
func (r *Reader) Skip() error { return r.skip(0) }

func (r *Reader) skip(depth int) (err error) {
	switch c := r.Peek(); c {
	case '"':
		_, _, err = r.RawString()
	case 't':
		err = r.Word("true")
	case 'f':
		err = r.Word("false")
	case 'n':
		err = r.Word("null")
	case '[':
		err = r.skipMembers(']', depth)
	case '{':
		err = r.skipMembers('}', depth)
	default:
		if r.syntaxOnly && !isDigit(c) {
			if word := nonFinite(r.Text[r.At:]); word != "" {
				return r.Word(word)
			}
		}
		_, err = r.Numeral()
	}
	return err
}

func (r *Reader) skipMembers(closer byte, depth int) error {
	if depth == maxDepth && !r.syntaxOnly || depth == maxMeasuredDepth {
		return fault.ErrTooLarge.Errorf("the JSON nests deeper than %d", depth)
	}
	r.At++
	for i := 0; ; i++ {
		if more, err := r.More(i, closer); !more {
			return err
		}
		if closer == '}' {
			if _, _, err := r.rawKey(); err != nil {
				return err
			}
		}
		if err := r.skip(depth + 1); err != nil {
			return err
		}
	}
}
