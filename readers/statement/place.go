package statement

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// placed matches the two ways in which a syntax error gives its [Place]. It is
// read from the message because an error that has come from a server has nothing else.
var placed = regexp.MustCompile(
	`^expected .*? at (line (\d+), column (\d+)), but found | \((line (\d+), column (\d+))\)$`)

// Relocate takes an error from the part of a script that begins at start, and counts
// its place from the top of the script. It reports whether the error has a place.
func Relocate(err error, script string, start int) (bool, error) {
	coded, ok := errors.AsType[*messages.Error](err)
	if !ok || coded.Code != messages.ErrInvalid {
		return false, err
	}
	at := placed.FindStringSubmatchIndex(coded.Message)
	if at == nil {
		return false, err
	}
	// Each way has three groups: the whole place, its line and its column.
	at = at[2:]
	if at[0] < 0 {
		at = at[6:]
	}
	line, _ := strconv.Atoi(coded.Message[at[2]:at[3]])
	column, _ := strconv.Atoi(coded.Message[at[4]:at[5]])
	before := script[:start]
	if line == 1 {
		column += utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	}
	moved := *coded
	moved.Message = coded.Message[:at[0]] + spellPlace(line+strings.Count(before, "\n"), column) + coded.Message[at[1]:]
	return true, &moved
}

// Place names a byte offset in text by its line and column, both counted from 1.
func Place(text string, offset int) string {
	before := text[:min(max(offset, 0), len(text))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return spellPlace(strings.Count(before, "\n")+1, utf8.RuneCountInString(line)+1)
}

func spellPlace(line, column int) string {
	return "line " + strconv.Itoa(line) + ", column " + strconv.Itoa(column)
}
