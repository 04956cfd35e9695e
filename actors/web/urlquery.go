package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// query reads a URL's parameters. It keeps the first mistake, to be checked after them all.
type query struct {
	values url.Values
	err    error
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, messages.ErrInvalid.Errorf("the URL's parameters must be percent-encoded: %w", err)
	}
	q := query{values: values}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if slices.ContainsFunc(values[name], func(text string) bool { return !utf8.ValidString(text) }) {
			q.fail("the parameter %.100q is not valid UTF-8", name)
		}
	}
	return q, nil
}

func (q *query) fail(format string, args ...any) {
	if q.err == nil {
		q.err = messages.ErrInvalid.Errorf(format, args...)
	}
}

// allow refuses any other parameter: a misspelt condition must not be dropped in silence.
func (q *query) allow(known []string) {
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if !slices.Contains(known, name) {
			q.fail("there is no parameter %.100q here: this route takes %s", name, strings.Join(known, ", "))
		}
	}
}

func (q *query) text(name string) (text string, given bool) {
	values := q.values[name]
	if len(values) > 1 {
		q.fail("the parameter %s is given %d times", name, len(values))
	}
	return q.values.Get(name), len(values) > 0
}

// optional returns nil for a parameter that is not given.
func (q *query) optional(name string) *string {
	if text, given := q.text(name); given {
		return &text
	}
	return nil
}

func (q *query) required(name string) string {
	text, given := q.text(name)
	if !given {
		q.fail("this route needs the parameter %s", name)
	}
	return text
}

// choice returns one of some words: the first if the parameter is not given.
func (q *query) choice(name string, words ...string) string {
	text, given := q.text(name)
	if !given {
		return words[0]
	}
	if !slices.Contains(words, text) {
		q.fail("%s is %s, and not %.100q", name, strings.Join(words, " or "), text)
	}
	return text
}

// flag takes a parameter with no value for true.
func (q *query) flag(name string, otherwise bool) bool {
	text, given := q.text(name)
	if text == "" {
		return given || otherwise
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		q.fail("%s is true or false, and not %.100q", name, text)
	}
	return value
}

func (q *query) number(name string) (n uint64, given bool) {
	text, given := q.text(name)
	if given {
		n = q.parseNumber(name, text)
	}
	return n, given
}

func (q *query) parseNumber(name, text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		q.fail("%s needs a whole number that is not negative, and not %.100q", name, text)
	}
	return n
}
