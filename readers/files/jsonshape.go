package files

import (
	"fmt"
	"regexp"

	"github.com/leatdb/leat/messages/jsonscan"
)

// shape is what the first object of a text looks like, where that may be a whole table and not a row.
type shape struct {
	advice string // empty for an object that is plainly a row
	inner  []byte // the first of the rows that it seems to hold, if they are objects
}

func shapeOf(object []byte) shape {
	const deepest, oneRow = 4, ", or give --rows . if it is one row"
	if path, first := jsonscan.FindObjects(object, deepest); first != nil {
		return shape{fmt.Sprintf("the object seems to hold the rows: give --rows %s%s", path, oneRow), first}
	}
	var found shape
	for member := range jsonscan.Members(object) {
		if !isNested(member.Value) {
			return shape{}
		}
		found.advice = "the object looks like a table that is saved by column or by index, as pandas does: " +
			`save it with orient="records"` + oneRow
	}
	return found
}

func isNested(value []byte) bool { return value[0] == '{' || value[0] == '[' }

// explain adds the advice to the object's refusal.
func (s shape) explain(err error) error {
	if err == nil || s.advice == "" {
		return err
	}
	return amended(err, "; %s", s.advice)
}

var twinNamed = regexp.MustCompile(`^(.+)__\d+$`)

// twinName names the column of a member whose name differs only in case from n-1 others in its row.
func twinName(spelling string, n int) string { return fmt.Sprintf("%s__%d", spelling, n) }
