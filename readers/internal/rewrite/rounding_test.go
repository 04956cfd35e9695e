//go:build cgo

package rewrite_test

import (
	"strings"
	"testing"
)

func TestAJoinOfANumberWithTextOrJSONIsAHashJoin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, value := range []string{"b.name", "b.name::INT", "(b.name->'n')", "(b.name->>'n')::INT"} {
		text, err := r.mustRewrite("SELECT a.n, b.n FROM a LEFT JOIN b ON a.n = " + value).SQL(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		plan, err := r.Explain(t.Context(), text, nil)
		if err != nil || !strings.Contains(plan, "HASH_JOIN") {
			t.Errorf("a join on %s is planned as %s, %v", value, plan, err)
		}
	}
}
