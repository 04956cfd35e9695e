//go:build cgo

package readers

import (
	"sync"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// sharedDuckDB serves all simulated stores, since starting DuckDB takes longer than most simulations. It has
// one thread, so that a query gives its rows in the same order each time.
var sharedDuckDB = sync.OnceValues(func() (*duck.DB, error) {
	return duck.Open(duck.Config{Memory: messages.Limits{}.OrDefaults().SQLMemory, OneThread: true})
})
