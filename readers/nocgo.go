//go:build !cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
)

// NewSQL returns SQL that refuses every statement: DuckDB needs cgo.
func NewSQL(Options) actors.SQL { return absent{} }

type absent struct{}

func (absent) Run(context.Context, actors.Statement) (actors.Result, error) {
	return actors.Result{}, messages.ErrUnsupported.Errorf(
		"this program was built without cgo, which SQL needs: build it with CGO_ENABLED=1")
}

func (absent) Close() error { return nil }
