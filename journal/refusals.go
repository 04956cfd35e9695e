package journal

import (
	"errors"
	"fmt"

	"github.com/leatdb/leat/messages"
)

// ErrOutdated is behind the refusal of a change to the catalog that another has overtaken since it
// was prepared. Its sender prepares it again.
var ErrOutdated = errors.New("another change to the catalog came first")

var (
	errOutdated = messages.ErrUnavailable.Errorf("%w: send this one again", ErrOutdated)
	errGone     = messages.ErrDropped.Errorf("the relation was dropped, perhaps along with one that it followed")
)

// errMisfit refuses an operation that was worked out from another state than the one that it meets.
func errMisfit(format string, args ...any) error {
	return messages.ErrUnavailable.Errorf("%s: nothing was written, so send it again", fmt.Sprintf(format, args...))
}
