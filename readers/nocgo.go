//go:build !cgo

package readers

import (
	"context"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
)

// NewSQL returns SQL that refuses every statement: DuckDB needs cgo.
func NewSQL(Options) plan.SQL { return absent{} }

type absent struct{}

func (absent) Run(context.Context, plan.Statement) (plan.Result, error) {
	return plan.Result{}, messages.ErrUnsupported.Errorf(
		"this program was built without cgo, which SQL needs: build it with CGO_ENABLED=1")
}

func (absent) Close() error { return nil }
