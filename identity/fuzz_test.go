package identity_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

func FuzzParseTakesExactly32HexDigits(f *testing.F) {
	digits := regexp.MustCompile(`^[0-9a-fA-F]{32}$`)
	for _, seed := range []string{
		"", "99aa06d3014798d86001c324468D497F", "99aa06d3014798d86001c324468d497f\n", "0x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := identity.Parse(text)
		if valid := digits.MatchString(
			text,
		); valid && id.String() != strings.ToLower(text) ||
			valid == errors.Is(err, messages.ErrInvalid) {
			t.Errorf("Parse(%q) = %s, %v", text, id, err)
		}
	})
}
