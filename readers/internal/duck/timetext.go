//go:build cgo

package duck

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// timestampUnit is one of DuckDB's types of timestamp that have no zone.
type timestampUnit struct {
	name   string
	kind   messages.Kind // that text is read as
	coarse int64         // how many of the kind's ticks make one of its own
}

var timestampUnits = map[capi.Type]timestampUnit{
	capi.TypeTimestampS:  {"TIMESTAMP_S", messages.KindTimestamp, 1e6},
	capi.TypeTimestampMS: {"TIMESTAMP_MS", messages.KindTimestamp, 1e3},
	capi.TypeTimestamp:   {"TIMESTAMP", messages.KindTimestamp, 1},
	capi.TypeTimestampNS: {"TIMESTAMP_NS", messages.KindTimestampNS, 1},
}

// parse returns the instant that text spells, rounded down to the unit, as a count from 1970.
func (u timestampUnit) parse(text string) (int64, bool) {
	count, ok := codec.ParseTicks(u.kind, text)
	if !ok {
		at, ok := parseOtherSpelling(text)
		if !ok {
			return 0, false
		}
		cell, err := messages.Type{Kind: u.kind}.Cell(at)
		if err != nil {
			return 0, false
		}
		count = int64(binary.LittleEndian.Uint64(cell))
	}
	if count == math.MaxInt64 || count == -math.MaxInt64 { // the infinities
		return count, true
	}
	if count%u.coarse < 0 {
		return count/u.coarse - 1, true
	}
	return count / u.coarse, true
}

func (u timestampUnit) store(text string, data unsafe.Pointer, row int) (ok bool) {
	*slotAt[int64](data, row), ok = u.parse(text)
	return ok
}

func (u timestampUnit) refusal(text string) string {
	return fmt.Sprintf("%.60q is not a %s: write it as 2024-01-02 03:04:05, "+
		"with an offset such as +01:00 if it has one, or cast it to TIMESTAMPTZ if it names a zone", text, u.name)
}

// belowMicroseconds finds the digits that DuckDB leaves out of a TIMESTAMPTZ.
var belowMicroseconds = regexp.MustCompile(`:\d+\.\d{6}(\d{1,3})`)

// parseOtherSpelling reads what only DuckDB can, such as "epoch" or a year BC, as it reads a TIMESTAMPTZ.
func parseOtherSpelling(text string) (time.Time, bool) {
	micros := duckMicroseconds(text)
	// DuckDB gives 0 both for a failure and for the epoch. Text that really is the
	// epoch is either that word, or can still be read once its year is moved on.
	if micros == 0 && !strings.EqualFold(strings.TrimSpace(text), "epoch") {
		moved := laterYear.Replace(text)
		if moved == text || duckMicroseconds(moved) == 0 {
			return time.Time{}, false
		}
	}
	cell := binary.LittleEndian.AppendUint64(nil, uint64(micros))
	at := messages.Type{Kind: messages.KindTimestamp}.Value(cell).(time.Time)
	if digits := belowMicroseconds.FindStringSubmatch(text); digits != nil {
		rest, _ := time.ParseDuration("0." + digits[1] + "us") // it is all digits
		at = at.Add(rest)
	}
	return at, true
}

var laterYear = strings.NewReplacer("1969", "1971", "1970", "1971")

func duckMicroseconds(text string) int64 {
	value := capi.CreateVarcharLength(text, capi.IdxT(len(text)))
	if value.Ptr == nil {
		return 0
	}
	defer capi.DestroyValue(&value)
	parsed := capi.GetTimestampTZ(value)
	return capi.TimestampMembers(&parsed)
}
