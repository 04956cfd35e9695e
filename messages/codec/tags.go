package codec

import (
	"strings"
	"unicode"

	"github.com/leatdb/leat/messages/fault"
)

func (s *goStruct) add(f GoField, tag string) error {
	name, options, _ := strings.Cut(tag, ",")
	if name != "" {
		f.Name = name
	}
	for options != "" {
		var option string
		option, options = cutOption(options)
		switch spelled, typed := strings.CutPrefix(option, "type="); {
		case typed:
			var err error
			if f.declared, err = ParseType(spelled); err != nil {
				return fault.Inside(err, "field %s", f.GoName)
			}
		case strings.HasPrefix(option, "default="):
			f.Default = strings.TrimPrefix(option, "default=")
		case option == "unique":
			f.Unique = true
		case strings.HasPrefix(option, "unique="):
			f.Unique, f.UniqueName = true, strings.TrimPrefix(option, "unique=")
		case strings.HasPrefix(option, "was="):
			f.Was = strings.TrimPrefix(option, "was=")
		case option == "primary":
			f.Primary = true
		case option == "axis":
			f.Axis = true
		case option == "key", option == "entity":
			f.Key = true
		case option == "identity":
			f.Identity = true
		case option == "null":
			f.Null = true
		case option == "notnull":
			f.NotNull = true
		default:
			return fault.ErrInvalid.Errorf("field %s has the unknown option %q: "+
				"use key, identity, primary, entity, axis, null, notnull, unique, default=, was= or type=",
				f.GoName, option)
		}
	}
	f.NotNull = f.NotNull || f.keyed()
	if f.NotNull && f.Null {
		return fault.ErrInvalid.Errorf("field %s cannot be null as well as notnull or part of a key", f.GoName)
	}
	for _, other := range s.fields {
		if SameName(other.Name, f.Name) {
			return fault.ErrInvalid.Errorf("fields %s and %s are both named %q", other.GoName, f.GoName, f.Name)
		}
	}
	s.fields = append(s.fields, f)
	return nil
}

// cutOption splits at the first comma outside parentheses and quotes.
func cutOption(options string) (option, rest string) {
	depth, quote := 0, rune(0)
	for i, c := range options {
		switch {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			return strings.TrimSpace(options[:i]), options[i+1:]
		}
	}
	return strings.TrimSpace(options), ""
}

// snakeCase turns SessionID into session_id, HTTPCode into http_code and UserIDs into user_ids.
func snakeCase(name string) string {
	runes := []rune(name)
	lowerAt := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	var snake strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			plural := lowerAt(i+1) && runes[i+1] == 's' && !lowerAt(i+2)
			if !unicode.IsUpper(runes[i-1]) || (lowerAt(i+1) && !plural) {
				snake.WriteByte('_')
			}
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}
