//go:build cgo

package duck

import (
	"errors"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/leatdb/leat/messages"
)

// cutNanoseconds returns arguments with which a query binds, or nil if it finds none.
// DuckDB refuses to compare nanoseconds with a TIMESTAMPTZ, and does not say which
// parameter is at fault. So all are cut to microseconds, and each that the query
// accepts is put back, since a value that is cut would not equal a stored TIMESTAMP_NS.
func (c *Conn) cutNanoseconds(text string, exact []argument) []argument {
	cut := slices.Clone(exact)
	var changed []int
	for i, a := range exact {
		micros := inMicroseconds(a.t)
		if micros.Equal(a.t) {
			continue
		}
		if cell, err := micros.Cell(a.t.Value(a.cell)); err == nil {
			cut[i] = argument{micros, cell}
			changed = append(changed, i)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	probe, err := c.prepare("SELECT 1 FROM (" + text + ") LIMIT 0")
	if err != nil {
		return nil
	}
	defer capi.DestroyPrepare(&probe)
	for _, i := range changed {
		trial := slices.Clone(cut)
		trial[i] = exact[i]
		var result capi.Result
		switch err := c.execute(probe, trial, &result); {
		case err == nil:
			capi.DestroyResult(&result)
			cut = trial
		case !errors.Is(err, messages.ErrInvalid):
			return nil
		}
	}
	return cut
}

func inMicroseconds(t messages.Type) messages.Type {
	if t.Kind == messages.KindTimestampNS {
		t.Kind = messages.KindTimestamp
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = inMicroseconds(f.Type)
	}
	return t
}
