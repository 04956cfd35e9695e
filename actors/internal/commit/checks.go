package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/rows"
	"github.com/leatdb/leat/messages/schema"
)

// This file tests rows against CHECK constraints. A quick one is evaluated wherever the rows are. Any other takes
// SQL, which may block, so a sequencer leaves it to its fetcher: see verify.go.

// check is a constraint, ready for the rows of one version.
type check struct {
	catalog.Check
	columns *messages.Schema
	quick   plan.Check // nil if it takes SQL
	slow    atomic.Pointer[plan.Check]
}

type checksKey struct{}

// readyChecks returns all of a relation's constraints. The last that were asked for are kept with its current columns.
func readyChecks(env *run.Env, entry *catalog.Entry) []*check {
	cache := &schema.LayoutOf(entry.Schema()).Cache
	cached, _ := cache.Load(checksKey{})
	known, _ := cached.([]*check)
	if slices.EqualFunc(known, entry.Checks, func(c *check, stored catalog.Check) bool { return c.Check == stored }) {
		return known
	}
	ready := make([]*check, len(entry.Checks))
	for i, stored := range entry.Checks {
		if at := slices.IndexFunc(known, func(c *check) bool { return c.Check == stored }); at >= 0 {
			ready[i] = known[at]
			continue
		}
		ready[i] = &check{Check: stored, columns: entry.CheckColumns(stored)}
		if env.QuickChecker != nil {
			ready[i].quick = env.QuickChecker(stored.SQL, ready[i].columns)
		}
	}
	cache.Store(checksKey{}, ready)
	return ready
}

// prepared returns what evaluates the constraint, or why it is not a valid one. It blocks unless that is quick.
func (c *check) prepared(env *run.Env) (plan.Check, error) {
	if c.quick != nil {
		return c.quick, nil
	}
	if slow := c.slow.Load(); slow != nil {
		return *slow, nil
	}
	if env.Checker == nil {
		return nil, messages.ErrUnsupported.Errorf(
			"the constraint %q can be evaluated only with SQL, which needs cgo: build with CGO_ENABLED=1", c.Name)
	}
	slow, err := env.Checker.PrepareCheck(context.Background(), c.SQL, c.columns)
	if err != nil {
		refusal := messages.ErrInvalid.Wrap(err)
		return nil, refusal.Code.Errorf("the constraint %q, CHECK (%.200s): %s", c.Name, c.SQL, refusal.Message)
	}
	c.slow.Store(&slow)
	return slow, nil
}

// checks is some of a relation's constraints, and the rows that are to be tested against them. A nil one has none.
type checks struct {
	env         *run.Env
	entry       *catalog.Entry
	quick, slow []*check

	rows    [][]byte // with the entry's current columns
	numbers []int    // of rows, in their writes
}

// checksOf returns a relation's constraints, but for those that are known to hold.
func checksOf(env *run.Env, entry *catalog.Entry, holding []catalog.Check) *checks {
	if len(entry.Checks) == 0 {
		return nil
	}
	all := &checks{env: env, entry: entry}
	for _, c := range readyChecks(env, entry) {
		switch {
		case slices.Contains(holding, c.Check):
		case c.quick != nil:
			all.quick = append(all.quick, c)
		default:
			all.slow = append(all.slow, c)
		}
	}
	if all.quick == nil && all.slow == nil {
		return nil
	}
	return all
}

// mayBlock reports whether any of the constraints takes SQL.
func (all *checks) mayBlock() bool { return all != nil && len(all.slow) > 0 }

// prepare refuses constraints that cannot be evaluated. It may block.
func (all *checks) prepare() error {
	for i := 0; all != nil && i < len(all.slow); i++ {
		if _, err := all.slow[i].prepared(all.env); err != nil {
			return err
		}
	}
	return nil
}

func (all *checks) add(row []byte, number int) {
	all.rows, all.numbers = append(all.rows, row), append(all.numbers, number)
}

// addBatch adds rows that follow some others in their write.
func (all *checks) addBatch(batch *messages.Batch, before int) {
	for i := 0; all != nil && i < batch.Len(); i++ {
		all.add(rows.Encoded(batch, i), before+i+1)
	}
}

// testQuick tests the rows against the constraints that never block.
func (all *checks) testQuick() error {
	if all == nil {
		return nil
	}
	return all.against(all.quick)
}

// testSlow tests the rows against the other constraints, and forgets them.
func (all *checks) testSlow() error {
	if all == nil {
		return nil
	}
	err := all.against(all.slow)
	all.rows, all.numbers = nil, nil
	return err
}

// test tests the rows against all the constraints, and forgets them. It may block.
func (all *checks) test() error {
	if err := all.testQuick(); err != nil {
		return err
	}
	return all.testSlow()
}

func (all *checks) against(some []*check) error {
	if len(all.rows) == 0 {
		return nil
	}
	for _, c := range some {
		prepared, err := c.prepared(all.env)
		if err != nil {
			return err
		}
		broken, err := prepared.FirstBroken(context.Background(), all.rows)
		if broken >= 0 {
			return all.refusal(c, prepared.Uses(), broken, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refusal names a constraint, and the row that breaks it or for which evaluating it fails.
func (all *checks) refusal(c *check, uses []string, row int, failure error) error {
	text := all.entry.CheckText(c.Check)
	named := fmt.Sprintf("the constraint %q of %q, CHECK (%.200s),", c.Name, all.entry.Name, text)
	shown := all.show(c, uses, all.rows[row])
	refusal := messages.ErrInvalid.Errorf("%s is broken by %s", named, shown)
	if failure != nil {
		refusal = messages.ErrInvalid.Errorf(
			"%s cannot be evaluated for %s: %s", named, shown, messages.ErrInvalid.Wrap(failure).Message)
	}
	refusal.Row = all.numbers[row]
	return refusal
}

// show describes a row by its key, and the columns that a constraint uses.
func (all *checks) show(c *check, uses []string, row []byte) string {
	var values []string
	for i, column := range all.entry.Schema().Columns() {
		var cell []byte
		cell, row = codec.NextCell(row)
		if !slices.Contains(uses, c.columns.Column(i).Name) && !slices.Contains(all.entry.RowKey(), column.Name) {
			continue
		}
		switch {
		case cell == nil:
			values = append(values, column.Name+" = NULL")
		case column.Type.Kind == messages.KindText:
			values = append(values, fmt.Sprintf("%s = %.60q", column.Name, cell))
		default:
			values = append(values, fmt.Sprintf("%s = %.60s", column.Name, column.Type.Format(cell)))
		}
	}
	return "the row with " + cmp.Or(strings.Join(values, ", "), "any values")
}
