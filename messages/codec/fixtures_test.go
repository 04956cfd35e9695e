package codec

import (
	"errors"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages/fault"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, code fault.Code, says string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		t.Fatalf("got error %v, want %s that says %q", err, code, says)
	}
}
