//go:build cgo

package duck

import (
	"fmt"
	"regexp"
	"time"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// exactDate is DuckDB's DATE. Text is cast to it only if that drops no time of day.
type exactDate struct{}

// timeOfDay finds a clock that does not show midnight. A zone's offset is no part of it.
var timeOfDay = regexp.MustCompile(`[T\s](?:0*[1-9]\d*:|0+:[0:.]*[1-9])`)

func (exactDate) store(text string, data unsafe.Pointer, row int) bool {
	day := slotAt[int32](data, row)
	if usual, err := time.Parse(time.DateOnly, text); err == nil {
		*day = int32(usual.Unix() / (24 * 60 * 60))
		return true
	}
	if timeOfDay.MatchString(text) {
		return false
	}
	value := capi.CreateVarcharLength(text, capi.IdxT(len(text)))
	if value.Ptr == nil {
		return false
	}
	defer capi.DestroyValue(&value)
	parsed := capi.GetDate(value)
	*day = capi.DateMembers(&parsed)
	if *day != 0 { // DuckDB gives 0 both for a failure and for the first day of 1970
		return true
	}
	_, ok := parseOtherSpelling(text)
	return ok
}

func (exactDate) refusal(text string) string {
	if timeOfDay.MatchString(text) {
		return fmt.Sprintf("%.60q would be rounded to fit DATE: write CAST(… AS TIMESTAMP) to keep its time of day, "+
			"or CAST(… AS DATE) to drop it", text)
	}
	return fmt.Sprintf("%.60q is not a DATE: write it as 2024-01-02", text)
}
